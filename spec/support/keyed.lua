-- A network rig with a TLS server that demands a key, and records what it is sent. keyed.py lists its paths.

local authority = require("spec.support.authority")
local fs = require("spec.support.fs")
local network = require("spec.support.network")
local process = require("spec.support.process")
local world = require("spec.support.world")

local M = {}

--- Every secret here holds MARK. PATTERN finds it, and can stand in a command without being found itself.
M.MARK, M.PATTERN = "R3alK3y", "R3al[K]3y"
M.KEY = "sk-proj-" .. M.MARK .. "0123456789abcdefghij"
--- For the variable API_KEY, which `start` sets.
M.CREDENTIALS = { API_KEY = { hosts = { "api.test" } } }
--- Shell functions. `ask` is curl with $API_KEY, and `code` prints the status in place of the body.
M.FUNCTIONS = [[
ask() { curl -sS -m 20 -H "Authorization: Bearer $API_KEY" "$@"; }
code() { ask -o /dev/null -w '%{http_code} ' "$@"; }
]]

--- The flags that set each key of `policy`, followed by any others.
function M.flags(policy, more)
  local flags = network.flags(policy.net or {})
  for key, value in pairs(policy) do
    vim.list_extend(flags, key ~= "net" and { "--set", ("policy.%s=%s"):format(key, vim.json.encode(value)) } or {})
  end
  return vim.list_extend(flags, more or {})
end

--- Options: `hosts`, which the server answers for at port 443, and those of network.start.
--- Returns the rig, with more members. The machine trusts `rig.authority`.
function M.start(opts)
  opts = opts or {}
  local hosts, directory = opts.hosts or { "api.test", "plain.test" }, fs.mkdir(world.root .. "/keyed")
  local rig = network.start(vim.tbl_extend("force", opts, { names = vim.tbl_extend("error", hosts, opts.names or {}) }))
  rig.authority, rig.repositories = authority.new().trust(), directory .. "/git"

  --- Changes the key that the server demands.
  function rig.demand(key)
    fs.write(directory .. "/key", key)
    return key
  end
  --- Another such server, with that certificate.
  function rig.serve_keyed(leaf, port)
    local script = world.checkout .. "/spec/support/keyed.py"
    rig.serve({ network.PYTHON, script, directory, tostring(port), leaf.certificate, leaf.key }, port)
  end
  --- What has arrived so far: { method, path, headers (by lower-case name), body, peer (a port) }.
  function rig.requests()
    return vim.tbl_map(vim.json.decode, vim.split(fs.read(directory .. "/requests") or "", "\n", { trimempty = true }))
  end
  --- For each of those, whether a secret was in it. Basic authentication does not count.
  function rig.keyed()
    return vim.tbl_map(function(request)
      return vim.json.encode(request):find(M.MARK) ~= nil
    end, rig.requests())
  end
  --- Runs a script that has FUNCTIONS. The policy's defaults are CREDENTIALS and a proxied network.
  function rig.script_argv(script, policy, more)
    policy = vim.tbl_extend("keep", policy or {}, { credentials = M.CREDENTIALS, net = { mode = "proxied" } })
    return rig.argv(M.flags(policy, more), process.sh(M.FUNCTIONS .. script))
  end
  function rig.script(script, policy, more)
    return process.run(rig.script_argv(script, policy, more))
  end
  --- Runs a case of keyed_client.py.
  function rig.client(case)
    return rig.script(("%s '%s/spec/support/keyed_client.py' %s"):format(network.PYTHON, world.checkout, case))
  end

  vim.env.API_KEY = rig.demand(M.KEY)
  rig.serve_keyed(rig.authority.issue(hosts), 443)
  return rig
end

--- Fails unless the script printed exactly this.
function M.prints(wanted, result)
  require("luassert").equal(wanted, result.stdout, result.stderr)
  return result
end

--- The files that hold a secret, in the places where we or a command could have left one.
function M.leaks()
  local places = { world.home, world.project, world.runtime, world.tmp }
  return process.run(vim.list_extend({ "grep", "-rlsD", "skip", M.PATTERN }, places)).stdout
end

return M
