-- The stand-in's sandbox.
local M = {}

local DEFAULTS = {
  enabled = true,
  backend = "auto",
  policy = {
    rw_paths = { "urn:flemma:cwd", "urn:flemma:buffer:path", "/tmp", "$TMPDIR", "$XDG_CACHE_HOME", "$XDG_DATA_HOME" },
    network = true,
    allow_privileged = false,
  },
  backends = { bwrap = { path = "bwrap", extra_args = {} } },
}

local settings, override
local backends = {}

local function merge(base, changes)
  if type(changes) ~= "table" or vim.islist(base) then
    return changes
  end
  local merged = vim.deepcopy(base)
  for key, value in pairs(changes) do
    merged[key] = merge(base[key], value)
  end
  return merged
end

function M.configure(changes)
  settings = merge(DEFAULTS, changes)
end

function M.resolve_config(bufnr)
  local config =
    merge(assert(settings, "setup() has not run"), bufnr and (vim.b[bufnr].frontmatter or {}).sandbox or {})
  return merge(config, { enabled = override })
end

function M.set_enabled(enabled)
  override = enabled
end

function M.get_override()
  return override
end

function M.get_policy(bufnr)
  local policy = M.resolve_config(bufnr).policy
  local name = bufnr and vim.api.nvim_buf_get_name(bufnr) or ""
  local parts = {
    ["urn:flemma:cwd"] = vim.fn.getcwd(),
    ["urn:flemma:buffer:path"] = name ~= "" and vim.fs.dirname(vim.fn.resolve(name)),
  }
  local paths = {}
  for _, entry in ipairs(policy.rw_paths) do
    local path = parts[entry] == nil and entry:gsub("^%$(.*)", vim.env) or parts[entry]
    paths[#paths + 1] = path and vim.fn.resolve(path) or nil
  end
  policy.rw_paths = paths
  return policy
end

function M.is_path_writable(path, bufnr)
  return not M.resolve_config(bufnr).enabled
    or vim.iter(M.get_policy(bufnr).rw_paths):any(function(root)
      return vim.startswith(vim.fn.resolve(path) .. "/", root .. "/")
    end)
end

function M.register(name, definition)
  backends[name] = vim.tbl_extend("force", definition, { name = name })
end

function M.get(name)
  return backends[name]
end

function M.get_all()
  local all = vim.tbl_values(backends)
  table.sort(all, function(a, b)
    return a.priority > b.priority
  end)
  return all
end

function M.wrap_command(argv, bufnr)
  local config = M.resolve_config(bufnr)
  for _, backend in ipairs(config.enabled and M.get_all() or {}) do
    if (config.backend == "auto" or config.backend == backend.name) and backend.available({}) then
      return backend.wrap(M.get_policy(bufnr), {}, argv)
    end
  end
  return argv
end

M.register("bwrap", vim.tbl_extend("error", require("flemma.sandbox.backends.bwrap"), { priority = 100 }))

return M
