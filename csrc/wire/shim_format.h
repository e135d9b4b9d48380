/* A directory of shims, as a launch writes it and enter reads it.
 *
 *   flemma-sandbox-shim   a link to enter
 *   rules                 NUL-terminated words: the version, then pairs of a tag and a value
 *   bin/NAME              a script, first on PATH
 *   cover/N               a script, mounted over an installed program
 *   real/N/bin/NAME       where a covered binary is mounted instead
 *
 * The first line of each script names the link and a number N, which counts the pairs that are shims. */
#pragma once

#define SHIM_PROGRAM "flemma-sandbox-shim"
#define SHIM_RULES "rules"
#define SHIM_VERSION "1"

/* What `enter --inventory` leaves: three NUL-terminated words for each program of an image. They are the name that it
 * was found under, the file that this leads to, and the name of a copy beside the list, if one is needed. */
#define INVENTORY_LIST "programs"

#define TAG_DENY "deny"
#define TAG_EXTRA "extra"
#define TAG_COOLDOWN "cooldown"
#define TAG_HOME "home"
/* git is spared while a file exists whose name is $SSH_AUTH_SOCK with this value after it. */
#define TAG_SSH_MARK "ssh-mark"
#define SSH_GRANTED_MARK ".granted"
/* See struct git_view. */
#define TAG_GIT_TOP "git-top"
#define TAG_GIT_HIDDEN "git-hidden"
#define TAG_GIT_CLOSED "git-closed"
#define TAG_GIT_OPEN "git-open"
/* Shims, by how the real program is reached. */
#define TAG_STAND_IN "stand-in" /* NAME: never; enter takes its place, under this name */
#define TAG_SEARCH "search"     /* NAME: further along PATH */
#define TAG_BINARY "binary"     /* NAME: in real/N/bin */
#define TAG_SCRIPT "script"     /* NAME/LINE: the cover is the script itself, but for this first line */
