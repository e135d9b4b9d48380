local parser = require("flemma.sandbox.chat.parser")

local function parse(text)
  return parser.parse(vim.split(text, "\n"))
end

local function call(id, json)
  return ("**Tool Use:** `bash` (`%s`)\n\n```json\n%s\n```\n"):format(id, json or '{"command": "ls"}')
end

local function result(id, suffix, body)
  return ("**Tool Result:** `%s`%s\n\n```\n%s```\n"):format(id, suffix or "", body or "")
end

local function ids(text)
  return vim.tbl_map(function(each)
    return each.id
  end, parse(text).calls)
end

describe("the chat parser", function()
  local whole = "@Assistant:\n"
    .. call("a", '{"command": "ls", "timeout": null}')
    .. "@You:\n"
    .. result("a", " (approved)")

  for name, text in pairs({
    ["a plain file"] = whole,
    ["CRLF"] = whole:gsub("\n", "\r\n"),
    ["a byte-order mark"] = "\239\187\191" .. whole,
    ["trailing blanks"] = whole:gsub("\n", " \t\n"),
    ["frontmatter"] = "```lua\n--[[\n@Assistant:\n]]\n```\n" .. whole,
    ["text before the first marker"] = call("early") .. whole,
    ["markers in the older form"] = whole:gsub("(@%a+:)\n", "%1 "),
  }) do
    it("finds a call and its result with " .. name, function()
      local document = parse(text)
      assert.same({}, document.warnings)
      assert.equal(1, #document.calls)
      local found = document.calls[1]
      assert.same(
        { "bash", "a", { command = "ls" }, "approved" },
        { found.name, found.id, found.input, found.result.status }
      )
    end)
  end

  for name, text in pairs({
    ["under another role"] = "@You:\n" .. call("x") .. "@System:\n" .. call("y") .. "@Other:\n" .. call("z"),
    ["in a fence"] = "@Assistant:\n````\n" .. call("x") .. "````",
    ["under a marker in a fence"] = "@You:\n```\n@Assistant:\n```\n" .. call("x"),
    ["in a thought"] = '@Assistant:\n<thinking provider="p">\n' .. call("x") .. "</thinking>",
    ["that is indented"] = "@Assistant:\n " .. call("x"),
  }) do
    it("ignores a call " .. name, function()
      assert.same({}, ids(text))
    end)
  end

  it("takes neither tildes nor inline code for a fence", function()
    assert.same({ "a" }, ids("@Assistant:\n~~~\n```code``` here\n" .. call("a")))
  end)

  it("ends a thought at its closing tag, or with its message", function()
    assert.same({ "a" }, ids("@Assistant:\n<thinking>\n</thinking>\n<thinking x='y'/>\n" .. call("a")))
    assert.same({ "a" }, ids("@Assistant:\n<thinking>\n@Assistant:\n" .. call("a")))
  end)

  for _, json in ipairs({ "{oops", "[1]", '"text"', "", ("["):rep(100000) }) do
    it("warns of the input " .. json:sub(1, 8) .. " and drops the rest of its message", function()
      local text = "@Assistant:\n" .. call("a") .. call("b", json) .. call("c") .. "@Assistant:\n" .. call("d")
      assert.same({ "a", "d" }, ids(text))
      assert.equal(7, parse(text).warnings[1].row)
    end)
  end

  for suffix, status in pairs({
    [""] = false,
    [" (pending)"] = "pending",
    [" (deny)"] = "denied",
    [" (reject)"] = "rejected",
    [" (approved status=error)"] = "error",
    [" (colour=red approved soon)"] = "approved",
    [" (whatever)"] = false,
  }) do
    it("reads the status of a header ending in '" .. suffix .. "'", function()
      local document = parse("@Assistant:\n" .. call("a") .. "@You:\n" .. result("a", suffix))
      assert.equal(status, document.calls[1].result.status or false)
    end)
  end

  it("counts a result only under @You:", function()
    assert.is_nil(parse("@Assistant:\n" .. call("a") .. result("a", " (approved)")).calls[1].result)
  end)

  it("gives a reused id nothing from an earlier turn", function()
    local calls = parse(whole .. "@Assistant:\n" .. call("a")).calls
    assert.equal("approved", calls[1].result.status)
    assert.is_nil(calls[2].result)
    assert.is_nil(calls[2].duplicate)
  end)

  it("marks every call that shares an id within a message", function()
    local calls = parse("@Assistant:\n" .. call("a") .. call("b") .. call("a")).calls
    assert.same({ true, nil, true }, { calls[1].duplicate, calls[2].duplicate, calls[3].duplicate })
  end)

  it("does not take a call with a damaged result for an unanswered one", function()
    local document = parse("@Assistant:\n" .. call("a") .. "@You:\n**Tool Result:** `a`\nno fence")
    assert.matches("line 8 needs a closed fence", document.calls[1].problem)
  end)

  it("warns of a malformed header and of an approval for no call", function()
    local warnings = parse("@Assistant:\n**Tool Use:** bash\n@You:\n" .. result("a", " (approved)")).warnings
    assert.same({ 2, 4 }, { warnings[1].row, warnings[2].row })
  end)

  it("notices an interrupted reply", function()
    assert.is_true(parse("@Assistant:\n" .. call("a") .. "<!-- flemma:aborted: why -->\n").calls[1].message.aborted)
  end)

  it("reads any jumble of a chat's parts, and finds calls only where they are written", function()
    local sample = "```lua\nflemma.opt.a = 1\n```\n@System:\n@You: hi\n<thinking>\n</thinking>\n````\n" .. whole
    local parts, noise = vim.split(sample, "\n"), { "`", "\r", "\0", "\255", " ", "(", '"', "{", "\239\187\191" }
    local calls = 0
    math.randomseed(tonumber(vim.env.SPEC_SEED) or 1)
    for _ = 1, 5000 do
      local lines = {}
      while #lines < 40 do
        local from = math.random(#parts)
        vim.list_extend(lines, parts, from, from + math.random(0, 10))
        local line, at = lines[#lines], math.random(0, #lines[#lines])
        lines[#lines] = line:sub(1, at) .. (noise[math.random(2 * #noise)] or "") .. line:sub(at + math.random(2))
      end
      for _, found in ipairs(parser.parse(lines).calls) do
        local placed = found.message.row < found.row and found.last <= found.message.last
        local sound = found.message.role == "Assistant" and lines[found.row]:find("**Tool Use:**", 1, true)
        if not (placed and sound and (not found.result or found.result.row > found.last)) then
          error(vim.inspect(lines))
        end
        calls = calls + 1
      end
    end
    assert.is_true(calls > 500)
  end)

  it("gets through input on which a backtracking parser would not finish", function()
    local blanks, lines = (" "):rep(1e6), { "@Assistant:" }
    for _, line in ipairs({ "x", "@You", "**Tool Use:**", "**Tool Use:** `a`", "<thinking", "</thinking>" }) do
      table.insert(lines, line .. blanks .. (line == "</thinking>" and "" or "!"))
    end
    for index = 1, 30000 do
      vim.list_extend(lines, vim.split(call("id" .. index), "\n"))
    end
    vim.list_extend(lines, { "@You:", "**Tool Result:** `id1` " .. ("("):rep(1e6), "```", "```" })
    assert.equal(30000, #parser.parse(lines).calls)
  end)
end)
