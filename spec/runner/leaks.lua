-- Neovim exits without closing its Lua state, and LeakSanitizer does not search LuaJIT's heap, so whatever a live
-- Lua object owns would look leaked. On exit, this shows it that heap: the anonymous mappings above its own allocator.

if not vim.env.LD_PRELOAD then
  return
end

local ffi = require("ffi")

local ALLOCATOR_END = 0x700000000000

ffi.cdef("void __lsan_register_root_region(uintptr_t start, size_t size);")

vim.env.SPEC_PRELOAD, vim.env.LD_PRELOAD = vim.env.LD_PRELOAD, nil -- not for every shell that a spec starts

vim.api.nvim_create_autocmd("VimLeave", {
  callback = function()
    collectgarbage()
    collectgarbage()
    for line in io.lines("/proc/self/maps") do
      local from, to = line:match("^(%x+)%-(%x+) rw%-p 0+ 00:00 0%s*$")
      from, to = from and tonumber("0x" .. from), to and tonumber("0x" .. to)
      if from and from >= ALLOCATOR_END then
        ffi.C.__lsan_register_root_region(from, to - from)
      end
    end
  end,
})
