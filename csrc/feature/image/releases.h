/* Choosing, from what a service lists, the newest entry that is old enough. Entries of the wrong form are passed over.
 */
#pragma once

#include "feature/image/settings.h"

/* The list at a path of keys in a JSON object; or NULL. */
const struct value *reply_list(struct arena *arena, const char *text, const char *const *path);
/* Docker Hub's tags. Gives a lock's "base", or NULL. */
const struct value *newest_tag(struct arena *arena, const struct image_settings *order, const struct value *tags);
/* The longest part of a tag's pattern that has no *. */
const char *pattern_fragment(struct arena *arena, const char *pattern);
/* The tag that follows a pattern's newest match by custom: 24-slim for 24.*.*-slim. */
const char *pattern_floating(struct arena *arena, const char *pattern);
/* snapshot.debian.org's times of import. Gives one of them, or NULL. */
const char *newest_snapshot(struct arena *arena, const struct image_settings *order, const struct value *stamps);
/* The files of a Python index; `architecture` is as dpkg names it. Gives a lock's "uv", or NULL. */
const struct value *newest_uv(struct arena *arena, const struct image_settings *order, const struct value *files,
                              const char *architecture);
