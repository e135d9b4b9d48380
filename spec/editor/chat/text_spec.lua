local text = require("flemma.sandbox.chat.text")

local function random_word(length)
  return (("."):rep(length):gsub(".", function()
    return math.random(2) == 1 and "a" or "b"
  end))
end

describe("the search for text", function()
  it("finds what a comparison at every position finds", function()
    math.randomseed(11)
    for _ = 1, 2000 do
      local haystack, needle, expected = random_word(math.random(0, 30)), random_word(math.random(6)), {}
      for at = 1, #haystack do
        if #expected < 3 and haystack:sub(at, at + #needle - 1) == needle then
          table.insert(expected, at)
        end
      end
      assert.same(expected, text.occurrences(haystack, needle, 3), needle .. " in " .. haystack)
    end
  end)
end)
