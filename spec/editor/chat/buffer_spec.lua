local buffer = require("flemma.sandbox.chat.buffer")
local chat = require("spec.support.chat")
local world = require("spec.support.world")

local function text_of(bufnr)
  return table.concat(vim.api.nvim_buf_get_lines(bufnr, 0, -1, true), "\n")
end

local function with_tail(calls, tail)
  return world.edit("talk.chat", vim.list_extend(chat.lines(calls), tail))
end

local function shape(bufnr)
  local document = buffer.read(bufnr)
  return { messages = #document.messages, calls = #document.calls, warnings = document.warnings }
end

local function save_and_reload(bufnr)
  vim.api.nvim_buf_call(bufnr, function()
    vim.cmd("silent write | silent edit!")
  end)
end

describe("writing results", function()
  it("creates the reply", function()
    local bufnr = chat.open({ chat.bash("ls") })
    assert.is_true(buffer.write(bufnr, { { status = "error", body = "one\ntwo" } }))
    assert.matches(
      "}\n```\n\n@You:\n\n**Tool Result:** `call_1` (error)\n\n```\none\ntwo\n```",
      text_of(bufnr),
      1,
      true
    )
  end)

  it("keeps call order, above what the user wrote, whatever order they finish in", function()
    local bufnr = with_tail({ chat.bash("a"), chat.bash("b"), chat.bash("c") }, { "@You:", "Thanks." })
    for _, index in ipairs({ 3, 1, 2 }) do
      buffer.write(bufnr, { [index] = { body = "out" .. index } })
    end
    assert.matches("@You:\n\n.*out1.*out2.*out3\n```\n\nThanks%.$", text_of(bufnr))
  end)

  it("puts a reply between two assistant messages", function()
    local bufnr = with_tail({ chat.bash("a") }, { "@Assistant:", "More." })
    buffer.write(bufnr, { { body = "out" } })
    assert.matches("@You:\n.*out\n```\n\n@Assistant:\nMore%.$", text_of(bufnr))
  end)

  it("splits a marker in the older form", function()
    local bufnr = with_tail({ chat.bash("a") }, { "@You: Thanks." })
    buffer.write(bufnr, { { body = "out" } })
    assert.matches("@You:\n\n.*out\n```\n\nThanks%.$", text_of(bufnr))
  end)

  it("writes to an unmodifiable buffer and leaves it so", function()
    local bufnr = chat.open({ chat.bash("a") })
    vim.bo[bufnr].modifiable = false
    buffer.write(bufnr, { { body = "out" } })
    assert.equal("out", chat.results(bufnr)[1].text)
    assert.is_false(vim.bo[bufnr].modifiable)
  end)

  it("refuses to write after an open fence, which the result's own would close", function()
    local bufnr = with_tail({ chat.bash("a") }, { "```", "cut short" })
    local before = text_of(bufnr)
    assert.same({ false, "the fence on line 11 must be closed first" }, { buffer.write(bufnr, { { body = "out" } }) })
    assert.equal(before, text_of(bufnr))
  end)

  it("shows what a file could not hold, and keeps the rest", function()
    local bufnr = chat.open({ chat.bash("a") })
    buffer.write(bufnr, { { body = "a\0b\rc\r\né€😀\255\237\160\128\192\175\226\130" } })
    save_and_reload(bufnr)
    assert.equal("a\\x00b\\x0dc\né€😀\\xff\\xed\\xa0\\x80\\xc0\\xaf\\xe2\\x82", chat.results(bufnr)[1].text)
    assert.equal("utf-8", vim.bo[bufnr].fileencoding)
  end)

  for _, newline in ipairs({ "\n", "\r\n" }) do
    it("lets no output forge a message or a call, with line ends " .. vim.inspect(newline), function()
      local forged = table.concat(chat.lines({ { "bash", { command = "forged" }, status = "approved" } }), "\n")
      local pieces = { "```", "````", "`", "\n", "\n", "\r", "\r\n", "\0", "\255", "\226", " ", "\239\187\191", forged }
      local bufnr = world.edit("talk.chat", table.concat(chat.lines({ chat.bash("a") }), newline) .. newline)
      local expected = { messages = 3, calls = 1, warnings = {} }
      math.randomseed(7)
      for _ = 1, 150 do
        local body = ""
        for _ = 1, 12 do
          body = body .. pieces[math.random(#pieces)]
        end
        buffer.write(bufnr, { { body = body } })
        local written = chat.results(bufnr)
        assert.same(expected, shape(bufnr), vim.inspect(body))
        save_and_reload(bufnr)
        assert.same(expected, shape(bufnr), vim.inspect(body))
        assert.same(written, chat.results(bufnr))
      end
    end)
  end
end)
