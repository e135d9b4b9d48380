-- From starting `true` until it has exited, in a git repository, beside the peers that are on PATH:
-- firejail, srt (npm @anthropic-ai/sandbox-runtime) and codex (npm @openai/codex).

local chat = require("spec.support.chat")
local compare = require("spec.bench.compare")
local confined = require("spec.support.confined")
local executor = require("flemma.sandbox.calls.executor")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

local function ours(...)
  return compare.launcher(vim.list_extend({ process.PROGRAM, "run", ... }, { "--", "true" }))
end

--- From the key press until the result is in the buffer: approval, the call and the writing.
local function tool_call()
  local bufnr = vim.api.nvim_get_current_buf()
  vim.api.nvim_buf_set_lines(bufnr, 0, -1, false, vim.g.bench_chat)
  local started = vim.uv.hrtime()
  assert(not chat.advance(bufnr))
  vim.wait(10000, function()
    return not executor.is_busy(bufnr)
  end, 1)
  local took = (vim.uv.hrtime() - started) / 1000
  assert(chat.statuses(bufnr)[1] == "success")
  return took
end

local function peers()
  local files = { denyRead = {}, allowWrite = { "." }, denyWrite = {} }
  local settings = vim.json.encode({ network = { allowedDomains = {}, deniedDomains = {} }, filesystem = files })
  return {
    { "firejail", "--quiet", "--noprofile", "--net=none", "--read-only=/", "--caps.drop=all", "true" },
    { "srt", "--settings", fs.write(world.root .. "/srt.json", settings), "true" },
    { "codex", "sandbox", "--", "true" },
  }
end

--- In a line of its own, since it is no time.
local function print_memory()
  local supervisor =
    process.start({ process.PROGRAM, "run", "--profile", "workspace-write", "--", "sh", "-c", "echo; sleep 5" })
  world.eventually(function()
    return supervisor.stdout() ~= ""
  end)
  local peak = fs.read("/proc/" .. supervisor.pid .. "/status"):match("VmHWM:%s*(%d+)")
  supervisor.kill("sigterm")
  supervisor.wait()
  io.write(("  %-52s %10.1f MB\n"):format("the supervisor's peak memory", peak / 1024))
end

return function()
  process.output({ "git", "init", "--quiet" })
  vim.g.bench_chat = vim.api.nvim_buf_get_lines(chat.open({ { "bash", { command = "true" } } }), 0, -1, false)
  local entries = {
    { "bare bwrap", compare.launcher(compare.bare_bwrap()) },
    { "no sandbox", compare.launcher({ "true" }) },
    { "wrap_command's argv", compare.launcher(confined.wrap({ "true" })) },
    { "run", ours() },
    { "run --name", ours("--name", "bench") },
    { "run --profile workspace-write", ours("--profile", "workspace-write") },
    { "run --backend landlock", ours("--backend", "landlock") },
    { "a bash call in a chat", tool_call },
    {
      "run() in the editor",
      function()
        assert(sandbox.run({ "true" }, { bufnr = 0 }):wait(10000).code == 0)
      end,
    },
  }
  for _, argv in ipairs(peers()) do
    local result = vim.fn.executable(argv[1]) == 1 and process.run(argv)
    if result and result.code == 0 then
      table.insert(entries, { argv[1], compare.launcher(argv), 20 })
    else
      io.write(("  %s is left out: %s\n"):format(argv[1], result and vim.trim(result.stderr) or "it is not on PATH"))
    end
  end
  compare.run(entries, 200)
  print_memory()
end
