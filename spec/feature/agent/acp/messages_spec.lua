-- How `flemma-sandbox acp` reads a message and writes it again.

local acp = require("spec.support.acp")
local expect = require("spec.support.expect")

local LIMIT = 32 * 1024 * 1024
local HELLO = acp.update({ sessionUpdate = "agent_message_chunk", content = { type = "text", text = "Hello" } })

local function with_input(json)
  return '{"jsonrpc":"2.0","method":"session/update","params":{"update":{"rawInput":' .. json .. "}}}"
end

local function errors(messages)
  return vim.tbl_map(function(message)
    return { message.id, message.error.code }
  end, messages)
end

describe("acp: a message", function()
  it("keeps its id, its order and every digit", function()
    local ids =
      { "0", "-1", '"1"', "9007199254740993", "18446744073709551616", "-123456789012345678901234567890", "1.50" }
    local asked, answered = {}, {}
    for _, id in ipairs(ids) do
      table.insert(asked, '{"jsonrpc":"2.0","id":' .. id .. ',"method":"session/request_permission","params":{}}')
      table.insert(answered, '{"id":' .. id .. ',"result":{"z":1,"a":null},"jsonrpc":"2.0"}')
    end
    table.insert(asked, with_input('{"z":[-0,1e999,0.10,9223372036854775808,[],{}],"a":"é😀\\u0000/","_meta":true}'))
    local got = acp.exchange({ agent = asked, editor = answered })
    assert.equal(acp.lines(asked), got.editor_text)
    assert.equal(acp.lines(answered), got.agent_text)
  end)

  it("is judged as it is written again", function()
    local got = acp.exchange({
      agent = {
        '{"jsonrpc":"2.0","method":"fs/write_text_file","method":"session/update","params":{}}',
        '{"jsonrpc":"2.0","Method":"fs/write_text_file","method":"session\\/upd\\u0061te","params":{"Path":"/"}}',
        '{"jsonrpc":"2.0","id":1,"method":"session/update","\\u006dethod":"fs/write_text_file"}',
        '{"jsonrpc":"2.0","id":2,"method":"session/update","method\\u0000":"fs/write_text_file"}',
        '{"jsonrpc":"2.0","id":3,"method":"session/update\\u0000"}',
        '{"jsonrpc":"2.0","id":4,"method":"session/update","result":{}}',
      },
    })
    assert.equal(('{"jsonrpc":"2.0","method":"session/update","params":{}}\n'):rep(2), got.editor_text)
    assert.same({ { 1, -32601 }, { 2, -32601 }, { 3, -32600 }, { 4, -32600 } }, errors(got.agent))
  end)

  it("comes out as one line of UTF-8, for any reader", function()
    local got = acp.exchange({ agent = { "", " \r", with_input('"a\226\128\168b\194\133c\255d\\ud800"') .. "\r" } })
    assert.equal(with_input('"a\\u2028b\\u0085c\239\191\189d\239\191\189"') .. "\n", got.editor_text)
    assert.same({}, got.agent)
  end)

  it("that is malformed gets an error, reaches nobody, and the session goes on", function()
    local bad = {
      "Starting up...",
      "[" .. vim.json.encode(HELLO) .. "]",
      vim.json.encode(HELLO) .. vim.json.encode(HELLO),
      vim.json.encode(HELLO) .. "\0",
      vim.json.encode(HELLO):sub(1, -2),
      "null",
      "7",
      "{}",
      '{"method":"session/update"}',
      '{"jsonrpc":"2.0","id":{},"method":"session/update"}',
      with_input(("["):rep(200) .. ("]"):rep(200)),
      with_input("[" .. ("{},"):rep(200000) .. "{}]"),
    }
    local values = { "NaN", "-Infinity", "1.", "01", "1e", "1.2.3", "'a'", "{'a':1}", "[1,]", "/**/1", '"\t"' }
    for _, value in ipairs(values) do
      table.insert(bad, with_input(value))
    end
    local count = #bad
    local cancel = acp.call("session/cancel", { sessionId = "s" })
    for side, good in pairs({ agent = HELLO, editor = cancel }) do
      local got = acp.exchange({ [side] = vim.list_extend({ unpack(bad) }, { good }) })
      assert.same({ good }, got[side == "agent" and "editor" or "agent"])
      assert.equal(count, #got[side])
      for _, answer in ipairs(got[side]) do
        assert.equal(vim.NIL, answer.id)
        assert.is_true(answer.error.code == -32700 or answer.error.code == -32600)
      end
      expect.contains(got[side][2].error.message, "batch")
    end
  end)

  it("passes at the size limit, and one byte more gets an error with its id", function()
    local function prompt(head, tail, size)
      head, tail = head .. '"params":{"prompt":[{"type":"image","data":"', '"}]}' .. tail
      return head .. ("A"):rep(size - #head - #tail) .. tail
    end
    local largest = prompt('{"jsonrpc":"2.0","id":1,"method":"session/prompt",', "}", LIMIT)
    local got = acp.exchange({
      editor = {
        prompt('{"jsonrpc":"2.0","id":2,"method":"session/prompt",', "}", LIMIT + 1),
        prompt('{"method":"session/prompt",', ',"id":"a,b","jsonrpc":"2.0"}', LIMIT + 100000),
        largest,
      },
    })
    assert.is_true(got.agent_text == largest .. "\n")
    assert.same({ { 2, -32600 }, { "a,b", -32600 } }, errors(got.editor))
    expect.contains(got.editor[1].error.message, "larger than 32 MiB")
  end)

  it("that answers a request and is refused leaves nobody waiting", function()
    local got = acp.exchange({ agent = { '{"jsonrpc":"2.0","id":7,"result":{"stopReason":NaN}}' } })
    assert.same({ { 7, -32603 } }, errors(got.editor))
    assert.same({ { vim.NIL, -32700 } }, errors(got.agent))
  end)
end)
