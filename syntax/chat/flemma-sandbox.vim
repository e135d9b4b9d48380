" Colours for a chat when flemma.nvim is absent. The structure is that of lua/flemma/sandbox/chat/parser.lua.
" This is not syntax/chat.vim, so that it can never be found in place of another plugin's.
if exists('b:current_syntax') || luaeval('require("flemma.sandbox.core.flemma_nvim").is_installed()')
  finish
endif

syntax include @flemmaChatLua syntax/lua.vim
syntax case match
syntax spell toplevel
" A line that passes 'synmaxcol' makes Neovim forget the fence that it is in, and a call's input is one line.
setlocal synmaxcol=0

" Markdown. Each item ends on its own line, so that a stray mark cannot colour the rest of the chat.
syntax match flemmaChatHeading /^#\{1,6} .*/ contained contains=@Spell
syntax match flemmaChatQuote /^>.*/ contained contains=@Spell
syntax match flemmaChatListMarker /^\s*\%([-*+]\|\d\+[.)]\) / contained
syntax match flemmaChatItalic /\*\@1<!\*[^* ][^*]*\*\|\<_[^_ ][^_]*_\>/ contained contains=@Spell
syntax match flemmaChatBold /\*\*[^* ][^*]*\*\*/ contained contains=@Spell
syntax match flemmaChatLink /\[[^][]\+\]([^() ]\+)/ contained
syntax match flemmaChatCode /`[^`]\+`/ contained
syntax match flemmaChatComment /^<!--.*-->/ contained
syntax cluster flemmaChatMarkdown contains=flemmaChatHeading,flemmaChatQuote,flemmaChatListMarker,flemmaChatItalic,
      \flemmaChatBold,flemmaChatLink,flemmaChatCode,flemmaChatComment,@Spell

" Fences. Of two items that start at one place, the later definition wins.
let s:close = ' end=/^\z1`*[ \t\r]*$/ keepend'
execute 'syntax region flemmaChatBlock matchgroup=flemmaChatFence start=/^\z(```\+\)[^`]*$/' s:close 'contains=@NoSpell'
execute 'syntax region flemmaChatJson matchgroup=flemmaChatFence start=/^\z(```\+\)json[ \t\r]*$/' s:close
      \ 'contains=@flemmaChatJsonItems'
execute 'syntax region flemmaChatLuaBlock matchgroup=flemmaChatFence start=/^\z(```\+\)lua[ \t\r]*$/' s:close
      \ 'contains=@flemmaChatLua'
execute 'syntax region flemmaChatJson matchgroup=flemmaChatFrontmatter start=/\%^\z(```\+\)json[ \t\r]*$/' s:close
      \ 'contains=@flemmaChatJsonItems'
execute 'syntax region flemmaChatLuaBlock matchgroup=flemmaChatFrontmatter start=/\%^\z(```\+\)lua[ \t\r]*$/' s:close
      \ 'contains=@flemmaChatLua'
syntax cluster flemmaChatFences contains=flemmaChatBlock,flemmaChatJson,flemmaChatLuaBlock

syntax region flemmaChatString start=/"/ skip=/\\./ end=/"\|$/ contained
syntax match flemmaChatKey /"[^"\\]*"\ze\s*:/ contained
syntax match flemmaChatConstant /\<\%(true\|false\|null\)\>\|-\=\<\d[0-9.eE+-]*/ contained
syntax cluster flemmaChatJsonItems contains=flemmaChatString,flemmaChatKey,flemmaChatConstant,@NoSpell

" Tools.
syntax match flemmaChatToolUse /^\*\*Tool Use:\*\*\s*`[^`]\+`\s*(`[^`]\+`)/ contained
      \ contains=flemmaChatToolName,flemmaChatToolId
syntax match flemmaChatToolResult /^\*\*Tool Result:\*\*\s*`[^`]\+`/ contained contains=flemmaChatToolId
      \ nextgroup=flemmaChatStatus skipwhite
syntax match flemmaChatToolId /`[^`]\+`/ contained
syntax match flemmaChatToolName /`[^`]\+`\ze\s*(`/ contained
syntax match flemmaChatStatus /(.*)\ze[ \t\r]*$/ contained
      \ contains=flemmaChatPending,flemmaChatApproved,flemmaChatError
syntax keyword flemmaChatPending pending contained
syntax keyword flemmaChatApproved approved contained
syntax keyword flemmaChatError error denied deny rejected reject aborted contained

" Messages. A call counts only from the assistant and outside its thinking, and a result only from you.
let s:marker = '@\%([A-Za-z0-9]\+:[ \t\r]*$\|\%(System\|You\|Assistant\):\s\)'
let s:next = 'end=/^\ze' . s:marker . '/'
let s:body = 'contains=@flemmaChatMarkdown,@flemmaChatFences'
execute 'syntax region flemmaChatThinking start=/^<thinking[ \t>]/ end=/^<\/thinking>[ \t\r]*$/' s:next
      \ 'contained contains=@flemmaChatFences'
syntax match flemmaChatThinking /^<thinking[ \t>].*\%(\/\|<\/thinking\)>[ \t\r]*$/ contained
execute 'syntax region flemmaChatMessage matchgroup=flemmaChatSystem start=/^' . s:marker . '/' s:next s:body
execute 'syntax region flemmaChatFromYou matchgroup=flemmaChatYou start=/^@You:\_[ \t\r]\@=/' s:next
      \ s:body . ',flemmaChatToolResult'
execute 'syntax region flemmaChatFromAssistant matchgroup=flemmaChatAssistant start=/^@Assistant:\_[ \t\r]\@=/' s:next
      \ s:body . ',flemmaChatToolUse,flemmaChatThinking'

" Only the top of the file tells for sure what is in a fence. In a long chat, a marker some way above has to do.
syntax sync clear
if line('$') <= 5000
  syntax sync fromstart
else
  syntax sync minlines=500
  syntax sync match flemmaChatSync grouphere flemmaChatFromYou /^@You:$/
  syntax sync match flemmaChatSync grouphere flemmaChatFromAssistant /^@Assistant:$/
endif

highlight default link flemmaChatSystem Special
highlight default link flemmaChatYou Identifier
highlight default link flemmaChatAssistant Statement
highlight default link flemmaChatFrontmatter Special
highlight default link flemmaChatThinking Comment
highlight default link flemmaChatToolUse Function
highlight default link flemmaChatToolResult Function
highlight default link flemmaChatToolName Statement
highlight default link flemmaChatToolId Comment
highlight default link flemmaChatStatus Comment
highlight default link flemmaChatPending DiagnosticWarn
highlight default link flemmaChatApproved DiagnosticOk
highlight default link flemmaChatError DiagnosticError
highlight default link flemmaChatFence Comment
highlight default link flemmaChatBlock String
highlight default link flemmaChatKey Identifier
highlight default link flemmaChatString String
highlight default link flemmaChatConstant Constant
highlight default link flemmaChatHeading Title
highlight default link flemmaChatQuote Comment
highlight default link flemmaChatListMarker Special
highlight default link flemmaChatItalic @markup.italic
highlight default link flemmaChatBold @markup.strong
highlight default link flemmaChatLink Underlined
highlight default link flemmaChatCode String
highlight default link flemmaChatComment Comment

let b:current_syntax = 'chat'
