-- HTTP through a connection that the proxy decrypts. What the Python client sends is in spec/support/keyed_client.py.

local expect = require("spec.support.expect")
local keyed = require("spec.support.keyed")
local process = require("spec.support.process")

local prints = keyed.prints
local STARS = ("*"):rep(#keyed.KEY)

describe("a decrypted connection", function()
  it("is kept over answers of every framing, on both sides, and answers a pipeline in order", function()
    local rig = keyed.start()
    local answers = { "200 b'welcome\\n'", "200 b''", "204 b''", "304 b''", "200 b'01234'", "200 b'welcome\\n'" }
    prints("http/1.1\n" .. table.concat(answers, "\n") .. "\n200 b''\n", rig.client("kept"))
    local requests = rig.requests()
    assert.equal(requests[1].peer, requests[7].peer)
    prints("0 01 012\n", rig.client("pipelined"))
  end)

  it("carries large bodies both ways, whole or in chunks, to a slow reader too", function()
    local rig = keyed.start()
    local script = [[
      yes 0123456789 | head -c 20000000 >large
      ask https://api.test/bytes/20000000 | { sleep 0.2; sha256sum; }
      ask https://api.test/chunks/20000000 | sha256sum
      ask -H Expect: --data-binary @large https://api.test/digest
      ask -H Expect: -T - https://api.test/digest <large; rm large]]
    local digest = process.output(process.sh("yes 0123456789 | head -c 20000000 | sha256sum"))
    prints((digest .. "\n"):rep(4), rig.script(script))
    assert.equal("chunked", rig.requests()[4].headers["transfer-encoding"])
  end)

  it("passes 100 Continue on before the body is sent", function()
    local script = "ask -i -m 10 --expect100-timeout 60 -H 'Expect: 100-continue' -d body https://api.test/"
    local rig = keyed.start()
    expect.contains(rig.script(script).stdout, "HTTP/1.1 100", "welcome\n")
    assert.equal("body", rig.requests()[1].body)
  end)

  it("hands each event over before the stream ends", function()
    local script =
      [[ask -N https://api.test/events | { read -r a; read -r _; echo "$a"; ask https://api.test/release; cat; }]]
    prints("data: first sk-p\ndata: second\n\n", keyed.start().script(script))
  end)

  it("carries a WebSocket without extensions, masks the key in its frames, and drops other upgrades", function()
    local rig = keyed.start()
    local lines = { "101 s3pPLMBiTxaQ9kYGzzhZRbK+xOo=", "same", "same", STARS, STARS, "same\n" }
    prints(table.concat(lines, "\n"), rig.client("websocket"))
    prints("no upgrade\n", rig.script("ask -H 'Connection: Upgrade' -H 'Upgrade: h2c' https://api.test/socket"))
    local socket, other = unpack(rig.requests())
    assert.is_nil(socket.headers["sec-websocket-extensions"])
    assert.is_nil(other.headers.upgrade)
  end)

  it("masks a key that the server repeats, wherever and however it is split", function()
    local rig, said = keyed.start(), "<Bearer " .. STARS .. ">"
    prints(said:rep(3), rig.script("for how in body split unframed; do ask https://api.test/echo/$how; done"))
    local heads = rig.script("ask -i https://api.test/echo/head; ask -i --raw https://api.test/echo/trailer").stdout
    expect.contains(heads, "X-Said: " .. said, "body")
    assert.not_matches(keyed.MARK, heads)
  end)

  it("masks a key that comes back inside Basic authentication", function()
    local script = 'for user in a ab abc; do curl -sS -u "$user:$API_KEY" https://api.test/echo/body; done'
    assert.matches("^" .. ("<Basic %*+=*>"):rep(3) .. "$", keyed.start().script(script).stdout)
  end)

  it("asks for no compression, and refuses an answer that it could not search", function()
    local rig = keyed.start()
    local result = rig.script("ask --compressed -w ' %{http_code}' https://api.test/echo/gzip")
    assert.matches("compress.* 502$", result.stdout)
    assert.equal("identity", rig.requests()[1].headers["accept-encoding"])
  end)

  it("refuses a request whose host or length could be read in two ways", function()
    local rig = keyed.start()
    prints(("4xx\n"):rep(5), rig.client("ambiguous"))
    assert.same({}, rig.requests())
  end)

  it("is made for a client that leaves TLS to the proxy", function()
    local rig = keyed.start()
    prints("welcome\n", rig.client("unencrypted"))
    assert.equal("/path?query", rig.requests()[1].path)
  end)
end)
