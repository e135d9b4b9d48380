return { lock_dir = vim.fs.normalize("~/.claude/ide") }
