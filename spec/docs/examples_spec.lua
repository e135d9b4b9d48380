-- Runs every example in the README and under doc/. What is done with one depends on its language and its form:
--
--   sh                    each line, with the real program, no network, and stand-ins for what it starts
--   lua: return ...       a config file, as is `key = ...` for a key of `sandbox`, and any such file in doc/examples
--   lua: flemma.opt...    frontmatter, as is a fence within a block that has no language
--   lua                   code for the editor; or a spec, if it uses spec.support
--   json                  a config file, or in project.md a project's; or, with a version or a format, a sample of
--                         what we write
--   jsonc                 Zed's settings: the agent's command is run
--   chat                  its calls are run, as are those of a block that starts with a role
--   text, or none         a picture or a piece of output, and no example

local chat = require("spec.support.chat")
local examples = require("spec.support.examples")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local project = require("spec.support.project")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

--- What is not run here, by a pattern for its start, and why.
local NOT_RUN = {
  ["{ url = "] = "it is a spec for lazy.nvim; spec/setup/lazy_spec.lua tries those",
  ["sudo apt install"] = "it changes the machine",
  ["flemma%-sandbox allow [^-]"] = "it needs an open sandbox; spec/sandbox/grants has those",
  ["flemma%-sandbox allow %-%-publish"] = "the same",
  ["flemma%-sandbox ps %-%-watch"] = "it stays until it is ended; spec/cli/watch_spec.lua runs it",
  ["flemma%-sandbox run %-%-name"] = "each line has namespaces of its own here; spec/sandbox/lasting has names",
  ["flemma%-sandbox stop "] = "the same",
  ["make"] = "it is what runs these specs; spec/setup tries its targets",
  ['vim%.api%.nvim_create_autocmd%("PackChanged"'] = "spec/setup/install_spec.lua runs it, in an editor of its own",
  ['require%("flemma%.sandbox%.adapters'] = "it needs other plugins; spec/editor/adapters has stand-ins for them",
}

--- An image comes from other people's services. What needs one is run only as far as podman or curl, stand-ins that
--- fail: enough to check its options and settings. spec/feature/image has the rest.
local NEEDS_IMAGE = { "sandbox image ", "%-%-profile container", "%-%-backend podman" }
local NO_IMAGE_STATUS = { [3] = true, [125] = true }
local NO_IMAGE_CAUSE = "this stand-in has no image"

local STAND_INS =
  { "npm", "make", "aider", "claude", "claude-agent-acp", "codex", "mcp-server-filesystem", "gemini", "opencode", "pi" }

--- Says that it ran, and tries to write outside the project.
local STAND_IN = [[
echo "ran ${0##*/}"
{ mkdir -p src && echo new >src/file; echo out >"$OUTSIDE/escaped"; } 2>/dev/null
exit 0]]

local function is_excused(text)
  return vim.iter(NOT_RUN):any(function(start)
    return text:find("^" .. start) ~= nil
  end)
end

--- Commands ---------------------------------------------------------------------------------------------------------

local function lines_of(example)
  return vim.tbl_filter(function(line)
    return line:find("^[^#]")
  end, vim.split(example.text:gsub("\\\n", ""), "\n"))
end

local function install_programs()
  local bin = world.outside .. "/bin"
  for _, name in ipairs({ "podman", "curl" }) do
    fs.script(bin .. "/" .. name, ("echo %s >&2; exit 125"):format(NO_IMAGE_CAUSE))
  end
  for _, name in ipairs(STAND_INS) do
    fs.script(bin .. "/" .. name, STAND_IN)
  end
  fs.script("refactor.sh", STAND_IN)
  fs.script("train.sh", STAND_IN)
  fs.script(bin .. "/sbatch", "echo ran sbatch") -- the broker starts this one, outside
  fs.link(process.PROGRAM, bin .. "/flemma-sandbox")
  fs.link(world.checkout .. "/build", "build")
  vim.env.PATH, vim.env.OUTSIDE = bin .. ":" .. vim.env.PATH, world.outside
end

--- The stand-in that a line has to start, if any.
local function started_by(line)
  local name = line:match("sandbox agent (%l+)") or line:match(" %-%- %.?/?(%S+)")
  local stands_in = name and (fs.exists(world.outside .. "/bin/" .. name) or fs.exists(name))
  return stands_in and not line:find("--reset", 1, true) and name or nil
end

local function run_line(line)
  assert(line:find("flemma-sandbox ", 1, true), "this is no command of ours, so list it in NOT_RUN: " .. line)
  local result = process.run({ "bwrap", "--dev-bind", "/", "/", "--unshare-net", "bash", "-o", "pipefail", "-c", line })
  local needs_image = vim.iter(NEEDS_IMAGE):any(function(words)
    return line:find(words) ~= nil
  end)
  if needs_image and NO_IMAGE_STATUS[result.code] then
    return expect.contains(result.stderr, NO_IMAGE_CAUSE)
  end
  local answers_no = line:find("sandbox why ") and result.code == 1 and result.stdout ~= ""
  assert(
    result.code == 0 or answers_no,
    ("%s\nexited %d: %s%s"):format(line, result.code, result.stdout, result.stderr)
  )
  local name = started_by(line:gsub("%s+#.*", ""))
  if name then
    expect.contains(result.stdout, "ran " .. name)
  end
  assert.is_false(fs.exists(world.outside .. "/escaped"), line)
end

local function run_commands(example)
  for _, line in ipairs(lines_of(example)) do
    if not is_excused(line) then
      run_line(line)
    end
  end
end

--- Settings and code ------------------------------------------------------------------------------------------------

--- Whatever an example may change.
local function observe(bufnr)
  local tools, approval = require("flemma.tools"), require("flemma.tools.approval")
  local registered = { sandbox.count(), tools.count(), approval.count(), #vim.api.nvim_buf_get_keymap(0, "n") }
  local written = { fs.exists("ran"), fs.exists("notes") }
  return { sandbox.resolve_config(bufnr), sandbox.status(bufnr).tools, registered, written }
end

--- `apply` has to change something, and to leave settings under which a command runs. It may return a chat's buffer.
local function takes_effect(apply)
  chat.restore_registries()
  local before = observe(chat.open({}))
  local bufnr = apply() or vim.api.nvim_get_current_buf()
  assert.is_false(vim.deep_equal(before, observe(bufnr)), "it changes nothing")
  if sandbox.resolve_config(bufnr).backend ~= "podman" then
    local result = sandbox.run({ "true" }, { bufnr = bufnr, require_confined = true }):wait(30000)
    assert.equal(0, result.code, result.error)
  end
  for _, notification in ipairs(world.notifications) do
    assert.not_equal(vim.log.levels.ERROR, notification.level, notification.message)
  end
end

local function use_config(text, name)
  takes_effect(function()
    policy.file(text, name)
    process.output({ process.PROGRAM, "status" })
  end)
end

local function use_frontmatter(fenced)
  takes_effect(function()
    return world.edit("example.chat", fenced .. "\n@You:\n")
  end)
end

--- For code that only registers a function: a call of it, by a word of the example.
local CALLS = {
  jail = function()
    fs.script(world.outside .. "/bin/jail", 'echo "$@"')
    require("flemma").setup({ sandbox = { backend = "jail", policy = { rw_paths = { "." } } } })
    assert.equal("--net --write " .. vim.fn.getcwd() .. " ls", process.output(assert(sandbox.wrap_command({ "ls" }))))
  end,
  no_push = function()
    assert.same(
      { "success", "pending" },
      { chat.run(chat.bash("true")).status, chat.run(chat.bash("git push")).status }
    )
  end,
  todos = function()
    fs.write("notes", "TODO: water the plants\n")
    process.output(process.sh("git init -q && git add notes"))
    expect.contains(chat.run({ "todos" }).text, "notes:TODO: water")
  end,
}

local function run_code(text)
  takes_effect(function()
    local given = setmetatable({ command = "touch ran", bufnr = 0 }, { __index = _G })
    local system, started = vim.system, {}
    world.replace(vim, "system", function(...)
      table.insert(started, system(...))
      return started[#started]
    end)
    setfenv(assert(loadstring(text)), given)()
    for _, child in ipairs(started) do
      assert.equal(0, child:wait().code)
    end
  end)
  local registered = text:match('%.register%("([%w_]+)"')
  if registered then
    assert(CALLS[registered], "add a call of " .. registered .. " to CALLS")()
  end
end

local function run_lua(example)
  local text = example.text
  if text:find("^flemma%.opt") then
    use_frontmatter("```lua\n" .. text .. "\n```")
  elseif ("\n" .. text):find("\nreturn ") then
    use_config(text)
  elseif text:find("^sandbox = ") then
    run_code('require("flemma").setup({\n' .. text .. "\n})")
  elseif text:find("^[%w_]+ = ") then
    use_config("return {\n" .. text .. "\n}")
  else
    run_code(text)
  end
end

--- Documents --------------------------------------------------------------------------------------------------------

--- The real thing for a sample, by a key that only it has.
local WRITTEN = {
  probes = function()
    process.output({ "git", "init", "-q" })
    return process.output({ process.PROGRAM, "verify", "--json" })
  end,
  findings = function()
    fs.write(world.project .. "/.pypirc", "secret")
    return process.output({ process.PROGRAM, "doctor", "--json" })
  end,
  difference = function()
    chat.open({}, { frontmatter = "flemma.opt.sandbox = false" })
    vim.cmd("silent Flemma sandbox:trust")
    return fs.read(vim.fn.glob(world.state .. "/flemma-sandbox/trust/*"))
  end,
}

--- Whether the sample's keys and types are there. An item of a list has to be like one of the real ones.
local function resembles(sample, real)
  if type(sample) ~= "table" or type(real) ~= "table" then
    return type(sample) == type(real)
  end
  return vim.iter(pairs(sample)):all(function(key, value)
    return vim.iter(type(key) == "number" and real or { real[key] }):any(function(candidate)
      return resembles(value, candidate)
    end)
  end)
end

local function run_json(example)
  local sample = vim.json.decode(example.text)
  if example.page == "doc/project.md" then
    return takes_effect(function()
      project.write(example.text)
      project.trust()
    end)
  elseif not sample.version and not sample.format then
    return use_config(example.text, "config.json")
  end
  local _, write = vim.iter(WRITTEN):find(function(key)
    return sample[key] ~= nil
  end)
  local real = vim.json.decode(assert(write, "say in WRITTEN where this comes from")())
  assert.same({ true, sample.version }, { resembles(sample, real), real.version }, vim.inspect(real))
end

local function run_zed_settings(example)
  local _, server = next(vim.json.decode(example.text).agent_servers)
  local result = process.run({ "bwrap", "--dev-bind", "/", "/", "--unshare-net", server.command, unpack(server.args) })
  assert.equal(0, result.code, result.stderr)
  assert.equal("new\n", fs.read("src/file"))
  assert.is_false(fs.exists(world.outside .. "/escaped"))
end

local function run_chat(example)
  process.output({ "cp", "-R", world.checkout .. "/doc/examples/project/.", "." })
  fs.write("notes.txt", "one\n")
  local bufnr = world.edit("example.chat", example.text)
  if chat.statuses(bufnr)[1] == "pending" then
    vim.cmd("Flemma tool:approve")
  end
  local statuses = vim.tbl_map(function(result)
    return result.status
  end, chat.settle(bufnr))
  assert.equal("success", statuses[1])
  assert.is_false(vim.list_contains(statuses, "pending") or vim.list_contains(statuses, "none"))
end

local RUNNERS = {
  sh = run_commands,
  lua = run_lua,
  json = run_json,
  jsonc = run_zed_settings,
  chat = run_chat,
  frontmatter = function(example)
    use_frontmatter(example.text)
  end,
}

local function kind_of(example)
  if example.language ~= "" then
    return example.language
  end
  return example.text:find("^```") and "frontmatter" or example.text:find("^@%u%l+:") and "chat" or "text"
end

local function parts_of(example)
  return example.language == "sh" and lines_of(example) or { example.text }
end

describe("the example at", function()
  before_each(function()
    -- Where the files in doc/examples expect a project.
    world.project = fs.mkdir(world.home .. "/genomics")
    vim.api.nvim_set_current_dir(world.project)
    install_programs()
  end)

  for _, example in ipairs(examples.all()) do
    local kind = kind_of(example)
    if example.text:find('require("spec.support', 1, true) then
      setfenv(assert(loadstring(example.text)), getfenv())()
    elseif kind ~= "text" and not vim.iter(parts_of(example)):all(is_excused) then
      it(("%s:%d works"):format(example.page, example.line), function()
        assert(RUNNERS[kind], "nothing runs the language " .. kind)(example)
      end)
    end
  end
end)

describe("the examples", function()
  it("are found in each kind of page, and each excuse is still needed", function()
    local pages, parts = {}, {}
    for _, example in ipairs(examples.all()) do
      pages[example.page] = true
      vim.list_extend(parts, parts_of(example))
    end
    for _, page in ipairs({ "README.md", "doc/policy.md", "doc/flemma-sandbox.txt", "doc/examples/admin.lua" }) do
      assert.is_true(pages[page], page)
    end
    for start in pairs(NOT_RUN) do
      assert.matches("\n" .. start, "\n" .. table.concat(parts, "\n"))
    end
  end)
end)
