--- `:Flemma sandbox:apply`, `discard` and `undo`.
local decide = require("flemma.sandbox.review.decide")
local host = require("flemma.sandbox.core.host")

---@param verb "apply"|"discard"|"undo"
---@param args string `--force`, a path, or both
return function(verb, args)
  local forced = (args .. " "):match("^%-%-force%s+(.-)%s?$")
  local path = forced or args
  local what = path == "" and "every staged change" or "the staged changes to " .. path
  if verb == "discard" and not forced and not decide.confirm(("Discard %s for good?"):format(what)) then
    return
  end
  local paths = path ~= "" and { host.absolute(path) } or nil
  decide.run(verb, { chat = host.current_chat(), force = forced ~= nil, paths = paths })
end
