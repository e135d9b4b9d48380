/* Adding a mount to a sandbox that is running, from outside, with the rights of its namespace's owner. */
#pragma once

#include <stdbool.h>

/* Flags of open_tree and move_mount, from linux/mount.h, which clashes with some C libraries' own headers. */
enum { CLONE_TREE = 1, FROM_DESCRIPTOR = 0x4, TO_DESCRIPTOR = 0x40 };

/* Mounts a file of ours, read-only and with no devices, over a regular file in that mount namespace. It needs Linux
 * 5.12. Both paths are absolute, and the target has no link in it. */
bool mount_file_over(int namespace, const char *source, const char *target);
