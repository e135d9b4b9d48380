// Loaded into every Node process where a config's copy cannot be mounted in its place. Reading the config then reads
// the copy. The launch adds the argument, which maps each closed file to its copy.
(function (copies) {
  "use strict";
  const fs = require("fs");
  const resolve = fs.realpathSync;

  function readable(file) {
    try {
      return (typeof file === "string" && /(npm|yarn)rc[^/]*$/.test(file) && copies[resolve(file)]) || file;
    } catch {
      return file; // The caller gets the error of its own read.
    }
  }

  for (const [owner, name] of [[fs, "readFileSync"], [fs, "readFile"], [fs.promises, "readFile"]]) {
    const read = owner[name];
    owner[name] = function (file, ...rest) {
      return read.call(this, readable(file), ...rest);
    };
  }
})
