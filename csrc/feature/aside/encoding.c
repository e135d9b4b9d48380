/* A baseline as JSON. Large numbers are strings, since a double would round them, and contents are hexadecimal. */
#include "feature/aside/baseline.h"

#include <stddef.h>
#include <stdlib.h>

static const struct {
  const char *name;
  size_t field;
} flags[] = {{"guard", offsetof(struct subject, guard)},
             {"nested", offsetof(struct subject, nested)},
             {"lifted", offsetof(struct subject, lifted)},
             {"mended", offsetof(struct subject, mended)},
             {"unreachable", offsetof(struct subject, unreachable)},
             {"foreign", offsetof(struct subject, foreign)}};

static void set_large(struct arena *arena, struct value *map, const char *key, unsigned long long number) {
  value_set_string(arena, map, key, number ? text_format(arena, "%llu", number) : NULL);
}

static unsigned long long get_large(const struct value *map, const char *key) {
  const char *text = value_get_string(map, key);
  return text ? strtoull(text, NULL, 10) : 0;
}

static const char *to_hex(struct arena *arena, const char *bytes, size_t length) {
  char *text = arena_alloc(arena, 2 * length + 1);
  for (size_t i = 0; i < 2 * length; i++) {
    text[i] = "0123456789abcdef"[(unsigned char)bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
  }
  return text;
}

static const char *from_hex(struct arena *arena, const char *text, size_t *length) {
  *length = strlen(text) / 2;
  char *bytes = arena_alloc(arena, *length + 1);
  for (size_t i = 0; i < *length; i++) {
    bytes[i] = (char)strtol((char[]){text[2 * i], text[2 * i + 1], 0}, NULL, 16);
  }
  return bytes;
}

static struct value *add_entry(struct arena *arena, struct value *list, const char *path) {
  struct value *entry = value_map(arena);
  value_set_string(arena, entry, "path", path);
  value_append(arena, list, entry);
  return entry;
}

const struct value *baseline_encode(struct arena *arena, const struct baseline *baseline) {
  struct value *out = value_map(arena), *subjects = value_list(arena), *originals = value_list(arena),
               *repositories = value_list(arena);
  list_each(subject, &baseline->subjects) {
    struct value *entry = add_entry(arena, subjects, subject->path);
    value_set_string(arena, entry, "rule", subject->rule);
    value_set_number(arena, entry, "content", subject->content);
    set_large(arena, entry, "held", subject->held);
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
      if (*(const bool *)((const char *)subject + flags[i].field)) {
        value_set_boolean(arena, entry, flags[i].name, true);
      }
    }
  }
  list_each(original, &baseline->originals) {
    struct value *entry = add_entry(arena, originals, original->path);
    value_set_string(arena, entry, "form", text_format(arena, "%c", original->form));
    value_set_number(arena, entry, "mode", original->mode);
    set_large(arena, entry, "stamp", original->stamp);
    value_set_string(arena, entry, "bytes", original->bytes ? to_hex(arena, original->bytes, original->length) : NULL);
  }
  list_each(repository, &baseline->repositories) {
    set_large(arena, add_entry(arena, repositories, repository->path), "inode", repository->inode);
  }
  value_set_number(arena, out, "version", BASELINE_FORMAT);
  value_set_string(arena, out, "workspace", baseline->workspace);
  value_set_string(arena, out, "common", baseline->common);
  value_set_string(arena, out, "worktree", baseline->worktree);
  value_set_string(arena, out, "index", baseline->index);
  set_large(arena, out, "index_stamp", baseline->index_stamp);
  set_large(arena, out, "began", (unsigned long long)baseline->began);
  set_large(arena, out, "launched", (unsigned long long)baseline->launched);
  set_large(arena, out, "ended", (unsigned long long)baseline->ended);
  value_set_boolean(arena, out, "searches", baseline->searches);
  value_set_boolean(arena, out, "guards_editors", baseline->guards_editors);
  value_set_boolean(arena, out, "surveyed", baseline->surveyed);
  value_set(arena, out, "writable", value_from_strings(arena, baseline->writable.items));
  value_set(arena, out, "closed", value_from_strings(arena, baseline->closed.items));
  value_set(arena, out, "seen", value_from_strings(arena, baseline->seen.items));
  value_set(arena, out, "unseen", value_from_strings(arena, baseline->unseen.items));
  value_set(arena, out, "ours", value_from_strings(arena, baseline->ours.items));
  value_set(arena, out, "subjects", subjects);
  value_set(arena, out, "originals", originals);
  value_set(arena, out, "repositories", repositories);
  value_set(arena, out, "launch", baseline->launch);
  return out;
}

static const char *path_of(const struct value *map, const char *key) {
  const char *path = value_get_string(map, key);
  return path && *path == '/' ? path : NULL;
}

static bool decode_subject(const struct value *entry, struct baseline *baseline) {
  struct subject subject = {path_of(entry, "path"), value_get_string(entry, "rule"), CONTENT_ANY,
                            get_large(entry, "held")};
  double content = value_get_number(entry, "content");
  subject.content = content >= 0 && content <= CONTENT_ALTERNATES ? (enum content)content : CONTENT_ANY;
  for (size_t i = 0; i < COUNT_OF(flags); i++) {
    *(bool *)((char *)&subject + flags[i].field) = value_get_boolean(entry, flags[i].name);
  }
  list_push(baseline->arena, &baseline->subjects, subject);
  return subject.path && subject.rule;
}

static bool decode_original(const struct value *entry, struct baseline *baseline) {
  const char *form = value_get_string(entry, "form"), *bytes = value_get_string(entry, "bytes");
  double mode = value_get_number(entry, "mode");
  struct original original = {path_of(entry, "path"), form ? (enum form)form[0] : FORM_UNKNOWN,
                              mode >= 0 && mode <= 07777 ? (unsigned)mode : 0, get_large(entry, "stamp")};
  original.bytes = bytes ? from_hex(baseline->arena, bytes, &original.length) : NULL;
  list_push(baseline->arena, &baseline->originals, original);
  return original.path && form;
}

bool baseline_decode(struct arena *arena, const struct value *encoded, struct baseline *baseline) {
  *baseline = (struct baseline){.arena = arena,
                                .workspace = path_of(encoded, "workspace"),
                                .common = path_of(encoded, "common"),
                                .worktree = path_of(encoded, "worktree"),
                                .index = path_of(encoded, "index"),
                                .index_stamp = get_large(encoded, "index_stamp"),
                                .began = (long long)get_large(encoded, "began"),
                                .launched = (long long)get_large(encoded, "launched"),
                                .ended = (long long)get_large(encoded, "ended"),
                                .searches = value_get_boolean(encoded, "searches"),
                                .guards_editors = value_get_boolean(encoded, "guards_editors"),
                                .surveyed = value_get_boolean(encoded, "surveyed"),
                                .writable = value_to_strings(arena, value_get_items(encoded, "writable")),
                                .closed = value_to_strings(arena, value_get_items(encoded, "closed")),
                                .seen = value_to_strings(arena, value_get_items(encoded, "seen")),
                                .unseen = value_to_strings(arena, value_get_items(encoded, "unseen")),
                                .ours = value_to_strings(arena, value_get_items(encoded, "ours")),
                                .launch = value_get_items(encoded, "launch")};
  bool whole = value_get_number(encoded, "version") == BASELINE_FORMAT && baseline->workspace && baseline->index &&
               baseline->worktree;
  list_each(entry, value_get_items(encoded, "subjects")) {
    whole &= decode_subject(entry->value, baseline);
  }
  list_each(entry, value_get_items(encoded, "originals")) {
    whole &= decode_original(entry->value, baseline);
  }
  list_each(entry, value_get_items(encoded, "repositories")) {
    struct git_directory repository = {path_of(entry->value, "path"), get_large(entry->value, "inode")};
    list_push(arena, &baseline->repositories, repository);
    whole &= repository.path != NULL;
  }
  return whole;
}
