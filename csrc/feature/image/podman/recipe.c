#include "feature/image/podman/recipe.h"

#include "base/digest.h"
#include "base/json.h"
#include "feature/image/podman/client.h"
#include "os/descriptor.h"
#include "os/file.h"
#include "os/platform.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { LARGEST_LOCK = 8 << 20, DATE_LENGTH = sizeof "2026-01-31" - 1 };

static bool read_lock(struct host *host, const char *entry, struct recipe *recipe, struct failure *why) {
  struct buffer contents = {.arena = host->arena};
  recipe->lock_path = plan_expand(host, entry, why);
  if (!recipe->lock_path) {
    return fail(why, "%s: %.1500s", schema[KEY_IMAGE_LOCK].name, why->message);
  }
  if (!file_read(recipe->lock_path, LARGEST_LOCK, &contents)) {
    fail_errno(why, "cannot read the lock file %s", recipe->lock_path);
    return fail(why, "%.1500s; `flemma-sandbox image lock` writes it", why->message);
  }
  recipe->lock = buffer_text(&contents);
  return strlen(recipe->lock) == contents.length ||
         fail(why, "the lock file %s is not text; `flemma-sandbox image lock` writes it anew", recipe->lock_path);
}

bool recipe_read(struct host *host, const struct policy *policy, struct recipe *recipe, struct failure *why) {
  struct arena *arena = host->arena;
  const char *entry = policy_string(policy, KEY_IMAGE_LOCK);
  *recipe = (struct recipe){0};
  if (!text_equal(entry, "none") && !read_lock(host, entry, recipe, why)) {
    return false;
  }
  struct value *inputs = value_from_strings(arena, WORDS(recipe_files_digest, recipe->lock));
  value_append(arena, inputs, policy_value(policy, KEY_COOLDOWN_DAYS));
  for (enum key_id key = 0; key < KEY_COUNT; key++) {
    if (text_after(schema[key].name, "sandbox.image.") && key != KEY_IMAGE_LOCK) { /* not where the lock lies */
      value_append(arena, inputs, policy_value(policy, key));
    }
  }
  recipe->tag = text_format(arena, IMAGE_REPOSITORY ":%s", digest(arena, json_write_exact(arena, inputs), 24));
  return true;
}

const char *recipe_tag(const struct plan *plan, struct failure *why) {
  struct recipe recipe;
  return recipe_read(plan->host, plan->policy, &recipe, why) ? recipe.tag : NULL;
}

/* By offsets, since macOS has no elf.h. */
bool recipe_is_static(const char *path) {
  enum { TABLE_AT = 32, ENTRY_SIZE_AT = 54, ENTRIES_AT = 56, INTERPRETER = 3 };
  cleanup_fd int fd = file_open_regular(path, O_RDONLY);
  char header[64];
  uint64_t table = 0;
  uint16_t entry_size = 0, entries = 0;
  if (fd < 0 || pread(fd, header, sizeof header, 0) != sizeof header || strncmp(header, "\177ELF\2", 5) != 0) {
    return false;
  }
  memcpy(&table, header + TABLE_AT, sizeof table);
  memcpy(&entry_size, header + ENTRY_SIZE_AT, sizeof entry_size);
  memcpy(&entries, header + ENTRIES_AT, sizeof entries);
  for (uint64_t i = 0; i < entries; i++) {
    uint32_t type = 0;
    if (pread(fd, &type, sizeof type, (off_t)(table + i * entry_size)) != sizeof type || type == INTERPRETER) {
      return false;
    }
  }
  return entries > 0;
}

const char *recipe_enter(const struct plan *plan) {
  struct host *host = plan->host;
  if (platform_is_linux() && recipe_is_static(host->enter)) {
    return walk_path(host, host->enter).node->path;
  }
  return host_own(host, BASE_STATE, text_format(plan->arena, "image/enter-%.24s", enter_files_digest));
}

/* Of a label that starts with a date; -1 for any other. */
static long days_since(const char *label) {
  if (strlen(label) < DATE_LENGTH) {
    return -1;
  }
  struct tm date = {.tm_year = (int)strtol(label, NULL, 10) - 1900,
                    .tm_mon = (int)strtol(label + 5, NULL, 10) - 1,
                    .tm_mday = (int)strtol(label + 8, NULL, 10)};
  return (long)((time(NULL) - timegm(&date)) / DAY_SECONDS);
}

enum { AT_ID, AT_BUILT, AT_CUTOFF, AT_BASE, AT_FLOATING, FACT_COUNT };
#define FACT(label) " {{index .Labels \"" label "\"}}"
static const char facts_format[] = "{{.Id}}" FACT(LABEL_BUILT) FACT(LABEL_CUTOFF) FACT(LABEL_BASE) FACT(LABEL_FLOATING);

/* The answer has a line for the image, and one for its base if that is local. */
static bool take_facts(struct arena *arena, const char *answer, struct image_state *state) {
  struct strings lines = text_split(arena, answer, '\n'), facts = text_split(arena, lines.items[0], ' ');
  if (facts.count != FACT_COUNT) {
    return false;
  }
  const char *base = text_after(facts.items[AT_BASE], "sha256:");
  bool rebased = lines.count > 1 && !(base && text_after(lines.items[1], base));
  state->standing = rebased ? IMAGE_STALE : IMAGE_CURRENT;
  state->older = rebased ? state->tag : NULL;
  state->id = facts.items[AT_ID];
  state->built_days = days_since(facts.items[AT_BUILT]);
  if (!text_equal(facts.items[AT_CUTOFF], "none")) {
    state->cutoff = text_format(arena, "%.*s", DATE_LENGTH, facts.items[AT_CUTOFF]);
  }
  if (!text_equal(facts.items[AT_FLOATING], "none")) {
    state->floating = text_split(arena, facts.items[AT_FLOATING], '+');
  }
  return true;
}

bool recipe_state(const struct plan *plan, struct image_state *state, struct failure *why) {
  struct recipe recipe;
  if (!recipe_read(plan->host, plan->policy, &recipe, why)) {
    return false;
  }
  *state = (struct image_state){.tag = recipe.tag, .locked = recipe.lock};
  /* A local base can change under its name, which no hash of the settings shows. If it is gone, the image stands. */
  const char *base = policy_string(plan->policy, KEY_IMAGE_BASE), *answer = NULL;
  if (!recipe.lock && text_after(base, "localhost/")) {
    answer = podman_ask(plan, WORDS("image", "inspect", "--format", facts_format, recipe.tag, base), why);
  }
  answer = answer ? answer : podman_ask(plan, WORDS("image", "inspect", "--format", facts_format, recipe.tag), why);
  if (answer && take_facts(plan->arena, answer, state)) {
    return true;
  }
  answer = podman_ask(plan, WORDS("images", "--sort=created", "--format={{.Repository}}:{{.Tag}}"), why);
  struct strings images = text_split(plan->arena, answer ? answer : "", '\n');
  list_each(image, &images) {
    if (!state->older && text_after(*image, IMAGE_REPOSITORY ":")) {
      state->standing = IMAGE_STALE;
      state->older = *image;
    }
  }
  return answer;
}
