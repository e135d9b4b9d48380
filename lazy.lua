-- lazy.nvim reads this file. It builds the plugin on install and update, and passes `opts` to our setup().

--- lazy.nvim knows a plugin by the name of its checkout, and keeps only the text of this file.
---@return string
local function own_name()
  local listed, packages = pcall(function()
    return require("lazy.pkg").get()
  end)
  for _, package in ipairs(listed and packages or {}) do
    if vim.uv.fs_stat(package.dir .. "/plugin/flemma-require.lua") then
      return package.name
    end
  end
  return "flemma-sandbox"
end

--- Not `build = "make"`, which lazy.nvim stops after two minutes: a busy laptop can take longer.
---@param plugin { dir: string }
local function build(plugin)
  local result
  vim.system({ "make" }, { cwd = plugin.dir, text = true }, function(completed)
    result = completed
  end)
  while not result do
    vim.uv.sleep(5) -- lazy.nvim resumes at once, which would take a core from the compiler
    coroutine.yield()
  end
  if result.code ~= 0 then
    error(result.stdout .. result.stderr, 0)
  end
end

local function spec()
  return {
    own_name(),
    build = build,
    main = "flemma-sandbox",
    lazy = false, -- also under `defaults.lazy`, where nothing would load it; its modules load on first use anyway
    -- Runs at start-up, even when the rest loads later.
    init = function(plugin)
      dofile(plugin.dir .. "/plugin/flemma-require.lua")
      dofile(plugin.dir .. "/plugin/flemma-watch.lua")
    end,
  }
end

-- As an import, since the list of packages is not complete until every such file has been read.
return { name = "flemma-sandbox.lazy", import = spec }
