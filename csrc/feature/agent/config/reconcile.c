#include "feature/agent/config/reconcile.h"

#include "config/document.h"
#include "feature/agent/config/instructions.h"
#include "feature/agent/config/merge.h"

enum { MOST_NAMED = 5 };

static const char *describe_conflicts(struct merge *merge) {
  struct strings named = merge->conflicts;
  named.count = named.count < MOST_NAMED ? named.count : MOST_NAMED;
  return named.count == 0 ? NULL
                          : text_format(merge->arena, "was changed both inside and outside (%s%s), and yours counts",
                                        strings_join(merge->arena, &named, ", "),
                                        named.count < merge->conflicts.count ? " and more" : "");
}

/* What is left of a note that the agent has edited would only repeat the whole one. */
static const char *with_note(struct arena *arena, const char *text, const char *note) {
  if (!note || strstr(text, note)) {
    return text;
  }
  struct strings lines = text_split(arena, text, '\n'), ours = text_split(arena, note, '\n'), kept = {0};
  list_each(line, &lines) {
    strings_add(arena, &kept, **line && strings_contain(&ours, *line) ? NULL : *line);
  }
  const char *rest = strings_join(arena, &kept, "\n");
  return text_format(arena, "%s%s%s", rest, *rest ? "\n" : "", note);
}

static struct reconciled by_line(struct arena *arena, const struct generated_file *file, const char *last,
                                 const char *agents) {
  struct merge merge = {arena};
  last = last || !file->note ? last : instructions_generated_part(arena, agents);
  const char *text = last && text_equal(last, file->text) ? agents : merge_lines(&merge, last, agents, file->text);
  return (struct reconciled){with_note(arena, text, file->note), describe_conflicts(&merge)};
}

static struct reconciled by_key(const struct agent_config *self, const struct generated_file *file, const char *last,
                                const char *agents) {
  struct arena *arena = self->plan->arena;
  struct merge merge = {arena};
  struct failure why;
  const char *name = file->name;
  bool unchanged = last && text_equal(last, file->text);
  const struct value *fresh = document_read(arena, name, file->text, &why);
  const struct value *base = unchanged ? fresh : last ? document_read(arena, name, last, &why) : NULL;
  if (!fresh) { /* the user's is in a dialect that only the agent reads */
    return by_line(arena, file, last, agents);
  }
  const struct value *current = document_read(arena, name, agents, &why);
  if (!current) {
    return (struct reconciled){file->text, text_format(arena, "%s, so it was made afresh", why.message)};
  }
  const struct value *result = unchanged ? current : merge_values(&merge, base, current, fresh);
  struct value *merged = value_copy(arena, result);
  if (file->enforce) {
    file->enforce(self, merged, fresh);
  }
  /* Either text as it was written, where that will do, has its comments and its layout. */
  const char *text = document_write(arena, name, merged);
  return (struct reconciled){text_equal(text, document_write(arena, name, current)) ? agents
                             : text_equal(text, document_write(arena, name, fresh)) ? file->text
                                                                                    : text,
                             describe_conflicts(&merge)};
}

struct reconciled reconcile(const struct agent_config *self, const struct generated_file *file, const char *last,
                            const char *agents) {
  if (text_equal(agents, file->text) || (last ? text_equal(agents, last) : file->fixed || file->withheld)) {
    return (struct reconciled){file->text};
  }
  if (file->fixed) {
    return (struct reconciled){file->text, "is the sandbox's own, so it was made afresh"};
  }
  return document_is_json(file->name) || document_is_toml(file->name) ? by_key(self, file, last, agents)
                                                                      : by_line(self->plan->arena, file, last, agents);
}
