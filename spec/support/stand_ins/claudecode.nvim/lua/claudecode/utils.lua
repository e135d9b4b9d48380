return {
  parse_command = function(text)
    return vim.fn.systemlist({ "xargs", "printf", "%s\\n" }, text)
  end,
}
