local fs = require("spec.support.fs")
local staged = require("spec.support.staged")
local world = require("spec.support.world")

describe("the hash of contents", function()
  it("is SHA-256, by the examples of FIPS 180 and at each length around a block's end", function()
    staged.require()
    local answers = {
      [""] = "e3b0c44298fc1c14",
      ["abc"] = "ba7816bf8f01cfea",
      ["abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq"] = "248d6a61d20638b8",
      [("a"):rep(1000000)] = "cdc76e5c9914fb92",
    }
    for length = 50, 130 do
      answers[("x"):rep(length)] = vim.fn.sha256(("x"):rep(length)):sub(1, 16)
    end
    local expected, found = {}, {}
    for text, answer in pairs(answers) do
      local name = "file" .. vim.tbl_count(expected)
      fs.write(name, text)
      expected[name] = answer:gsub("^0+", "")
    end
    staged.sh('for file in *; do echo more >>"$file"; done')
    local stage = world.state .. "/flemma-sandbox/stages/" .. vim.fn.sha256(world.project):sub(1, 32)
    for sum, name in fs.read(stage .. "/baseline"):gmatch("(%x+) %S+ (file%d+)") do
      found[name] = sum
    end
    assert.same(expected, found)
  end)
end)
