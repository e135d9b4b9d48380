-- A machine and its internet, in namespaces that last for one spec. network.py lists the names and the servers.
-- Nothing sent there can reach any other network.

local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

local M = {}

M.PYTHON = "/usr/bin/python3"
--- Where a spec's own names lead, unless it says otherwise.
M.ADDRESS = "198.51.100.20"

local function join(pid, argv)
  local entering = { "nsenter", "--target", tostring(pid), "--user", "--net", "--mount", "--preserve-credentials" }
  return vim.list_extend(vim.list_extend(entering, { "--wdns=" .. world.project, "--" }), argv)
end

local function make_certificate(directory)
  local argv = vim.split("openssl req -x509 -newkey ed25519 -nodes -days 2 -subj /CN=allowed.test -addext", " ")
  vim.list_extend(argv, { "subjectAltName=DNS:allowed.test,DNS:other.test" })
  process.output(vim.list_extend(argv, { "-keyout", directory .. "/key.pem", "-out", directory .. "/certificate.pem" }))
end

local function is_listening(pid, port)
  local sockets = (fs.read("/proc/" .. pid .. "/net/tcp") or "") .. (fs.read("/proc/" .. pid .. "/net/tcp6") or "")
  return sockets:find((":%04X 0+:0000 0A "):format(port)) ~= nil
end

--- The id of a supervisor's proxy, or nil.
function M.proxy_of(pid)
  return tonumber(vim.iter(fs.read(("/proc/%d/task/%d/children"):format(pid, pid)):gmatch("%d+")):find(function(child)
    return (fs.read("/proc/" .. child .. "/cmdline") or ""):find("^[^%z]*flemma%-sandbox%-proxy") ~= nil
  end) or "")
end

--- The flags that set policy.net, followed by any others.
function M.flags(net, more)
  local flags = {}
  for key, value in pairs(net) do
    vim.list_extend(flags, { "--set", ("policy.net.%s=%s"):format(key, vim.json.encode(value)) })
  end
  return vim.list_extend(flags, more or {})
end

--- Options: `resolver` (an address), `tls` (serve port 443 too), `walled` (no way out of 10.0.0.0/8) and `names`, which
--- are further hosts for the rig's own DNS, as in { "github.com", ["proxy.test"] = "10.9.0.8" }.
function M.start(opts)
  opts = opts or {}
  local directory = fs.mkdir(world.root .. "/network")
  local rig = { www = fs.mkdir(directory .. "/www"), certificate = directory .. "/certificate.pem" }
  if opts.tls then
    make_certificate(directory)
  end
  local argv = { "unshare", "--map-current-user", "--keep-caps", "--net", "--mount", M.PYTHON }
  vim.list_extend(argv, { world.checkout .. "/spec/support/network.py", directory })
  table.insert(argv, opts.resolver or opts.walled and "10.9.0.53" or "198.51.100.53")
  table.insert(argv, opts.walled and "walled" or "open")
  for key, value in pairs(opts.names or {}) do
    table.insert(argv, type(key) == "number" and value .. "=" .. M.ADDRESS or key .. "=" .. value)
  end
  local holder = process.start(argv, { env = { PATH = vim.env.PATH .. ":/usr/sbin:/sbin" } })
  local started, remote = pcall(world.eventually, function()
    return holder.stdout():match("^(%d+)\n")
  end, 10)
  if not started then
    holder.kill("sigkill")
    error("the network did not start: " .. holder.wait().stderr)
  end

  --- An argv for the user's machine, and one for the far side.
  function rig.here(command)
    return join(holder.pid, command)
  end
  function rig.there(command)
    return join(remote, command)
  end
  --- Starts a server on the far side, and returns its process once something there listens at `port`.
  function rig.serve(command, port)
    local server = process.start(rig.there(command))
    if not pcall(world.eventually, function()
      return is_listening(remote, port)
    end) then
      server.kill("sigkill")
      error("the server did not start: " .. server.wait().stderr)
    end
    return server
  end
  --- Ends TLS at port 443 with one of an authority's leaves, for a plain server at a Unix socket.
  function rig.serve_tls(leaf, socket)
    local listen = "OPENSSL-LISTEN:443,fork,reuseaddr,nodelay,verify=0,cert=%s,key=%s"
    return rig.serve({ "socat", listen:format(leaf.certificate, leaf.key), "UNIX-CONNECT:" .. socket }, 443)
  end
  function rig.unconfined(script, ...)
    return process.run(rig.here(process.sh(script, ...)))
  end
  --- Changes the routes of the user's machine.
  function rig.add_route()
    holder.kill("sigusr1")
    world.eventually(function()
      return holder.stdout():find("routed")
    end)
  end
  function rig.argv(flags, command)
    return rig.here(vim.iter({ { process.PROGRAM, "run" }, flags, { "--" }, command }):flatten():totable())
  end
  --- Runs a script under a policy.net.
  function rig.run(net, script, ...)
    return process.run(rig.argv(M.flags(net), process.sh(script, ...)))
  end
  function rig.python(net, code)
    return process.run(rig.argv(M.flags(net), { M.PYTHON, "-c", code }))
  end
  --- What curl got from each URL, or false.
  function rig.fetch(net, urls, options)
    local script = 'for url; do curl -gfs -m 10 %s "$url" || printf no; echo; done'
    script = script:format(options or "")
    local result = net and rig.run(net, script, unpack(urls)) or rig.unconfined(script, unpack(urls))
    assert(result.code == 0, result.stderr)
    return vim.tbl_map(function(line)
      return line ~= "no" and line
    end, vim.split(result.stdout, "\n", { trimempty = true })),
      result.stderr
  end
  function rig.log()
    return fs.read(directory .. "/log") or ""
  end
  return rig
end

return M
