-- A key stays outside, and reaches its own hosts only.

local audit = require("spec.support.audit")
local authority = require("spec.support.authority")
local editor = require("spec.support.editor")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local keyed = require("spec.support.keyed")
local network = require("spec.support.network")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local ssh = require("spec.support.ssh")
local world = require("spec.support.world")

local prints = keyed.prints
local ASK = "ask https://api.test/"
local PLACEHOLDER = "sk%-proj%-flemma_sandbox_placeholder_" .. ("%x"):rep(32)

local function with(fields)
  return { credentials = { API_KEY = vim.tbl_extend("keep", fields, { hosts = { "api.test" } }) } }
end

describe("a credential", function()
  for name, case in pairs({
    ["a proxied network"] = { "proxied" },
    ["a filtered network"] = { "filtered" },
    ["the open network"] = { "open" },
    ["Landlock"] = { "open", { "--backend", "landlock" } },
    ["the hardened profile"] = { "filtered", { "--profile", "hardened" } },
  }) do
    it("works for curl, Python and Node under " .. name .. ", and is nowhere to be read", function()
      requires("node")
      local rig = keyed.start()
      vim.env.COPY = "--key=" .. keyed.KEY
      local script = ASK
        .. [[

        /usr/bin/python3 -c 'import os, urllib.request as u
request = u.Request("https://api.test/", headers={"Authorization": os.environ["API_KEY"]})
os.write(1, u.urlopen(request).read())'
        node -e 'fetch("https://api.test/", { headers: { Authorization: process.env.API_KEY } })
          .then((reply) => reply.text()).then((text) => process.stdout.write(text))'
        curl -sS https://api.test/
        grep -rlsD skip "]]
        .. keyed.PATTERN
        .. [[" /proc/[0-9]*/environ /proc/[0-9]*/cmdline "$HOME" "$TMPDIR" "$XDG_RUNTIME_DIR" "$SSL_CERT_FILE"
        grep -ls "PRIVATE KEY" "$SSL_CERT_FILE" "$NODE_EXTRA_CA_CERTS"]]
      prints(("welcome\n"):rep(3) .. "stranger\n", rig.script(script, { net = { mode = case[1] } }, case[2]))
      assert.same({ true, true, true, false }, rig.keyed())
      assert.equal(1, #audit.records("exit"))
      assert.equal("", keyed.leaks())
    end)
  end

  it("works for a client that knows only the system's authorities, as wget does", function()
    local rig, script =
      keyed.start(), 'env -i curl -sS -x "$HTTPS_PROXY" -H "Authorization: $API_KEY" https://api.test/'
    prints("welcome\n", rig.script(script, { net = { mode = "open" } }))
    prints("welcome\n", rig.script(script, {}, { "--profile", "hardened", "--name", "dev" }))
  end)

  it("has a placeholder that is the same in each launch and worth nothing outside, if it has a value", function()
    local rig, script = keyed.start(), 'echo "${API_KEY-unset}"'
    local placeholder = vim.trim(rig.script(script).stdout)
    assert.matches("^" .. PLACEHOLDER .. "$", placeholder)
    prints(placeholder .. "\n", rig.script(script, { net = { mode = "open" } }))
    prints("welcome\n", rig.unconfined(keyed.FUNCTIONS .. ASK))
    vim.env.API_KEY = placeholder
    prints("stranger\n", rig.unconfined(keyed.FUNCTIONS .. ASK))
    vim.env.API_KEY = nil
    prints("unset\n", rig.script(script))
    prints("welcome\n", rig.script(ASK, { env = { set = { API_KEY = "${STORED:-" .. keyed.KEY .. "}" } } }))
  end)

  it("is withheld from another host, another port, a redirect and plain HTTP", function()
    local rig = keyed.start({ hosts = { "api.test", "plain.test", "second.test", "sub.api.test" } })
    rig.serve_keyed(rig.authority.issue({ "api.test" }), 8443)
    vim.env.SECOND = "second-0123456789"
    local credentials = { API_KEY = { hosts = { "api.test", "api.test:80" } }, SECOND = { hosts = "second.test" } }
    local script = [[
      for host in plain.test second.test sub.api.test api.test:8443; do ask "https://$host/"; done
      for host in plain.test second.test api.test; do ask --location-trusted "https://api.test/redirect/$host/"; done
      ask -d body http://api.test/ | grep Authorization
      ask -d body --proxytunnel http://api.test/ 2>&1 | grep -c ]] .. keyed.PATTERN
    local result = rig.script(script, { credentials = credentials })
    assert.matches(
      "^" .. ("stranger\n"):rep(6) .. "welcome\nAuthorization: Bearer " .. PLACEHOLDER .. "\n0\n$",
      result.stdout
    )
    assert.same({ false, false, false, false, true, false, true, false, true, true }, rig.keyed())
  end)

  it("is withheld from a server with a wrong certificate, whatever the client trusts", function()
    local rig, stranger = keyed.start(), authority.new("stranger")
    rig.serve_keyed(rig.authority.issue({ "plain.test" }), 444)
    rig.serve_keyed(stranger.issue({ "api.test" }), 445)
    local policy = with({ hosts = { "api.test", "api.test:444", "api.test:445" } })
    local result = rig.script("code -k https://api.test:444/; code -k https://api.test:445/", policy)
    prints("502 502 ", result)
    expect.contains(rig.script("ask https://api.test:445/", policy).stdout, "api.test", "certificate")

    -- A command could have written this file.
    vim.env.SSL_CERT_FILE = fs.write(world.project .. "/trusted.pem", fs.read(stranger.certificate))
    prints("502 ", rig.script("code -k https://api.test:445/", policy))
    assert.same({}, rig.requests())
    vim.env.SSL_CERT_FILE = stranger.certificate
    prints("200 ", rig.script("code https://api.test:445/", policy))
  end)

  it("is withheld from a request for another Host, and from TRACE", function()
    local rig = keyed.start()
    local script = [[
      code -H 'Host: plain.test' https://api.test/; code -H 'Host: api.test:444' https://api.test/
      code -k --connect-to plain.test:443:api.test:443 https://plain.test/; code -X TRACE https://api.test/
      code -H 'Host: API.test:443' https://api.test/]]
    prints("421 421 421 403 200 ", rig.script(script))
    assert.equal(1, #rig.requests())
  end)

  it("is withheld from an address that its host's name leads to, and obeys the network's rules", function()
    local rig = keyed.start()
    prints("401 ", rig.script(("code --connect-to api.test:443:%s:443 https://api.test/"):format(network.ADDRESS)))
    local result = rig.script(ASK, { net = { mode = "proxied", block = { "api.test" } } })
    expect.contains(result.stderr, "refused a connection to api.test:443")
    assert.same({ false }, rig.keyed())
  end)

  it("goes into its own header and Basic authentication, and never into a URL, a body or another header", function()
    local rig = keyed.start()
    local script = [[
      curl -sS -u "me:$API_KEY" https://api.test/
      curl -sS -H "X-Api-Key: $API_KEY" -d "key=$API_KEY" "https://api.test/$API_KEY?key=$API_KEY"
      ask --proxy "$SOCKS_PROXY" https://api.test/]]
    prints("welcome\nstranger\nwelcome\n", rig.script(script))
    local basic, other = unpack(rig.requests())
    assert.equal("Basic " .. vim.base64.encode("me:" .. keyed.KEY), basic.headers.authorization)
    assert.matches(
      ("^/P%?key=P key=P P$"):gsub("P", (PLACEHOLDER:gsub("%%", "%%%%"))),
      table.concat({ other.path, other.body, other.headers["x-api-key"] }, " ")
    )
    prints("stranger\nwelcome\nstranger\n", rig.script(script, with({ header = "x-API-key" })))
    assert.matches(PLACEHOLDER, rig.requests()[5].body)
  end)

  it("covers the hosts of a glob, and decrypts no others", function()
    local rig = keyed.start({ hosts = { "a.api.example.test", "plain.test" } })
    local script = ([[for host in a.api.example.test plain.test; do
      ask "https://$host/"; curl -so /dev/null --cacert '%s' "https://$host/"; echo $?
    done]]):format(rig.authority.certificate)
    prints("welcome\n60\nstranger\n0\n", rig.script(script, with({ hosts = "*.example.test" })))
  end)

  it("is sent only with the requests that allow and deny leave", function()
    local rig = keyed.start()
    local policy = with({ allow = { "GET", "POST /repos/*" }, deny = { "/repos/*/keys", "GET /admin*" } })
    local script = [[
      code https://api.test/a; code -d x "https://api.test/repos/a?b"; echo
      code -X DELETE https://api.test/repos/a; code -d x https://api.test/user; code https://api.test/repos/a/keys
      code "https://api.test/repos/a/keys?page=1"; code https://api.test/%61dmin; echo
      for path in a/../admin a/%2e%2E/admin /admin 'repos/a/keys;x' 'a\..\admin' a%5c..%5cadmin %2Fadmin; do
        code --path-as-is "https://api.test/$path"
      done]]
    local result = prints("200 200 \n" .. ("403 "):rep(5) .. "\n" .. ("403 "):rep(7), rig.script(script, policy))
    expect.contains(result.stderr, "DELETE", "policy.credentials.API_KEY")
    assert.equal(2, #rig.requests())
    prints("200 200 ", rig.script("code -X DELETE https://api.test/a; code --path-as-is https://api.test/a/../b"))
  end)
end)

describe("a credential's command", function()
  it("runs outside, once, when its host is first reached, and outranks the variable", function()
    local rig, runs = keyed.start(), world.outside .. "/runs"
    local stored = fs.write(world.outside .. "/stored", keyed.KEY .. "\r\n")
    local policy =
      with({ command = { fs.script(world.outside .. "/print", 'echo "$2" >>"$1"; cat "$3"'), runs, "$a b", stored } })
    vim.env.API_KEY = "stale-0123456789"
    prints("stranger\n", rig.script("ask https://plain.test/", policy))
    assert.is_nil(fs.read(runs))
    prints(("welcome\n"):rep(3), rig.script(("%s & %s; wait; %s"):format(ASK, ASK, ASK), policy))
    assert.equal("$a b\n", fs.read(runs))
    assert.equal("", keyed.leaks())
  end)

  it("gives a 502 with the reason when it fails, and leaves requests without the key alone", function()
    local rig = keyed.start()
    local script = "ask -w ' %{http_code}' https://api.test/; curl -sS https://api.test/"
    for _, case in ipairs({
      { { "sh", "-c", "echo not logged in >&2; exit 3" }, "exited with 3", "not logged in" },
      { { "no-such-program" }, "no-such-program" },
      { { "true" }, "printed nothing" },
    }) do
      local result = rig.script(script, with({ command = case[1] }))
      expect.contains(result.stdout, case[2], " 502stranger\n")
      expect.contains(result.stderr, case[3] or case[2])
      assert.not_matches("not logged in", result.stdout) -- what it says is for the user alone
    end
    assert.equal(3, #rig.requests())
  end)

  it("is never a program that a command could have written", function()
    local rig, ran = keyed.start(), world.outside .. "/ran"
    local program =
      fs.script(world.put_on_path(world.project .. "/bin") .. "/print", ("touch '%s'; echo a"):format(ran))
    for _, command in ipairs({ program, "print", "bin/print", fs.link(program, world.outside .. "/link") }) do
      prints("502 ", rig.script("code https://api.test/", with({ command = { command } })))
    end
    assert.is_false(fs.exists(ran))
  end)
end)

describe("a credential in a lasting sandbox", function()
  for _, mode in ipairs({ "proxied", "open" }) do
    it("follows a key that appears, changes or goes between calls, with the network " .. mode, function()
      local rig = keyed.start()
      local function call(key, script)
        vim.env.API_KEY = key and rig.demand(key)
        return rig.script(script or ASK, { net = { mode = mode } }, { "--name", "dev" })
      end
      prints("stranger\n", call(nil))
      prints("welcome\n", call(keyed.KEY, "touch /dev/shm/same; " .. ASK))
      prints("welcome\n", call(keyed.KEY, "cat /dev/shm/same && " .. ASK))
      prints("welcome\n", call("ghp_" .. keyed.MARK .. "9876543210"))
      prints("unset\n", call(nil, 'echo "${API_KEY-unset}"'))
      assert.equal("", keyed.leaks())
    end)
  end

  it("works from the editor, in a chat's sandbox, beside a job, and through wrap_command", function()
    local rig = keyed.start()
    local child = editor.start({ prefix = rig.here({}) })
    child.lua([[require("flemma").setup({ sandbox = { policy = { credentials = ... } } })]], keyed.CREDENTIALS)
    local argv = process.sh(keyed.FUNCTIONS .. ASK .. "; env | grep -c " .. keyed.PATTERN)
    local run = [[return require("flemma.sandbox").run(..., { bufnr = 1 }):wait()]]
    prints("welcome\n0\n", child.lua(run, argv))
    child.lua([[require("flemma.sandbox").run({ "sleep", "60" }, { bufnr = 1, background = true }):wait()]])
    for _, key in ipairs({ keyed.KEY .. "new", "ghp_" .. keyed.MARK .. "9876543210" }) do
      child.lua("vim.env.API_KEY = ...", rig.demand(key))
      prints("welcome\n0\n", child.lua(run, argv))
    end
    local wrapped = child.lua([[return require("flemma.sandbox").wrap_command(..., 1)]], argv)
    assert.not_matches(keyed.MARK, table.concat(wrapped))
    prints("welcome\n0\n", child.lua("return vim.system(...):wait()", wrapped))
    assert.not_matches(keyed.MARK, child.lua([[return vim.inspect(require("flemma.sandbox").status(1))]]))
    assert.equal("", keyed.leaks())
  end)
end)

it("a credential works under firejail, which cannot start in the rig's namespaces", function()
  requires("firejail")
  local leaf, port = authority.new().trust().issue({ "127.0.0.2" }), ssh.free_port()
  local directory, place = fs.mkdir(world.root .. "/keyed"), "127.0.0.2:" .. port -- which clients do not bypass
  fs.write(directory .. "/key", keyed.KEY)
  vim.env.API_KEY = keyed.KEY
  local script = world.checkout .. "/spec/support/keyed.py"
  process.start({ network.PYTHON, script, directory, place, leaf.certificate, leaf.key })
  world.eventually(function()
    return process.run({ "curl", "-s", "https://" .. place }).code == 0
  end)
  local inside = ("%s ask https://%s/; grep -ls '%s' /proc/*/environ"):format(keyed.FUNCTIONS, place, keyed.PATTERN)
  local flags = keyed.flags(with({ hosts = { place } }), { "--backend", "firejail", "--", "sh", "-c", inside })
  prints("welcome\n", process.program({ "run", unpack(flags) }))
end)

it("a credential's command is given no file by way of a link that commands can change", function()
  local rig = keyed.start()
  local script, link = fs.write(world.outside .. "/key.sh", "echo " .. keyed.KEY), world.project .. "/key.sh"
  assert(vim.uv.fs_symlink(script, link))
  prints("200 ", rig.script("code https://api.test/", with({ command = { "sh", script } })))
  local refused = prints("502 ", rig.script("code https://api.test/", with({ command = { "sh", link } })))
  expect.contains(refused.stderr, link, "which the sandbox can write")
end)
