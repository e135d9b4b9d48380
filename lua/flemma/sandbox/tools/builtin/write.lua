--- The `write` tool.
local define = require("flemma.sandbox.tools.builtin.define")
local file = require("flemma.sandbox.tools.builtin.file")

return define({
  file.PATH,
  { name = "content", kind = "text", help = "The whole new content" },
}, {
  description = "Create or replace a file, and any directories above it",
  capabilities = { "writes" },
  sequential = true,
  execute = function(input, ctx, done)
    local report = ("Successfully wrote %d bytes to %s"):format(#input.content, input.path)
    local handle =
      file.save(ctx, { action = "write", path = input.path, content = input.content, report = report }, done)
    return function()
      handle:cancel()
    end
  end,
})
