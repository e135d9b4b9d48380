/* The arguments of `podman run` that every container of ours has, and the mounts that a Plan calls for. */
#pragma once

#include "backend/setup.h"

/* The first container of an image may have to copy all of it, to give it the user's ids. */
enum { CONTAINER_START_MS = 300000 };

/* A container that runs enter, with no privilege and a read-only root. More options follow, and then the image. */
bool container_begin(const struct plan *plan, const char *program, bool networked, struct strings *argv,
                     struct failure *why);
/* Runs one that does a chore of ours, and waits for it. */
bool container_run(const struct plan *plan, const struct strings *argv, struct failure *why);
/* `options` has the type first. The source may be NULL. Fails for a path that would not reach podman as it is. */
bool container_mount(const struct plan *plan, struct strings *argv, const char *options, const char *source,
                     const char *target, struct failure *why);
bool container_mount_plan(const struct setup *setup, struct strings *argv, struct failure *why);
/* podman would follow a link that an earlier command left in a volume, where a mount is to go. This removes those. */
bool container_clear_volumes(const struct plan *plan, const char *program, const char *image, struct failure *why);
/* The options that make enter check that no link has led a mount astray. */
void container_confirm_mounts(const struct plan *plan, struct strings *options);
/* Whether podman has to act on it. */
bool container_shows(const struct region *region);
/* Whether it is hidden with nothing shown beneath it, so that every access can be refused. */
bool container_can_close(const struct plan *plan, const struct region *region);

/* Makes the closed file and the closed directory that are mounted over what is hidden. */
bool container_make_masks(const struct plan *plan, struct failure *why);

extern const struct backend podman_backend;
