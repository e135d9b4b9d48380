#include "feature/image/releases.h"

#include "config/json_read.h"
#include "feature/image/syntax.h"

#define DIGITS "0123456789"

const struct value *reply_list(struct arena *arena, const char *text, const char *const *path) {
  const struct value *found = NULL;
  (void)json_read(arena, text, &found, NULL, &(struct failure){0}); /* what is not JSON has no such list */
  for (; *path; path++) {
    found = value_get(found, *path);
  }
  return found && found->type == VALUE_LIST ? found : NULL;
}

/* Runs of digits compare as numbers, so 0.10 follows 0.9. */
static bool is_later(const char *version, const char *than) {
  while (*version && *than) {
    size_t ours = strspn(version, DIGITS), theirs = strspn(than, DIGITS), step = ours ? ours : 1;
    int order = strncmp(version, than, step);
    if (ours != theirs || order != 0) {
      return ours != theirs ? ours > theirs : order > 0;
    }
    version += step;
    than += step;
  }
  return *version;
}

static bool is_old_enough(const struct image_settings *order, const char *time) {
  return !order->cutoff || (has_shape(time, SHAPE_TIME) && order_admits(order, time));
}

static bool matches(const char *pattern, const char *tag) {
  for (; *pattern; pattern++) {
    size_t step = *pattern == '*' ? strspn(tag, DIGITS) : *pattern == *tag;
    if (step == 0) {
      return false;
    }
    tag += step;
  }
  return !*tag;
}

const struct value *newest_tag(struct arena *arena, const struct image_settings *order, const struct value *tags) {
  const char *best = NULL;
  struct value *base = value_map(arena);
  list_each(tag, tags) {
    const char *name = value_get_string(tag->value, "name"), *digest = value_get_string(tag->value, "digest");
    const char *pushed = value_get_string(tag->value, "tag_last_pushed");
    if (has_shape(name, SHAPE_TAG) && has_shape(digest, SHAPE_DIGEST) && matches(order->base.tag, name) &&
        is_old_enough(order, value_get_string(tag->value, "last_updated")) &&
        (!pushed || is_old_enough(order, pushed)) && (!best || is_later(name, best))) {
      value_set_string(arena, base, "tag", best = name);
      value_set_string(arena, base, "digest", digest);
    }
  }
  return best ? base : NULL;
}

const char *pattern_fragment(struct arena *arena, const char *pattern) {
  struct strings pieces = text_split(arena, pattern, '*');
  const char *longest = "";
  list_each(piece, &pieces) {
    longest = strlen(*piece) > strlen(longest) ? *piece : longest;
  }
  return longest;
}

const char *pattern_floating(struct arena *arena, const char *pattern) {
  struct buffer tag = {.arena = arena};
  for (const char *at = pattern; *at; at++) {
    bool separator = strchr(".-", *at) && (at[1] == '*' || tag.length == 0);
    buffer_append(&tag, at, *at != '*' && !separator);
  }
  return tag.length > 0 ? buffer_text(&tag) : "latest";
}

const char *newest_snapshot(struct arena *arena, const struct image_settings *order, const struct value *stamps) {
  const char *cutoff = order->cutoff, *best = NULL;
  const char *limit = text_format(arena, "%.4s%.2s%.2sT000000Z", cutoff, cutoff + 5, cutoff + 8);
  list_each(item, stamps) {
    const char *stamp = item->value->type == VALUE_STRING ? item->value->string : NULL;
    if (stamp && has_shape(stamp, SHAPE_STAMP) && strcmp(stamp, limit) <= 0 && (!best || strcmp(stamp, best) > 0)) {
      best = stamp;
    }
  }
  return best;
}

static const char *wheel_machine(const char *architecture) {
  static const char *const machines[][2] = {
      {"amd64", "x86_64"}, {"arm64", "aarch64"}, {"armhf", "armv7l"}, {"i386", "i686"}, {"ppc64el", "ppc64le"}};
  for (size_t i = 0; i < COUNT_OF(machines); i++) {
    if (text_equal(machines[i][0], architecture)) {
      return machines[i][1];
    }
  }
  return architecture;
}

/* The index may give an address relative to the page. */
static const char *file_address(struct arena *arena, const char *page, const char *url) {
  url = text_slice(arena, url, strcspn(url, "#"));
  if (strstr(url, "://")) {
    return url;
  }
  size_t origin = strlen("https://") + strcspn(page + strlen("https://"), "/"), kept = strlen(page);
  for (; text_after(url, "../"); url += strlen("../")) {
    while (kept > origin && page[--kept] != '/') {
    }
  }
  return *url == '/' ? text_format(arena, "%.*s%s", (int)origin, page, url)
                     : text_format(arena, "%.*s/%s", (int)kept, page, url);
}

/* The version of a final release's wheel for this machine with glibc; or NULL. */
static const char *wheel_version(struct arena *arena, const char *name, const char *machine) {
  const char *rest = name ? text_after(name, "uv-") : NULL;
  size_t length = rest ? strspn(rest, DIGITS ".") : 0;
  const char *platform = length > 0 ? text_after(rest + length, "-py3-none-manylinux") : NULL;
  return platform && strstr(platform, machine) ? text_slice(arena, rest, length) : NULL;
}

const struct value *newest_uv(struct arena *arena, const struct image_settings *order, const struct value *files,
                              const char *architecture) {
  const char *machine = text_format(arena, "_%s.", wheel_machine(architecture)), *best = NULL;
  const char *page = text_format(arena, "%s/uv", order->pypi);
  struct value *uv = value_map(arena);
  list_each(file, files) {
    const struct value *yanked = value_get(file->value, "yanked"); /* true, or the reason */
    const char *version = wheel_version(arena, value_get_string(file->value, "filename"), machine);
    const char *url = value_get_string(file->value, "url");
    const char *sha256 = value_get_string(value_get(file->value, "hashes"), "sha256");
    if (!version || !url || (yanked && (yanked->type != VALUE_BOOLEAN || yanked->boolean))) {
      continue;
    }
    url = file_address(arena, page, url);
    if (has_shape(version, SHAPE_VERSION) && has_shape(sha256, SHAPE_SHA256) && has_shape(url, SHAPE_WHEEL) &&
        is_old_enough(order, value_get_string(file->value, "upload-time")) && (!best || is_later(version, best))) {
      value_set_string(arena, uv, "version", best = version);
      value_set_string(arena, uv, "url", url);
      value_set_string(arena, uv, "sha256", sha256);
    }
  }
  return best ? uv : NULL;
}
