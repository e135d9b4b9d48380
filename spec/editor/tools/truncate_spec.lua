local truncate = require("flemma.sandbox.tools.truncate")

describe("truncation", function()
  for _, case in ipairs({
    { "a\nb\nc", { max_lines = 3 }, head = "a\nb\nc", tail = "a\nb\nc" },
    { "a\nb\nc", { max_bytes = 5 }, head = "a\nb\nc", tail = "a\nb\nc" },
    { "", {}, head = "", tail = "" },
    { "a\nb\nc", { max_lines = 2 }, head = "a\nb", tail = "b\nc", by = "lines" },
    { "aa\nbb\ncc", { max_bytes = 5 }, head = "aa\nbb", tail = "bb\ncc", by = "bytes" },
    { "aa\nbb\ncc", { max_bytes = 4 }, head = "aa", tail = "cc", by = "bytes" },
    { "€€€", { max_bytes = 5 }, head = "€", tail = "€", by = "bytes", partial = true },
  }) do
    it(("cuts %s to %s"):format(vim.inspect(case[1]), vim.json.encode(case[2])), function()
      for _, side in ipairs({ "head", "tail" }) do
        local cut = truncate["truncate_" .. side](case[1], case[2])
        assert.same({ case[side], case.by, case.partial or false }, { cut.content, cut.truncated_by, cut.partial })
        assert.same({ case.by ~= nil, #case[1], #case[side] }, { cut.truncated, cut.total_bytes, cut.output_bytes })
      end
    end)
  end

  it("keeps 2000 lines or 50KB by default", function()
    assert.equal(2000, truncate.truncate_head(("x\n"):rep(3000)).output_lines)
    assert.equal(51200, truncate.truncate_tail(("x"):rep(60000)).output_bytes)
  end)

  it("cuts a line by characters", function()
    assert.same({ text = "éé... [truncated]", truncated = true }, truncate.truncate_line("ééé", 2))
    assert.is_false(truncate.truncate_line(("é"):rep(500)).truncated)
  end)

  it("prints sizes", function()
    assert.same({ "512B", "50.0KB", "1.5MB" }, vim.tbl_map(truncate.format_size, { 512, 51200, 1572864 }))
  end)
end)
