--- One evaluation of frontmatter that flemma.nvim has asked for. An error raised here blocks its request.
local frontmatter = require("flemma.sandbox.settings.frontmatter")
local notify = require("flemma.sandbox.ui.notify")
local states = require("flemma.sandbox.settings.state")
local templates = require("flemma.sandbox.adapters.flemma.templates")

local DIFFERS = "frontmatter: its sandbox settings must not depend on include() or on flemma.nvim's own settings"
local METHODS = { append = "__add", prepend = "__pow", remove = "__sub" }

---@param name string
---@return boolean
local function is_sandbox(name)
  return name == "sandbox" or vim.startswith(name, "sandbox.")
end

---@param group string
---@param key any
---@return string
local function join(group, key)
  return key == "$set" and group or group == "" and tostring(key) or group .. "." .. tostring(key)
end

--- flemma.nvim refuses a key that it does not know.
---@param name string
---@param value any
---@return any
local function without_ours(name, value)
  if is_sandbox(name) or name == "tools.approval_preset" then
    return nil
  elseif type(value) ~= "table" or (name ~= "" and name ~= "tools") or vim.islist(value) then
    return value
  end
  local kept = vim.empty_dict()
  for key, member in pairs(value) do
    kept[key] = without_ours(join(name, key), member)
  end
  return kept
end

--- The sandbox settings that it knows as well, as the frontmatter has left them, for its switch and other tools.
---@param state flemma.sandbox.State
---@return table?
local function shared_settings(state)
  local function changed(key)
    local value, layer = state:setting("sandbox." .. key)
    if layer:find("frontmatter", 1, true) then
      return value
    end
  end
  local policy = { network = changed("policy.network"), allow_privileged = changed("policy.allow_privileged") }
  policy.rw_paths = changed("policy.rw_paths") and state.request:writable_paths()
  local shared = { enabled = changed("enabled"), policy = next(policy) and policy or nil }
  return next(shared) and shared or nil
end

---@param opt table its flemma.opt
---@param name string
---@return any
local function reach(opt, name)
  for part in name:gmatch("[^.]+") do
    opt = opt[part]
  end
  return opt
end

---@param opt table
---@param write { name: string, method: string?, value: any }
local function apply(opt, write)
  local value = without_ours(write.name, write.value)
  if value == nil and without_ours(write.name, true) == nil then
    return
  elseif write.method then
    local list = reach(opt, write.name)
    list[write.method](list, value)
  elseif write.name == "" then
    for key, member in pairs(value or {}) do
      opt[key] = member
    end
  else
    local group, key = write.name:match("^(.-)%.?([^.]*)$")
    reach(opt, group)[key] = value
  end
end

--- A `flemma` for Lua that runs in the editor. Sandbox settings have been taken from the evaluator, so here they are
--- only written down; all else goes on to flemma.nvim.
---@param opt table
---@param state flemma.sandbox.State
---@param writes table[]
---@return table
local function stand_in_for(opt, state, writes)
  local names = {}
  local function write(name, method, value)
    table.insert(writes, { name = name, method = method, value = vim.deepcopy(value) })
    apply(opt, { name = name, method = method, value = value })
  end
  local function proxy(name)
    local self, meta = {}, {}
    names[self] = name
    local methods = {}
    for method, metamethod in pairs(METHODS) do
      methods[method] = function(_, items)
        write(name, method, items)
        return self
      end
      meta[metamethod] = methods[method]
    end
    function meta.__index(_, key)
      local inner = join(name, key)
      local value
      if methods[key] then
        return methods[key]
      elseif without_ours(inner, true) then
        value = reach(opt, inner)
      else
        local known, setting = pcall(state.setting, state, inner)
        value = not known and {} or setting
      end
      return (type(value) == "table" or type(value) == "userdata") and proxy(inner) or value
    end
    function meta.__newindex(_, key, value)
      if names[value] ~= join(name, key) then -- list = list + item, already done
        write(join(name, key), nil, value)
      end
    end
    return setmetatable(self, meta)
  end
  return setmetatable({}, {
    __index = { opt = proxy("") },
    __newindex = function(_, key, value)
      write(key == "opt" and "" or error("settings are beneath flemma.opt", 2), nil, value)
    end,
  })
end

---@param writes table[]
---@return table[]
local function sandbox_writes(writes)
  local found = {}
  for _, write in ipairs(writes) do
    local inside = write.name == "" and type(write.value) == "table" and write.value.sandbox
    found[#found + 1] = is_sandbox(write.name) and write or inside or nil
  end
  return found
end

---@param evaluated flemma.sandbox.Evaluated
---@param state flemma.sandbox.State
---@param parse fun(text: string): table, any
---@return table variables
---@return any complaints of its own
local function forward_lua(evaluated, state, parse)
  local forward = assert(evaluated.forward)
  return templates.run(parse, state.bufnr, function(env)
    local opt = env.flemma.opt
    opt.sandbox = shared_settings(state) or {}
    if forward.in_editor then
      local writes = {}
      env.flemma = stand_in_for(opt, state, writes)
      setfenv(assert(load(evaluated.found.text, "frontmatter", "t")), env)()
      if not vim.deep_equal(sandbox_writes(writes), sandbox_writes(forward.writes)) then
        error(DIFFERS, 0)
      end
      return
    end
    for _, write in ipairs(vim.deepcopy(forward.writes)) do
      apply(opt, write)
    end
    for name, value in pairs(vim.deepcopy(forward.variables or {})) do
      env[name] = value
    end
  end)
end

---@param evaluated flemma.sandbox.Evaluated
---@param state flemma.sandbox.State
---@param parse fun(text: string): table, any
---@return table variables
---@return any complaints of its own
local function forward_json(evaluated, state, parse)
  local text = evaluated.found.text --[[@as string]]
  local decoded, variables = pcall(vim.json.decode, text:find("%S") and text or "{}", { luanil = { object = true } })
  if not decoded then
    error(("%s (flemma.nvim takes no comma after the last item)"):format(variables), 0)
  end
  local settings = without_ours("", variables.flemma or vim.empty_dict())
  settings.sandbox, variables.flemma = shared_settings(state), nil
  return variables, select(2, parse(vim.json.encode({ flemma = settings })))
end

--- Opening or editing a chat evaluates it from an autocommand, and that is no time for a question.
---@param bufnr integer
local function ask_unless_passive(bufnr)
  if vim.fn.expand("<abuf>") ~= "" or #vim.api.nvim_list_uis() == 0 then
    return
  end
  vim.schedule(function()
    require("flemma.sandbox.settings.trust").admit(bufnr, function(err)
      if not err then
        notify("Trusted. Send the chat again")
      end
    end)
  end)
end

---@param language string
---@param code string the block as flemma.nvim has found it
---@param bufnr integer?
---@param parse fun(text: string): table, any its own parser
---@return table variables
---@return any complaints of its own
return function(language, code, bufnr, parse)
  if type(bufnr) ~= "number" then
    error("flemma-sandbox cannot tell which chat this frontmatter is from", 0)
  end
  if not require("flemma.sandbox.core.flemma_nvim").in_charge() then
    error('"flemma.sandbox" was required before flemma.nvim was loaded; load flemma.nvim first, and restart', 0)
  end
  local core, unbuilt = require("flemma.sandbox.core.native").load()
  if not core then
    error(unbuilt, 0)
  end
  if not frontmatter.get(bufnr).problem then
    frontmatter.forget(bufnr) -- variables such as the date are fresh for each request
  end
  local state, problem = states.get(bufnr)
  if not state then
    error(problem, 0)
  end
  local admitted, _, _, refusal = state.request:trust()
  local evaluated = frontmatter.get(bufnr)
  local found = evaluated.found or {}
  local done, variables, complaints
  if not admitted then
    ask_unless_passive(bufnr)
    variables = refusal
  elseif found.language ~= language or found.text ~= (code .. "\n"):gsub("\r\n", "\n"):sub(1, -2) then
    variables = "it is unclear where the frontmatter ends; close it with a line of just ```"
  else
    done, variables, complaints = pcall(language == "lua" and forward_lua or forward_json, evaluated, state, parse)
  end
  state:release()
  if not done then
    error(variables, 0)
  end
  ---@cast variables table
  return variables, complaints
end
