-- doc/flemma-sandbox.schema.json, under a real validator.
local examples = require("spec.support.examples")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local project = require("spec.support.project")
local world = require("spec.support.world")

local SCHEMA = world.checkout .. "/doc/flemma-sandbox.schema.json"

local VALIDATE = [[
import json, sys
from jsonschema import Draft7Validator
schema = json.load(open(sys.argv[1]))
Draft7Validator.check_schema(schema)
print(json.dumps([Draft7Validator(schema).is_valid(json.loads(text)) for text in json.load(sys.stdin)]))]]

--- The validator and the program each give `valid` for every text.
local function agree(valid, texts)
  if process.run({ "/usr/bin/python3", "-c", "import jsonschema" }).code ~= 0 then
    world.skip("python3-jsonschema is not installed")
  end
  local argv = { "/usr/bin/python3", "-c", VALIDATE, SCHEMA }
  local verdicts = vim.json.decode(process.output(argv, { stdin = vim.json.encode(texts) }))
  for index, text in ipairs(texts) do
    local input = { text = text, language = "json", name = "x", workspace = "/", home = "/", of_project = true }
    local answer = process.output({ process.PROGRAM, "evaluate" }, { stdin = vim.json.encode(input) })
    assert.same({ valid, valid }, { verdicts[index], vim.json.decode(answer).layer ~= nil }, text .. "\n" .. answer)
  end
end

--- The settings that an example in Lua gives a config file, or nil.
local function settings_in(text)
  local chunk = loadstring(text:find("^[%w_]+ = ") and "return {" .. text .. "\n}" or text)
  local is_config = chunk and (text:find("^[%w_]+ = ") or ("\n" .. text):find("\nreturn "))
  local ran, settings = pcall(is_config and setfenv(chunk, { project_dir = world.project }) or error)
  return ran and type(settings) == "table" and next(settings) and (settings.sandbox or settings) or nil
end

describe("the JSON Schema", function()
  it("is current; run make docs if not", function()
    assert.same(vim.json.decode(process.output({ process.PROGRAM, "schema" })), vim.json.decode(fs.read(SCHEMA)))
  end)

  it("accepts the settings in the docs, and a file that we write", function()
    local texts = {}
    for _, example in ipairs(examples.all()) do
      local settings = example.language == "lua" and settings_in(example.text)
      if settings then
        table.insert(texts, vim.json.encode(settings))
      elseif example.language == "json" and example.text:find('"policy"') and not example.text:find('"flemma"') then
        table.insert(texts, example.text)
      end
    end
    assert.is_true(#texts > 20)
    process.output({ process.PROGRAM, "allow", "--always", world.outside })
    process.output({ process.PROGRAM, "allow", "--save" })
    agree(true, vim.list_extend(texts, { fs.read(project.path()) }))
  end)

  it("accepts each kind of value", function()
    agree(true, {
      '{"$schema":"x","version":1,"idle_timeout":0.5,"agents":{"mine":{"command":["x"]}},"backends":{"mine":{}}}',
      '{"policy":{"sockets":true,"limits":{"memory":"1.5 GiB","tmp_size":0,"cpus":0.5,"processes":10}}}',
      '{"policy":{"commands":{"deny":{"$set":["all"],"$remove":"forge"}},"env":{"block":["a*/i"],"set":{"A":""}}}}',
      '{"policy":{"net":{"ports":[80,"443"],"block":[25,"*.test"],"upstream":"socks5://proxy.test"}}}',
      '{"policy":{"credentials":{"npm":true,"A":{"hosts":"a.test","command":["x"]}},"net":{"upstream":false}}}',
    })
  end)

  it("rejects what we reject", function()
    local texts = {
      "[]",
      '{"version":2}',
      '{"$schema":1}',
      '{"trust_frontmatter":true}',
      '{"tools":{}, "sandbox":{"enabled":true}}',
      '{"enabled":"yes"}',
      '{"profile":"paranoid"}',
      '{"backend":""}',
      '{"idle_timeout":0}',
      '{"agents":{"mine":1}}',
      '{"backends":{"bwrap":{"arguments":[]}}}',
    }
    for _, member in ipairs({
      '"netwrok":false',
      '"rw_paths":"src"',
      '"rw_paths":[1]',
      '"rw_paths":{"$add":"src"}',
      '"sockets":1',
      '"network":{"$append":true}',
      '"cooldown_days":1.5',
      '"limits":{"memory":512}',
      '"limits":{"memory":"much"}',
      '"limits":{"cpus":-1}',
      '"env":{"set":{"A":1}}',
      '"env":{"set":{"A=":"b"}}',
      '"env":{"allow":["A=b"]}',
      '"commands":{"deny":["make"]}',
      '"net":{"ports":[70000]}',
      '"net":{"upstream":true}',
      '"net":{"upstream":"ftp://proxy.test"}',
      '"net":{"upstream":"http://me:secret@proxy.test"}',
      '"credentials":{"A":"secret"}',
      '"credentials":{"A":{"host":"a.test"}}',
      '"credentials":{"A":{"hosts":[1]}}',
      '"credentials":{"A B":true}',
    }) do
      table.insert(texts, '{"policy":{' .. member .. "}}")
    end
    agree(false, texts)
  end)
end)
