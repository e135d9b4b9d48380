-- The file by which flemma.nvim is recognised.
return {}
