return { definitions = { require("flemma.tools.built_in").read } }
