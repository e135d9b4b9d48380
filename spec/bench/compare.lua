-- Times several actions in turn, round after round, so that a change in the machine's load falls on all alike.

local M = {}

--- Starts a program and waits for it, with as little of the editor's work in between as there can be.
function M.launcher(argv)
  return function()
    local status
    local process = assert(vim.uv.spawn(argv[1], { args = { unpack(argv, 2) } }, function(code, signal)
      status = code + signal
    end))
    while not status do
      vim.uv.run("once")
    end
    process:close()
    assert(status == 0, table.concat(argv, " ") .. " failed")
  end
end

--- The flags that Flemma documents, with its default writable paths.
function M.bare_bwrap()
  local argv = { "bwrap", "--ro-bind", "/", "/" }
  for _, path in ipairs(require("flemma.sandbox").get_policy().rw_paths) do
    vim.list_extend(argv, { "--bind", path, path })
  end
  local rest = "--dev /dev --proc /proc --unshare-user --unshare-pid --unshare-uts --unshare-ipc --share-net"
  return vim.list_extend(argv, vim.split(rest .. " --die-with-parent --new-session true", " "))
end

--- Takes { { name, action, rounds? }, ... }, prints each median and its ratio to the first, and returns the medians.
--- `write` takes the lines in place of the standard output.
function M.run(entries, rounds, write)
  write = write or io.write
  local times, medians = {}, {}
  for round = 0, rounds do
    for index, entry in ipairs(entries) do
      if round % math.ceil(rounds / (entry[3] or rounds)) == 0 then
        local started = vim.uv.hrtime()
        local own_figure = entry[2]()
        times[index] = round > 0 and times[index] or {}
        table.insert(times[index], round > 0 and (own_figure or (vim.uv.hrtime() - started) / 1000) or nil)
      end
    end
  end
  for index, entry in ipairs(entries) do
    table.sort(times[index])
    medians[index] = times[index][math.ceil(#times[index] / 2)]
    write(("  %-52s %10.1f µs   x %7.2f\n"):format(entry[1], medians[index], medians[index] / medians[1]))
  end
  io.flush()
  return medians
end

return M
