/* Whose an env file is. One that a command wrote holds nothing that commands do not know, so it is not hidden until
 * somebody else changes it. Each note is a file in the state directory. */
#pragma once

#include "host/walk.h"

/* Whether it is just as a command left it. */
bool env_is_commands(struct host *host, const struct node *file);
void env_note_command(struct host *host, const char *path, const struct stamp *stamp);
/* For any file that the user has written; it does nothing unless that is named like an env file. */
void env_note_save(struct host *host, const char *path);
/* When that was, in nanoseconds; 0 if a command has written it since. */
long long env_saved_at(struct host *host, const char *path);
/* Those that the index of their repository has. What is only intended to be added does not count. */
struct nodes env_tracked(struct host *host, const struct nodes *files);
/* The lines of a file that no example beside it has; NULL if it cannot be read as text. */
const char *env_own_lines(struct arena *arena, const char *path);
