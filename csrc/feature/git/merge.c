/* No byte of the copy reaches the real file: settings are judged one by one, and written anew. */
#include "feature/git/merge.h"

#include "feature/git/objections.h"
#include "host/git_judge.h"

#include <stdlib.h>

enum { MOST_CHANGES = 4000, MOST_VALUES = 1000, MOST_RENAMES = 32, MOST_RENAMED_SETTINGS = 100 };

struct line {
  const struct piece *setting;
  size_t place; /* those of the base come first */
};

static int compare_lines(const void *left, const void *right) {
  const struct line *a = left, *b = right;
  int order = strcmp(a->setting->name, b->setting->name);
  return order ? order : (a->place > b->place) - (a->place < b->place);
}

static int compare_changes(const void *left, const void *right) {
  const struct change *a = left, *b = right;
  return (a->place > b->place) - (a->place < b->place);
}

/* In the order in which git made them, as far as the copy tells. Fails if there are too many. */
static bool find_changes(const struct document *base, const struct document *copy, struct changes *changes) {
  struct arena *arena = base->arena;
  LIST(struct line) lines = {0};
  *changes = (struct changes){0};
  settings_each(setting, base) {
    list_push(arena, &lines, (struct line){setting, lines.count});
  }
  size_t in_base = lines.count;
  settings_each(setting, copy) {
    list_push(arena, &lines, (struct line){setting, lines.count});
  }
  if (lines.items) {
    qsort(lines.items, lines.count, sizeof *lines.items, compare_lines);
  }
  for (size_t at = 0; at < lines.count;) {
    struct change change = {lines.items[at].setting->name};
    for (; at < lines.count && text_equal(lines.items[at].setting->name, change.name); at++) {
      const struct line *line = &lines.items[at];
      change.key = line->setting->key;
      change.place = change.after.count > 0 ? change.place : line->place;
      list_push(arena, line->place < in_base ? &change.before : &change.after, line->setting->value);
    }
    if (values_equal(&change.before, &change.after)) {
      continue;
    }
    if (change.after.count > MOST_VALUES || changes->count == MOST_CHANGES) {
      return false;
    }
    list_push(arena, changes, change);
  }
  if (changes->items) {
    qsort(changes->items, changes->count, sizeof *changes->items, compare_changes);
  }
  return true;
}

static size_t count_in(const struct document *document, const char *section) {
  size_t count = 0;
  settings_each(setting, document) {
    count += text_equal(setting->header->name, section);
  }
  return count;
}

/* Renaming a remote changes its refspecs, and the branches that name it. */
static bool is_renamed(const struct document *base, const char *from, const struct document *copy, const char *to) {
  size_t count = count_in(base, from);
  bool alike = *from == *to && count <= MOST_RENAMED_SETTINGS && count == count_in(copy, to);
  settings_each(setting, base) {
    if (alike && text_equal(setting->header->name, from)) {
      struct values old = document_get(base, setting->name),
                    new = document_get(copy, text_format(base->arena, "%s%s", to, setting->name + strlen(from)));
      alike = git_name_matches(WORDS("remote.*.fetch", "branch.*.remote"), setting->name) ? old.count == new.count
                                                                                          : values_equal(&old, &new);
    }
  }
  return alike;
}

/* The sections of branches and remotes that the changes touch, and that the document does not have. */
static struct strings sections_lacking(const struct document *document, const struct changes *changes) {
  struct strings sections = {0};
  list_each(change, changes) {
    const char *section = section_of(document->arena, change->name);
    if (sections.count < MOST_RENAMES && git_name_matches(WORDS("branch.*", "remote.*"), section) &&
        !document_has_section(document, section)) {
      strings_add_once(document->arena, &sections, section);
    }
  }
  return sections;
}

/* A section that is renamed keeps its place, its comments, and those of the user's settings that are not listed. */
static void carry_renames(struct document *base, const struct document *copy, struct document *real,
                          const struct changes *changes) {
  struct strings gone = sections_lacking(copy, changes), added = sections_lacking(base, changes);
  list_each(from, &gone) {
    list_each(to, &added) {
      if (is_renamed(base, *from, copy, *to) && section_is_plain(base->arena, *to) && !section_is_in_use(copy, *from) &&
          document_has_section(real, *from) && !document_has_section(real, *to)) {
        document_rename_section(base, *from, *to);
        document_rename_section(real, *from, *to);
      }
    }
  }
}

/* For a list that both sides have changed. */
static struct values merge_lists(struct arena *arena, const struct values *real, const struct change *change) {
  struct values merged = {0};
  list_each(value, real) {
    if (values_contain(&change->after, *value) || !values_contain(&change->before, *value)) {
      list_push(arena, &merged, *value);
    }
  }
  list_each(value, &change->after) {
    if (!values_contain(&change->before, *value) && !values_contain(real, *value)) {
      list_push(arena, &merged, *value);
    }
  }
  return merged;
}

static void carry(const struct hearing *hearing, struct document *base, struct document *real, struct change *change) {
  struct values now = document_get(real, change->name), wanted = change->after;
  bool disputed = !values_equal(&now, &change->before);
  if (!values_equal(&now, &wanted)) {
    change->objection = objection_to(hearing, change);
    if (disputed && git_name_matches(WORDS("remote.*.fetch", "remote.*.push"), change->name)) {
      wanted = merge_lists(real->arena, &now, change);
    } else if (disputed) {
      change->objection = OBJECTION_OVERRULED;
    }
  }
  if (!change->objection) {
    document_set(real, change->name, change->key, &wanted);
  }
  if (!change->objection || change->objection == OBJECTION_OVERRULED) {
    document_set(base, change->name, change->key, &change->after);
  }
}

static size_t comment_length(const struct document *document) {
  size_t length = 0;
  for (const struct piece *piece = document->first; piece; piece = piece->next) {
    length += piece->kind == PIECE_FILLER ? strlen(text_trimmed(document->arena, piece->text)) : 0;
  }
  return length;
}

struct merge merge_copy(struct arena *arena, const struct setting_place *place, const struct buffer *base,
                        const struct buffer *copy, const struct buffer *real) {
  static const char marker[] = "core.repositoryformatversion";
  struct document old = document_parse(arena, base), new = document_parse(arena, copy),
                  host = document_parse(arena, real);
  struct changes changes;
  if (!new.whole || (document_get(&old, marker).count > 0 && document_get(&new, marker).count == 0)) {
    return (struct merge){"the command left it damaged"};
  }
  if (!old.whole || !host.whole) {
    return (struct merge){"the file has a line that does not parse"};
  }
  bool few = find_changes(&old, &new, &changes);
  if (few) {
    carry_renames(&old, &new, &host, &changes);
  }
  if (!few || !find_changes(&old, &new, &changes)) {
    return (struct merge){"there are too many"};
  }
  struct merge result = {.drops_comments = comment_length(&new) > comment_length(&old)};
  struct hearing hearing = {place, &new, &host};
  for (enum turn turn = 0; turn < TURN_COUNT; turn++) {
    list_each(change, &changes) {
      if (turn_of(change) == turn) {
        carry(&hearing, &old, &host, change);
      }
    }
  }
  list_each(change, &changes) {
    if (change->objection) {
      list_push(arena, &result.held, *change);
    }
  }
  result.real = document_text(&host);
  result.base = document_text(&old);
  return result.real && result.base ? result : (struct merge){"the file cannot be added to as it is written"};
}

const char *merge_held(struct arena *arena, const struct buffer *text, const struct changes *held) {
  struct document document = document_parse(arena, text);
  list_each(change, held) {
    struct values now = document_get(&document, change->name);
    if (change->objection != OBJECTION_OVERRULED && values_equal(&now, &change->before)) {
      document_set(&document, change->name, change->key, &change->after);
    }
  }
  const char *merged = document_text(&document);
  return merged ? merged : buffer_text(text);
}
