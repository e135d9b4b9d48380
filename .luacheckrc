std = "luajit"
globals = { "vim" }
max_line_length = 120
self = false

files["spec/**/*.lua"] = { std = "+busted" }
