/* Bringing the user's harmless files into a sandbox that has no sight of home, or of the disk that they are on. */
#pragma once

#include "plan/plan.h"

/* Shows a file or a directory read-only, with the links that lead there, if it would be out of sight. It changes
 * nothing that is in sight, and whatever hides the path, or a part of it, still does. Call it between add_layout and
 * resolve_regions; plan_judge then tells what came of it. The reason is a noun phrase: "git's ignore file".
 *
 * Returns where the path leads. Returns NULL, and shows nothing, if that is missing, special or too broad, if a command
 * could have made a link on the way, or if the root is an image. The path must not come from text that a command can
 * write: ask could_be_written of the file that names it. */
const struct node *plan_reveal(struct plan *plan, const char *path, const char *reason);
/* Its two halves, without its checks. */
void plan_reveal_node(struct plan *plan, const struct node *node, const char *reason);
void plan_reveal_links(struct plan *plan, const struct walk *walk, const char *reason);
/* Whether a command, of this sandbox or by way of /tmp, could have made or changed it. */
bool could_be_written(const struct plan *plan, const struct node *node);
/* The first link on the way of which that is true, or NULL. */
const struct node *written_link_in(const struct plan *plan, const struct walk *walk);
/* Whether it holds the files of many programs, as home, ~/.local and ~/.config do, or lies above such a place. */
bool is_too_broad_to_reveal(const struct plan *plan, const struct node *node);
/* Whether the grants so far, and what has been revealed, leave it out of sight. Hiding is not considered. */
bool is_out_of_sight(const struct plan *plan, const struct node *node);
/* Whether it is in sight, and not by any grant. */
bool is_only_revealed(const struct plan *plan, const struct node *node);
/* The absolute paths in a variable, between colons, as env.set and modules leave it for the command. Not the
 * directories of Windows on WSL's PATH, which are slow to read and whose programs cannot run inside. */
struct strings command_paths(struct plan *plan, const char *variable);
