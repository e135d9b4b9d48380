/* Whose an env file is. One that a command wrote holds nothing that commands do not know, so it is not hidden until
 * somebody else changes it. Each note is a file in the state directory. */
#pragma once

#include "host/git_index.h"

/* Whether it is just as a command left it. */
bool env_is_commands(struct host *host, const struct node *file);
void env_note_command(struct host *host, const char *path, const struct stamp *stamp);
/* For any file that the user has written; it does nothing unless that is named like an env file. */
void env_note_save(struct host *host, const char *path);
/* When that was, in nanoseconds; 0 if a command has written it since. */
long long env_saved_at(struct host *host, const char *path);
/* That a file has been hidden is noted by its path, since a command can change which repository it belongs to. */
void env_note_hidden(struct host *host, const char *path, bool hidden);
bool env_was_hidden(struct host *host, const char *path);
/* What the index of its repository has for each, under its whole path. What is only intended to be added does not
 * count. */
struct index_entries env_tracked(struct host *host, const struct nodes *files);
/* Whether git has the file's very contents, which no command could have guessed. */
bool env_is_in_git(struct arena *arena, const struct index_entry *entry);
/* The lines of a file that no example beside it has; NULL if it cannot be read as text. */
const char *env_own_lines(struct arena *arena, const char *path);
