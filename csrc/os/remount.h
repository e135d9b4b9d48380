/* Adding mounts to a sandbox that is running, from outside, with the rights of its namespace's owner. */
#pragma once

#include "base/arena.h"
#include "base/failure.h"

#include <sys/types.h>

/* Flags of open_tree and move_mount, from linux/mount.h, which clashes with some C libraries' own headers. */
enum { CLONE_TREE = 1, FROM_DESCRIPTOR = 0x4, TO_DESCRIPTOR = 0x40 };

/* None allows set-user-id programs, and only MOUNT_DEVICE allows devices. */
enum mount_kind {
  MOUNT_READ,    /* `source`, a file or a tree of the host's, with every mount beneath it read-only too */
  MOUNT_WRITE,   /* the same, as writable as it is on the host */
  MOUNT_DEVICE,  /* likewise */
  MOUNT_MASK,    /* a file that cannot be opened or a directory that cannot be entered, as the target is */
  MOUNT_EMPTY,   /* a read-only directory */
  MOUNT_PRIVATE, /* a tmpfs */
  MOUNT_LINK,    /* a symbolic link to `source`, over a file; where there is none, made in `within` */
  MOUNT_PIN,     /* nothing that shows: the sandbox can no longer rename or remove that directory of the host's */
  MOUNT_KEEP,    /* among `inner` orders: the mounts that the sandbox has there now, and any that either gets later */
  MOUNT_TREE,    /* `tree`, a mount that is attached nowhere yet */
  MOUNT_LIFT,    /* takes away the mount that is there, and any read-only ones that it covers */
  MOUNT_SEAL,    /* makes the mount that is there read-only, but none beneath it */
};

/* Paths are absolute. A link anywhere in the target or in a source that is mounted fails the order. */
struct mount_order {
  enum mount_kind kind;
  const char *target;
  const char *source; /* NULL for the target's own path */
  dev_t device;       /* with `inode`, unless that is 0: what the source has to be */
  ino_t inode;
  const char *within; /* a directory of the sandbox's own, even a read-only one, where a missing target may be made */
  size_t inner;       /* so many of the next orders lie beneath this one, and are in place before it appears */
  double size;        /* of a tmpfs, in bytes; 0 for no limit */
  int tree;
  bool of_file;  /* a mask whose target has to be made */
  bool in_place; /* the source has to be the very file that the target shows, so that nothing new comes in sight */
};

struct mount_orders {
  struct mount_order *items;
  size_t count, capacity;
};

/* Where pins are buried. A mount table lists each as this, followed by its path. Every /proc has the directory, which
 * is always empty, and a mount there does not keep a command from mounting a /proc of its own. */
#define PIN_PLACE "/proc/fs/nfsd"

/* Whether the kernel has the calls, as it does from Linux 5.12. It costs one system call. */
bool remount_is_possible(void);
/* Whether that namespace can be worked on. It costs a child. */
bool remount_can_enter(int namespace);
/* Whether the descriptor is the top of a mount. */
bool is_mount_root(int fd);
/* With O_PATH, beneath that root and through no link. The last name may be one. */
int open_beneath(int root, const char *path);
/* Carries the orders out in one child: the pins, which come in path order, and then the others in turn. It stops at
 * the first that fails, and leaves the cause in errno: ESTALE for a source that is not the one expected. Then `failed`,
 * unless it is NULL, gets that order's index, or the count if the namespace could not be worked on at all. */
bool remount(int namespace, const struct mount_orders *orders, size_t *failed, struct failure *why);
/* The same for one order. */
static inline bool remount_one(int namespace, struct mount_order order, struct failure *why) {
  return remount(namespace, &(struct mount_orders){&order, 1}, NULL, why);
}

/* The same with no child, which takes a tenth of the time. It is for a process with one thread and no other job, since
 * that stays in the sandbox's user namespace, among a copy of the host's mounts. Failures leave their cause in errno.
 */
struct remounter; /* on Linux only */
struct remounter *remounter_open(struct arena *arena, int namespace);
/* The sandbox's root directory. */
int remounter_root(const struct remounter *remounter);
/* Takes no pins. */
bool remounter_apply(struct remounter *remounter, const struct mount_orders *orders);
/* The sandbox can then no longer replace that link. */
bool remounter_hold_link(struct remounter *remounter, const char *path);
/* As MOUNT_PIN, but nothing of it stays once the host has removed the directory. */
bool remounter_pin(struct remounter *remounter, const char *path);
/* Lets go of the sandbox's mounts. The namespace's descriptor is the caller's. */
void remounter_close(struct remounter *remounter);
