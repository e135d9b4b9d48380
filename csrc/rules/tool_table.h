/* What tools need besides the directories on PATH. Each list ends with NULL. */
#pragma once

/* Entries like those of ro_paths: where managers keep toolchains and the choice among them. None holds a login. */
extern const char *const toolchain_places[];
/* The same, but only what is in each is shown, since its tool has to write beside that in a throwaway home. */
extern const char *const toolchain_shelves[];
/* Files that choose a version or a style for all that lies beneath their directory. */
extern const char *const inherited_files[];
/* Each names directories of code, or harmless files, with colons between them. */
extern const char *const tool_variables[];
/* Entries: where a tool leaves a trace each time that it runs, and complains if it cannot. */
extern const char *const trace_directories[];
/* Entries: the settings of shells' plugins and everyday tools. */
extern const char *const dotfile_places[];
