/* What reaches a build of the image: locks, the package managers' answers, the services' lists, and the base's name.
 * The first byte chooses a sound sample, and the rest of the input replaces a part of it. */
#include "fuzz.h"

#include "config/json_read.h"
#include "feature/image/lock.h"
#include "feature/image/releases.h"
#include "feature/image/syntax.h"

#define SUM "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define CUTOFF "2026-01-31T00:00:00Z"
#define FILES "https://files.invalid"
#define WHEEL "uv-0.9.1-py3-none-manylinux_2_17_x86_64.whl"
#define PACKAGE "'node_modules/a':{'version':'1.0.0','integrity':'sha512-AA==','bin':{'a':'bin/a'},'os':['linux']}"

/* The samples are written with the quote that C needs no backslash for. */
static const char *requoted(struct arena *arena, const char *text) {
  struct strings pieces = text_split(arena, text, '\'');
  return strings_join(arena, &pieces, "\"");
}

static const struct value *parsed(struct arena *arena, const char *text) {
  const struct value *value = NULL;
  return json_read(arena, requoted(arena, text), &value, NULL, &(struct failure){0}) ? value : NULL;
}

static void require_harmless(const char *word) {
  require(word && *word != '-' && !strpbrk(word, " \t\r\n\"'`$;&|<>()\\"));
}

static struct image_settings sample_order(struct arena *arena) {
  return (struct image_settings){.base.tag = "24.*.*-slim",
                                 .cutoff = CUTOFF,
                                 .pypi = FILES "/simple",
                                 .pypi_files = FILES,
                                 .asked = value_map(arena)};
}

/* A lock that passes is written and read again unchanged, and names packages in plain words. */
static bool check_lock(struct arena *arena, const char *text) {
  const struct value *lock = parsed(arena, text);
  struct image_settings order = sample_order(arena);
  struct failure why;
  if (!lock || !lock_check(arena, lock, &why)) {
    return false;
  }
  const struct value *again = parsed(arena, lock_text(arena, lock));
  require(again && lock_check(arena, again, &why) && text_equal(lock_text(arena, lock), lock_text(arena, again)));
  list_each(package, value_get_items(lock, "debian")) {
    require_harmless(package->key);
    require_harmless(package->value->string);
  }
  order.uv = true;
  strings_add(arena, &order.npm, "a");
  strings_add(arena, &order.python, "b");
  bool fits = lock_fits(arena, lock, &order, &why);
  require(!fits || text_after(value_get_string(value_get(lock, "uv"), "url"), FILES "/"));
  return fits;
}

static bool check_npm(struct arena *arena, const char *text) {
  const struct value *answer = parsed(arena, text);
  const struct value *packages = answer ? lock_npm(arena, answer, &(struct failure){0}) : NULL;
  if (packages) {
    list_each(package, packages) {
      require(!value_get(package->value, "resolved") && !value_get(package->value, "link"));
    }
  }
  return packages;
}

static bool check_python(struct arena *arena, const char *text) {
  const struct value *packages = lock_python(arena, text, &(struct failure){0});
  if (packages) {
    list_each(package, packages) {
      require_harmless(package->key);
      require_harmless(value_get_string(package->value, "version"));
    }
  }
  return packages;
}

static bool check_tags(struct arena *arena, const char *text) {
  const struct value *tags = parsed(arena, text);
  struct image_settings order = sample_order(arena);
  const struct value *base = tags ? newest_tag(arena, &order, tags) : NULL;
  require(!base || (text_after(value_get_string(base, "tag"), "24.") &&
                    has_shape(value_get_string(base, "digest"), SHAPE_DIGEST)));
  return base;
}

static bool check_snapshots(struct arena *arena, const char *text) {
  const struct value *stamps = reply_list(arena, requoted(arena, text), WORDS("result", "debian"));
  struct image_settings order = sample_order(arena);
  const char *stamp = stamps ? newest_snapshot(arena, &order, stamps) : NULL;
  require(!stamp || strcmp(stamp, "20260131T000000Z") <= 0);
  return stamp;
}

static bool check_wheels(struct arena *arena, const char *text) {
  const struct value *files = reply_list(arena, requoted(arena, text), WORDS("files"));
  struct image_settings order = sample_order(arena);
  const struct value *uv = files ? newest_uv(arena, &order, files, "amd64") : NULL;
  if (uv) {
    require_harmless(value_get_string(uv, "url"));
    require(!strstr(value_get_string(uv, "url"), "/../"));
  }
  return uv;
}

static bool check_base(struct arena *arena, const char *text) {
  struct layer *layer = layer_new(arena, "fuzz", false);
  const struct layer *layers[] = {layer};
  struct image_settings order;
  struct failure why;
  if (!layer_assign(arena, layer, schema[KEY_IMAGE_BASE].name, value_string(arena, text), NULL, &why) ||
      !image_settings_read(arena, policy_merge(arena, &(struct layers){layers, 1, 1}), &order, &why)) {
    return false;
  }
  require_harmless(order.base.repository);
  require(!strchr(pattern_floating(arena, order.base.tag), '*') &&
          strstr(order.base.tag, pattern_fragment(arena, order.base.tag)));
  return true;
}

static const struct reader {
  bool (*accepts)(struct arena *arena, const char *text);
  const char *sample;
} readers[] = {
    {check_lock, "{'format':1,'asked':{'base':'node','packages':['git'],'npm':['a'],'python':['b'],'uv':true},"
                 "'cutoff':'" CUTOFF "','floating':[],'architecture':'amd64','base':{'digest':'sha256:" SUM "'},"
                 "'snapshots':{'debian':'20260130T000000Z','debian-security':'20260130T000000Z'},"
                 "'debian':{'git':'1:2.39-1'},'npm':{" PACKAGE "},'python':{'b':{'version':'1','sha256':['" SUM "']}},"
                 "'uv':{'version':'0.9.1','url':'" FILES "/a/" WHEEL "','sha256':'" SUM "'}}"},
    {check_npm, "{'packages':{'':{}," PACKAGE "}}"},
    {check_python, "a==1.0 \\\n    --hash=sha256:" SUM "\nb==2 --hash=sha256:" SUM "\n"},
    {check_tags, "[{'name':'24.9.0-slim','digest':'sha256:" SUM "','last_updated':'" CUTOFF "'},"
                 "{'name':'24.10.0-slim','digest':'sha256:" SUM "','last_updated':'" CUTOFF "'}]"},
    {check_snapshots, "{'result':{'debian':['20260130T120000Z','20260201T000000Z']}}"},
    {check_wheels, "{'files':[{'filename':'" WHEEL "','url':'../../a/" WHEEL "#x','hashes':{'sha256':'" SUM "'},"
                   "'upload-time':'" CUTOFF "','yanked':false}]}"},
    {check_base, "docker.io/library/node:24.*.*-slim"},
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  enum { READER, START_HIGH, START_LOW, REMOVED, HEADER };
  if (size < HEADER) {
    return -1;
  }
  struct arena arena = fuzz_arena(size);
  const struct reader *reader = &readers[bytes[READER] % COUNT_OF(readers)];
  size_t length = strlen(reader->sample), start = (bytes[START_HIGH] * 256U + bytes[START_LOW]) % (length + 1);
  size_t end = start + bytes[REMOVED] < length ? start + bytes[REMOVED] : length;
  const char *text = text_format(&arena, "%.*s%s%s", (int)start, reader->sample,
                                 text_slice(&arena, (const char *)bytes + HEADER, size - HEADER), reader->sample + end);
  require(reader->accepts(&arena, text) || !text_equal(text, reader->sample));
  arena_release(&arena);
  return 0;
}
