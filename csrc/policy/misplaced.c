#include "policy/misplaced.h"

#include "base/json.h"
#include "policy/validate.h"

enum { DEEPEST = 8, LONGEST_NAME = 100 };

/* One part of a dotted name in the schema. */
struct part {
  const char *word; /* squeezed */
  const char *name; /* up to and including this part */
  enum key_id key;  /* KEY_COUNT for a group */
  bool shallow;     /* people would write it with no group around it */
  bool two_words;
};

struct search {
  struct arena *arena;
  LIST(struct part) parts;
  const struct policy *in_force;
  const struct layer *layer; /* may be NULL */
  struct edit meant;
};

/* What surrounds a name. */
struct context {
  const char *group; /* the group of the schema that it is in, or NULL */
  enum { WITHIN_NEITHER, WITHIN_POLICY, WITHIN_SANDBOX } within;
  enum likelihood least;
  int depth;
};

/* Names of tables that hold nothing but settings. */
static const char *const wrappers[] = {"flemma", "opt", "opts", "options", "config", "cfg", "settings", "m", NULL};

/* Makes rw_paths, rw-paths and rwPaths alike. */
static const char *squeeze(struct arena *arena, const char *name) {
  char *word = text_slice(arena, name, strnlen(name, LONGEST_NAME)), *end = word;
  for (const char *at = word; *at; at++) {
    char letter = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
    if (!strchr("_- ", letter)) {
      *end++ = letter;
    }
  }
  *end = '\0';
  return word;
}

static void add_parts(struct search *self, enum key_id key, struct strings *known) {
  const char *full = schema[key].name, *group = "";
  for (const char *at = full; *at && *at != '*'; at += *at == '.') {
    const char *part = text_slice(self->arena, at, strcspn(at, "."));
    at += strlen(part);
    const char *name = text_slice(self->arena, full, (size_t)(at - full));
    if (!strings_contain(known, name)) {
      bool shallow = text_index(WORDS("", "sandbox", "sandbox.policy", "tools"), group) >= 0;
      list_push(self->arena, known, name);
      list_push(self->arena, &self->parts,
                (struct part){squeeze(self->arena, part), name, *at ? KEY_COUNT : key, shallow, strchr(part, '_')});
    }
    group = name;
  }
}

static struct search start_search(struct arena *arena, const struct layers *layers) {
  struct search self = {.arena = arena,
                        .in_force = policy_merge(arena, layers),
                        .layer = layers->count > 0 ? layers->items[layers->count - 1] : NULL};
  struct strings known = {0};
  for (enum key_id key = 0; key < KEY_COUNT; key++) {
    add_parts(&self, key, &known);
  }
  return self;
}

/* The value that was meant, in the key's own terms; NULL if it could not be one for this key. */
static const struct value *value_for(struct arena *arena, enum key_id key, const struct value *value) {
  const char *word = value->type == VALUE_STRING ? squeeze(arena, value->string) : "";
  if (schema[key].type == TYPE_BOOLEAN && text_index(WORDS("false", "no", "off", "none", "disabled"), word) >= 0) {
    return value_boolean(arena, false);
  }
  if (schema[key].type == TYPE_BOOLEAN && text_index(WORDS("true", "yes", "on"), word) >= 0) {
    return value_boolean(arena, true);
  }
  for (const char *const *choice = schema[key].list; schema[key].type == TYPE_CHOICE && *choice; choice++) {
    if (text_equal(squeeze(arena, *choice), word)) {
      return value_string(arena, *choice);
    }
  }
  if (schema[key].type == TYPE_PATHS && *word) {
    value = value_from_strings(arena, WORDS(value->string));
  }
  return validate(arena, key, value, &(struct failure){0}) ? normalize(arena, key, value) : NULL;
}

static bool restricts(const struct search *self, enum key_id key, const struct value *value) {
  if (key == KEY_PROFILE) {
    return text_index(WORDS("off", "default"), value->string) < 0;
  }
  if (key == KEY_BACKEND) {
    return text_index(WORDS("bwrap", "landlock", "firejail"), value->string) >= 0;
  }
  if (key == KEY_SOCKETS) {
    return value->type == VALUE_LIST && value->count == 0;
  }
  return schema[key].stricter == STRICTER_MORE || schema_is_looser(key, schema_default(self->arena, key), value) ||
         schema_is_looser(key, policy_value(self->in_force, key), value);
}

static bool is_set_anyway(const struct search *self, enum key_id key, const struct value *value) {
  for (size_t i = 0; self->layer && value && i < self->layer->edits.count; i++) {
    if (self->layer->edits.items[i].key == key && value_equal(self->layer->edits.items[i].value, value)) {
      return true;
    }
  }
  return false;
}

static bool conclude(struct search *self, const struct context *context, enum likelihood likelihood, enum key_id key,
                     const struct value *value) {
  self->meant = (struct edit){key, value};
  return likelihood >= context->least && !is_set_anyway(self, key, value);
}

static bool visit_key(struct search *self, const struct context *context, const struct part *part, bool exact,
                      const struct value *given) {
  enum key_id key = part->key;
  const struct value *value = value_for(self->arena, key, given);
  /* Timeouts, images and the like confine nothing, and their names are anybody's. */
  bool confines = schema[key].stricter != STRICTER_NEITHER && !(schema[key].flags & KEY_NEEDS_TRUST);
  bool only_ours = confines && part->two_words && part->shallow && (exact || (value && strlen(part->word) >= 10));
  enum likelihood likelihood = LIKELIHOOD_NONE;
  if (only_ours || (context->within == WITHIN_SANDBOX && (exact || value)) ||
      (context->within == WITHIN_POLICY && value && key != KEY_DEVICES)) {
    likelihood = LIKELIHOOD_CERTAIN;
  } else if (value && restricts(self, key, value)) {
    bool telling = key == KEY_PROFILE || (key == KEY_NETWORK && given->type == VALUE_BOOLEAN);
    likelihood = telling ? LIKELIHOOD_LIKELY : LIKELIHOOD_PERHAPS;
  }
  return conclude(self, context, likelihood, key, value);
}

static bool visit(struct search *self, struct context context, const char *name, const struct value *value);

static bool visit_members(struct search *self, struct context context, const struct value *value) {
  for (size_t i = 0; value->type == VALUE_MAP && i < value->count; i++) {
    if (visit(self, context, value->items[i].key, value->items[i].value)) {
      return true;
    }
  }
  return false;
}

static bool visit_group(struct search *self, struct context context, const char *group, const struct value *value) {
  bool sandbox = text_equal(group, "sandbox"), policy = text_equal(group, "sandbox.policy");
  const struct value *profile = sandbox || policy ? value_for(self->arena, KEY_PROFILE, value) : NULL;
  if (profile && restricts(self, KEY_PROFILE, profile)) {
    return conclude(self, &context, LIKELIHOOD_LIKELY, KEY_PROFILE, profile);
  }
  if (sandbox && value->type == VALUE_BOOLEAN) {
    return conclude(self, &context, LIKELIHOOD_PERHAPS, KEY_ENABLED, value);
  }
  context.group = group;
  context.within = sandbox ? WITHIN_SANDBOX : policy && !context.within ? WITHIN_POLICY : context.within;
  return visit_members(self, context, value);
}

/* Levels may be left out, and `policy` may hold what belongs beside it. */
static bool belongs(const struct part *part, const char *group) {
  if (!group || text_equal(group, "sandbox") || text_equal(group, "sandbox.policy")) {
    return part->shallow;
  }
  const char *rest = text_after(part->name, group);
  return rest && *rest == '.';
}

static bool is_misspelling(const char *typed, const char *known) {
  size_t length = strlen(known);
  return *typed == *known && length >= 6 && strlen(typed) <= length + 2 && text_distance(typed, known) <= 2;
}

static bool visit_parts(struct search *self, struct context context, const char *word, const struct value *value) {
  bool known = false;
  list_each(part, &self->parts) {
    known |= text_equal(word, part->word);
  }
  list_each(part, &self->parts) {
    if ((known ? text_equal(word, part->word) : is_misspelling(word, part->word)) && belongs(part, context.group) &&
        (part->key == KEY_COUNT ? visit_group(self, context, part->name, value)
                                : visit_key(self, &context, part, known, value))) {
      return true;
    }
  }
  return false;
}

static bool visit(struct search *self, struct context context, const char *name, const struct value *value) {
  if (++context.depth > DEEPEST) {
    return false;
  }
  const char *word = squeeze(self->arena, text_slice(self->arena, name, strcspn(name, ".")));
  word = text_after(word, "flemmasandbox") ? word + strlen("flemma") : word;
  const char *dot = strchr(name, '.'), *joined = text_after(word, "sandbox");
  if (dot) {
    struct value *inner = value_map(self->arena);
    value_set(self->arena, inner, dot + 1, value);
    value = inner;
  }
  if (joined && *joined) { /* sandbox_profile, sandbox_mode */
    struct value *inner = value_map(self->arena);
    value_set(self->arena, inner, text_equal(joined, "mode") ? "policy" : joined, value);
    return visit_group(self, context, "sandbox", inner);
  }
  if (text_equal(word, "readonly") && value->type == VALUE_BOOLEAN && value->boolean) {
    return conclude(self, &context, context.within ? LIKELIHOOD_CERTAIN : LIKELIHOOD_PERHAPS, KEY_PROFILE,
                    value_string(self->arena, "read-only"));
  }
  if (visit_parts(self, context, word, value)) {
    return true;
  }
  bool wraps = text_index(wrappers, word) >= 0;
  return !context.group &&
         visit_members(self, (struct context){.least = wraps ? context.least : LIKELIHOOD_CERTAIN, context.depth},
                       value);
}

struct misplaced_list misplaced_in_variables(struct arena *arena, const struct layers *layers,
                                             const struct value *variables) {
  struct search self = start_search(arena, layers);
  struct misplaced_list found = {0};
  list_each(variable, variables) {
    if (visit(&self, (struct context){.least = LIKELIHOOD_PERHAPS}, variable->key, variable->value)) {
      list_push(arena, &found, (struct misplaced){variable->key, self.meant});
    }
  }
  return found;
}

/* The two tables that were opened last. Text is not parsed, so nothing but a blank line closes them. */
struct opened {
  const char *outer, *inner;
};

static const char name_letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";

static const struct value *read_scalar(struct arena *arena, const char **at) {
  *at += strspn(*at, "\"'");
  const char *text = text_trimmed(arena, text_slice(arena, *at, strcspn(*at, "\"',;}#")));
  *at += strcspn(*at, ",");
  bool yes = text_equal(text, "true");
  return yes || text_equal(text, "false") ? value_boolean(arena, yes) : value_string(arena, text);
}

static bool visit_pair(struct search *self, const struct opened *opened, enum likelihood least, const char *name,
                       const struct value *value) {
  const char *groups[] = {opened->inner, opened->outer};
  bool found = visit(self, (struct context){.least = least}, name, value);
  for (size_t i = 0; !found && i < COUNT_OF(groups) && groups[i]; i++) {
    name = text_format(self->arena, "%s.%s", groups[i], name);
    found = visit(self, (struct context){.least = least}, name, value);
  }
  return found;
}

/* Reads pairs from the start of the line, and stops at the first thing that is none, such as a sentence. */
static const char *find_in_line(struct search *self, const char *at, enum likelihood least, struct opened *opened) {
  for (;;) {
    at += strspn(at, " \t{[,-\"'");
    const char *name = text_slice(self->arena, at, strspn(at, name_letters));
    at += strlen(name);
    at += strspn(at, " \t\"'");
    if (text_index(WORDS("local", "return"), name) >= 0) {
      continue;
    }
    bool heading = least > LIKELIHOOD_PERHAPS && *name >= 'A' && *name <= 'Z'; /* "Profile: read-only" is prose */
    if (!*name || heading || strlen(name) > LONGEST_NAME || !*at || !strchr(":=]", *at)) {
      return NULL;
    }
    *opened = *at == ']' ? (struct opened){0} : *opened;
    at += 1 + strspn(at + 1, " \t");
    bool opens = !*at || *at == '{' || *at == '[';
    if (visit_pair(self, opened, least, name, opens ? value_list(self->arena) : read_scalar(self->arena, &at))) {
      return name;
    }
    *opened = opens ? (struct opened){opened->inner, name} : *opened;
  }
}

int misplaced_in_text(struct arena *arena, const char *text, enum likelihood least, struct misplaced *found) {
  struct search self = start_search(arena, &(struct layers){0});
  struct strings lines = text_split(arena, text, '\n');
  struct opened opened = {0};
  for (size_t i = 0; i < lines.count; i++) {
    opened = *lines.items[i] ? opened : (struct opened){0};
    const char *name = find_in_line(&self, lines.items[i], least, &opened);
    if (name) {
      *found = (struct misplaced){name, self.meant};
      return (int)i + 1;
    }
  }
  return 0;
}

const char *misplaced_spelling(struct arena *arena, const struct edit *meant, bool json) {
  const struct value *value = meant->value;
  bool brief = value && (value->type <= VALUE_NUMBER || (value->type == VALUE_STRING && strlen(value->string) < 40));
  const char *text = brief                         ? json_write_exact(arena, value)
                     : !schema_is_list(meant->key) ? "..."
                     : json                        ? "[ ... ]"
                                                   : "{ ... }";
  if (!json) {
    return text_format(arena, "flemma.opt.%s = %s", schema[meant->key].name, text);
  }
  struct strings parts = text_split(arena, schema[meant->key].name, '.');
  for (size_t i = parts.count; i-- > 0;) {
    text = text_format(arena, "{ \"%s\": %s }", parts.items[i], text);
  }
  return text_format(arena, "{ \"flemma\": %s }", text);
}
