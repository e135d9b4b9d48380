/* Files that last as long as one chat buffer, such as its private /tmp. They are kept in our state directory,
 * which no sandbox can write, under the machine's name and the editor's process id. */
#pragma once

#include "host/host.h"

/* NULL when the host has no conversation. */
const char *conversation_path(struct host *host, const char *name);
/* Creates such a path as a directory, and clears away what editors that died have left. */
bool conversation_create(struct host *host, const char *path, struct failure *why);
/* Removes what a command has left in place of a mount point or its parents: bwrap before 0.12 would follow a link. */
void conversation_clear_way(struct arena *arena, const char *directory, const char *relative);
/* A link in /tmp to such a directory, whose own path is too long to hold a Unix socket; or else that path. */
const char *conversation_short_name(struct host *host, const char *path);
/* Removes a conversation's files; those of all this editor's, when the id names no buffer. */
bool conversation_end(struct host *host, struct failure *why);
/* The same as conversation_path, for any conversation. */
const char *conversation_file(struct host *host, const char *id, const char *name);
/* Our place in a folder of the state directory for what names a process id, which means something only on one machine
 * and in one process namespace. */
const char *machine_directory(struct host *host, const char *folder);
