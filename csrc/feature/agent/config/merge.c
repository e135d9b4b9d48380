#include "feature/agent/config/merge.h"

#include <stdint.h>

enum { MOST_COMPARISONS = 4 << 20 };

static const size_t unmatched = SIZE_MAX;

/* These lists are one command each, so a mixture of two would be neither's. */
static const char *const indivisible[] = {"args", "command", "notify", NULL};

static bool same_item(const struct value *a, size_t i, const struct value *b, size_t j) {
  return value_equal(a->items[i].value, b->items[j].value);
}

/* For each item of `from`, its place in `to`, along a longest common subsequence. */
static size_t *align(struct arena *arena, const struct value *from, const struct value *to) {
  size_t *places = arena_alloc(arena, (from->count + 1) * sizeof *places);
  size_t start = 0, from_end = from->count, to_end = to->count;
  for (size_t i = 0; i < from->count; i++) {
    places[i] = unmatched;
  }
  for (; start < from_end && start < to_end && same_item(from, start, to, start); start++) {
    places[start] = start;
  }
  while (from_end > start && to_end > start && same_item(from, from_end - 1, to, to_end - 1)) {
    places[--from_end] = --to_end;
  }
  size_t rows = from_end - start, columns = to_end - start, width = columns + 1;
  if (rows == 0 || columns > MOST_COMPARISONS / rows) {
    return places;
  }
  uint16_t *lengths = arena_alloc(arena, (rows + 1) * width * sizeof *lengths);
  for (size_t i = rows; i-- > 0;) {
    for (size_t j = columns; j-- > 0;) {
      uint16_t *cell = &lengths[i * width + j];
      *cell = same_item(from, start + i, to, start + j) ? cell[width + 1] + 1
              : cell[width] > cell[1]                   ? cell[width]
                                                        : cell[1];
    }
  }
  for (size_t i = 0, j = 0; i < rows && j < columns;) {
    if (same_item(from, start + i, to, start + j)) {
      places[start + i++] = start + j++;
    } else if (lengths[(i + 1) * width + j] >= lengths[i * width + j + 1]) {
      i++;
    } else {
      j++;
    }
  }
  return places;
}

static const struct value *common_items(struct arena *arena, const struct value *a, const struct value *b) {
  struct value *common = value_list(arena);
  const size_t *places = align(arena, a, b);
  for (size_t i = 0; i < a->count; i++) {
    if (places[i] != unmatched) {
      value_append(arena, common, a->items[i].value);
    }
  }
  return common;
}

/* One side's version of a sequence, read in step with the last one. */
struct side {
  const struct value *items;
  const size_t *places;
  size_t next;
};

/* What the side has put before the item at `index`, in place of any that it removed there. */
static struct value take_inserted(struct side *side, size_t index, size_t count) {
  size_t start = side->next, end = index == count ? side->items->count : side->places[index];
  if (end == unmatched) {
    return (struct value){.type = VALUE_LIST};
  }
  side->next = end + 1;
  return (struct value){
      .type = VALUE_LIST, .items = end > start ? side->items->items + start : NULL, .count = end - start};
}

static void add_all(struct arena *arena, struct value *list, const struct value *items) {
  list_each(item, items) {
    value_append(arena, list, item->value);
  }
}

/* Goes from one item that both have kept to the next. Between two such, both sides' insertions are taken, unless both
 * have replaced the same item. */
static struct value *merge_sequences(struct arena *arena, const struct value *last, const struct value *agents,
                                     const struct value *fresh, bool *conflict) {
  last = last ? last : common_items(arena, agents, fresh);
  struct side agent = {agents, align(arena, last, agents)}, user = {fresh, align(arena, last, fresh)};
  struct value *merged = value_list(arena), *by_agent = value_list(arena), *by_user = value_list(arena);
  bool both_removed = false;
  for (size_t i = 0; i <= last->count; i++) {
    struct value agents_run = take_inserted(&agent, i, last->count), users_run = take_inserted(&user, i, last->count);
    add_all(arena, by_agent, &agents_run);
    add_all(arena, by_user, &users_run);
    if (i < last->count && (agent.places[i] == unmatched || user.places[i] == unmatched)) {
      both_removed |= agent.places[i] == user.places[i];
      continue;
    }
    bool included = common_items(arena, by_user, by_agent)->count == by_user->count;
    bool clashes = !included && both_removed && value_without(arena, by_agent, by_user)->count > 0;
    *conflict |= clashes;
    add_all(arena, merged, included ? by_agent : by_user);
    if (!included && !both_removed && common_items(arena, by_agent, by_user)->count < by_agent->count) {
      add_all(arena, merged, by_agent);
    }
    if (i < last->count) {
      value_append(arena, merged, last->items[i].value);
    }
    by_agent->count = by_user->count = 0;
    both_removed = false;
  }
  return merged;
}

/* An item counts wherever it stands, since agents sort their lists. */
static const struct value *merge_lists(struct arena *arena, const struct value *last, const struct value *agents,
                                       const struct value *fresh) {
  struct value *merged = value_list(arena);
  add_all(arena, merged, value_without(arena, fresh, last ? value_without(arena, last, agents) : NULL));
  add_all(arena, merged, value_without(arena, value_without(arena, agents, last), fresh));
  return merged;
}

static bool is_absent_or(const struct value *value, enum value_type type) {
  return !value || value->type == type;
}

static const struct value *merge_at(struct merge *self, const char *path, const char *key, const struct value *last,
                                    const struct value *agents, const struct value *fresh);

/* In the user's order, which decides between some agents' rules. */
static const struct value *merge_maps(struct merge *self, const char *path, const struct value *last,
                                      const struct value *agents, const struct value *fresh) {
  struct value *merged = value_map(self->arena);
  const struct value *sides[] = {fresh, agents};
  for (size_t i = 0; i < COUNT_OF(sides); i++) {
    list_each(member, sides[i]) {
      const char *key = member->key;
      const struct value *users = value_get(fresh, key);
      const struct value *value =
          i == 1 && users ? NULL
                          : merge_at(self, text_format(self->arena, "%s%s%s", path, *path ? "." : "", key), key,
                                     value_get(last, key), i == 1 ? member->value : value_get(agents, key), users);
      if (value) {
        list_push(self->arena, merged, (struct member){key, value});
      }
    }
  }
  return merged;
}

/* Half a server is none: an agent may refuse to start on one without its command. */
static bool is_server(const struct value *value) {
  return value_get(value, "command") || value_get(value, "url") || value_get(value, "httpUrl");
}

static const struct value *merge_at(struct merge *self, const char *path, const char *key, const struct value *last,
                                    const struct value *agents, const struct value *fresh) {
  if (value_equal(agents, last)) {
    return fresh;
  }
  if (value_equal(fresh, last) || value_equal(fresh, agents)) {
    return agents;
  }
  enum value_type type = agents ? agents->type : fresh->type;
  bool divisible = type == VALUE_MAP ? (agents && fresh) || !is_server(last)
                                     : type == VALUE_LIST && text_index(indivisible, key) < 0;
  if (!divisible || !is_absent_or(last, type) || !is_absent_or(fresh, type)) {
    list_push(self->arena, &self->conflicts, path);
    return fresh;
  }
  const struct value empty = {.type = type}, *left = agents ? agents : &empty, *right = fresh ? fresh : &empty;
  const struct value *merged =
      type == VALUE_MAP ? merge_maps(self, path, last, left, right) : merge_lists(self->arena, last, left, right);
  return merged->count > 0 || (agents && fresh) ? merged : NULL;
}

const struct value *merge_values(struct merge *self, const struct value *last, const struct value *agents,
                                 const struct value *fresh) {
  return merge_at(self, "", "", last, agents, fresh);
}

static const struct value *lines_of(struct arena *arena, const char *text) {
  struct strings lines = text_split(arena, text, '\n');
  if (!*lines.items[lines.count - 1]) {
    lines.items[--lines.count] = NULL;
  }
  return value_from_strings(arena, lines.items);
}

const char *merge_lines(struct merge *self, const char *last, const char *agents, const char *fresh) {
  struct arena *arena = self->arena;
  struct buffer text = {.arena = arena};
  bool conflict = false;
  const struct value *lines = merge_sequences(arena, last ? lines_of(arena, last) : NULL, lines_of(arena, agents),
                                              lines_of(arena, fresh), &conflict);
  list_each(line, lines) {
    buffer_add(&text, line->value->string);
    buffer_add(&text, "\n");
  }
  strings_add(arena, &self->conflicts, conflict ? "the same lines" : NULL);
  return buffer_text(&text);
}
