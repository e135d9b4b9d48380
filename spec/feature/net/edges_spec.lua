-- The proxy beside servers, upstreams and callers that are careless.

local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local keyed = require("spec.support.keyed")
local network = require("spec.support.network")
local process = require("spec.support.process")
local world = require("spec.support.world")

local prints = keyed.prints
local CARELESS = { credentials = { API_KEY = { hosts = "api.test:8443", deny = "DELETE" } } }

--- Starts one of the servers in spec/support. Returns a function that reads its log.
local function serve(rig, name, port)
  local leaf, log = rig.authority.issue({ "api.test" }), ("%s/%s.log"):format(world.root, name)
  local argv = { network.PYTHON, ("%s/spec/support/%s.py"):format(world.checkout, name), log, leaf.certificate }
  rig.serve(vim.list_extend(argv, { leaf.key, name == "company" and rig.authority.certificate or nil }), port)
  return function()
    return fs.read(log) or ""
  end
end

--- A script that runs Python with `http.client`, and the proxy's port in `port`.
local function python(code)
  local start = 'import http.client, os, socket, time\nport = int(os.environ["HTTPS_PROXY"].split(":")[2])\n'
  return ("%s - <<'EOF'\n%s%s\nEOF"):format(network.PYTHON, start, (code:gsub("\n      ", "\n"):gsub("^ +", "")))
end

describe("a careless server", function()
  it("cannot be made to put the key into a request that a body has begun", function()
    local rig = keyed.start()
    local log = serve(rig, "careless", 8443)
    fs.write("body", "DELETE /all HTTP/1.1\r\nX: ")
    local script = [[for first in 'GET /' 'POST /missing'; do
      curl -sS -X ${first% *} --data-binary @body https://api.test:8443${first#* } \
        --next -H "Authorization: $API_KEY" https://api.test:8443/next
    done]]
    prints("", rig.script(script, CARELESS))
    assert.equal(2, select(2, log():gsub("GET /next sk%-proj%-" .. keyed.MARK, "")), log())
    assert.not_matches("DELETE[^\n]*" .. keyed.MARK, log())
  end)

  it("gets all of an upload that it has accepted early, and cannot repeat the key escaped", function()
    local rig = keyed.start()
    local log = serve(rig, "careless", 8443)
    vim.env.API_KEY = keyed.MARK .. "/0123+4567=="
    local script = python([[
      connection = http.client.HTTPSConnection("127.0.0.1", port)
      connection.set_tunnel("api.test", 8443)
      connection.request("POST", "/accept", (time.sleep(0.05) or bytes(1 << 20) for _ in range(3)),
                         {"Content-Length": 3 << 20})
      connection.getresponse().read()
      connection.request("GET", "/quote", headers={"Authorization": os.environ["API_KEY"]})
      print(connection.getresponse().read().decode())]])
    local result = rig.script(script, CARELESS)
    assert.matches("^%*+ %*+\n$", result.stdout, result.stderr)
    expect.contains(log(), "POST /accept\n3145728\n")
  end)
end)

it("a denial may be written with escapes, and no header changes how a request is read", function()
  local rig = keyed.start()
  local script = [[code https://api.test/projects/me%2Fsecret/files
    code -H 'X_HTTP_Method_Override: DELETE' -H 'Connection: Content-Length' -H 'Expect: x 100-continue' -d x \
      https://api.test/projects/me%2Fother]]
  local credentials = { API_KEY = { hosts = "api.test", deny = { "DELETE", "/projects/me%2Fsecret/*" } } }
  prints("403 200 ", rig.script(script, { credentials = credentials }))
  local headers = rig.requests()[1].headers
  assert.same({ "keep-alive" }, { headers.connection, headers.x_http_method_override, headers.expect })
end)

describe("a login's token", function()
  local LOGIN = { credentials = { login = { hosts = "api.test", token_urls = "plain.test/oauth/token" } } }
  local LOG_IN = [[
    curl -sS -d code=granted https://plain.test/oauth/token >login.json
    field() { sed "s/.*\"$1\": *\"\([^\"]*\)\".*/\1/" login.json; }
    API_KEY=$(field access_token) REFRESH=$(field refresh_token)
  ]]

  it("is not issued at a path that could be read in two ways, which other hosts may have", function()
    local script = [[for path in oauth//token oauth/x/../token; do
      curl -sS --path-as-is -o /dev/null -w '%{http_code} ' -d code=granted https://plain.test/$path
    done; code 'https://api.test/files/a;b/100%25']]
    prints("403 403 200 ", keyed.start().script(LOG_IN .. script, LOGIN))
  end)

  it("is opened only at its own URL, and only where every reader finds the same field", function()
    local rig = keyed.start()
    local script = [[
      send() { curl -sS -o /dev/null -d "$2" "https://plain.test/oauth/$1"; }
      send tokenize "token=$REFRESH"
      send token "{\"name\": \"&token=$REFRESH&\"} "x
      send token "{\"a\": \"&name=\", \"token\": \"$REFRESH\"}"]]
    prints("", rig.script(LOG_IN .. script, LOGIN))
    assert.same({ false, false, false, true }, rig.keyed())
    local body = rig.requests()[4].body
    assert.same({ "&name=" }, { vim.json.decode(body).a, (body:find("&")) })
  end)
end)

describe("an upstream", function()
  local function start(opts)
    local rig = keyed.start(vim.tbl_extend("error", { names = { ["proxy.test"] = "10.9.0.8" } }, opts or {}))
    vim.env.HTTPS_PROXY = "http://staff:" .. keyed.MARK .. "%3Ap%40ss@10.9.0.8:3128"
    vim.env.http_proxy = vim.env.HTTPS_PROXY
    return rig, serve(rig, "company", 3128)
  end

  it("that reads only a connection's first request does not hand its login to the server", function()
    local rig = start()
    local log = serve(rig, "careless", 8443)
    local script = python([[
      client = socket.create_connection(("127.0.0.1", port))
      client.sendall(b"GET http://api.test:8081/ HTTP/1.1\r\n\r\nGET /second HTTP/1.1\r\nHost: api.test:8081\r\n\r\n")
      client.settimeout(1)
      print(client.makefile().read().count("HTTP/1.1 200"))]])
    local result = rig.script(script)
    assert.equal("GET /\n", log())
    prints("1\n", result)
  end)

  it("is not asked for a private address by name, however many other lookups hang", function()
    local rig, asked = start({ resolver = "198.51.100.99" })
    local hosts = assert(io.open(world.root .. "/network/hosts", "a"))
    hosts:write("10.9.0.5 intranet.test\n")
    hosts:close()
    local script = python([[
      def ask(host):
          client = socket.create_connection(("127.0.0.1", port))
          client.sendall(f"CONNECT {host}:8080 HTTP/1.1\r\n\r\n".encode())
          return client
      hanging = [ask(f"forbidden.n{n}.test") for n in range(150)]
      time.sleep(0.2)
      print(ask("intranet.test").recv(12).decode())]])
    prints("HTTP/1.1 403\n", rig.script(script))
    assert.not_matches("intranet", asked())
  end)

  it("that is down or mistyped stops only the web, and no part of its password is shown", function()
    local rig = keyed.start()
    local script = "curl -sSp http://allowed.test:8080/; curl -sSv https://plain.test/"
    for _, url in ipairs({ "http://198.51.100.20:9", "http://staff:4711/x@198.51.100.20:3128" }) do
      vim.env.HTTPS_PROXY = url
      local result = prints("198.51.100.10 8080", rig.script(script))
      expect.contains(result.stderr, "502", "HTTPS_PROXY")
      assert.not_matches("staff:4711", result.stderr)
    end
  end)

  it("keeps working for a tool whose own variable has the password", function()
    local rig = start()
    vim.env.npm_config_proxy = vim.env.HTTPS_PROXY
    local script = 'curl -sS --proxy "$npm_config_proxy" http://allowed.test/'
    prints("198.51.100.10 80", rig.script(script, { net = { mode = "open" } }))
  end)
end)

describe("a credential", function()
  it("does not come in through policy.env.set under another name", function()
    local policy = { ["env.set"] = { LOGIN = "Bearer ${API_KEY}", KEPT = "${HOME}" } }
    prints("unset " .. world.home .. "\n", keyed.start().script('echo "${LOGIN-unset} $KEPT"', policy))
  end)

  it("is left to the outer sandbox by one within it that has the same settings", function()
    local rig, policy = keyed.start(), { credentials = keyed.CREDENTIALS, net = { mode = "open" } }
    local inner = vim.list_extend({ process.PROGRAM, "run" }, keyed.flags(policy, { "--" }))
    vim.list_extend(inner, process.sh(keyed.FUNCTIONS .. "ask https://api.test/"))
    prints("welcome\n", process.run(rig.argv(keyed.flags(policy), inner)))
  end)

  it("has a command that loads no code from where the sandbox can write", function()
    local rig, library = keyed.start(), fs.mkdir(world.outside .. "/library")
    fs.write(library .. "/vault.py", ("print(%q)"):format(keyed.KEY))
    vim.env.PYTHONPATH, vim.env.BASH_ENV = world.project .. ":" .. library, world.project .. "/start.sh"
    local command = { "bash", "-c", network.PYTHON .. " -B -m vault" }
    local script = [[echo 'print("planted")' >vault.py; echo 'echo planted' >start.sh; ask https://api.test/]]
    prints("welcome\n", rig.script(script, { credentials = { API_KEY = { hosts = "api.test", command = command } } }))
  end)

  it("has its command run with its own caller's variables, after another caller was refused", function()
    local rig = keyed.start()
    local policy = { credentials = { API_KEY = { hosts = "api.test", command = "printenv STORED_SECRET" } } }
    vim.env.STORED_SECRET = keyed.KEY
    local script = "echo started; until [ -e go ]; do sleep 0.02; done; ask https://api.test/"
    local first = process.start(rig.script_argv(script, policy, { "--name", "dev" }))
    world.eventually(function()
      return first.stdout():find("started")
    end)
    policy.net = { mode = "isolated" }
    expect.contains(rig.script("true", policy, { "--name", "dev" }).stderr, "is in use")
    fs.write("go", "")
    prints("started\nwelcome\n", first.wait())
  end)
end)
