#include "feature/slurm/text/names.h"

#include "feature/slurm/text/request.h"

#include <stdlib.h>

#define TAG_START "[flemma1:"

enum {
  PROJECT_AT = sizeof TAG_START - 1,
  SESSION_AT = PROJECT_AT + TAG_DIGITS + 1,
  TAG_LENGTH = SESSION_AT + TAG_DIGITS + 1,
  LONGEST_ID = 10,
  WIDEST_NUMBER = 10,
};

static const char digits[] = "0123456789";

const char *tag_write(struct arena *arena, const char *project, const char *session) {
  return text_format(arena, TAG_START "%s:%s]", project, session);
}

static bool is_tag(const char *text) {
  return text_after(text, TAG_START) && strnlen(text, TAG_LENGTH) == TAG_LENGTH && text[SESSION_AT - 1] == ':' &&
         text[TAG_LENGTH - 1] == ']';
}

bool tag_matches(const char *comment, const char *project, const char *session) {
  size_t length = strlen(comment);
  const char *tag = length >= TAG_LENGTH ? comment + length - TAG_LENGTH : "";
  return is_tag(tag) && text_after(tag + PROJECT_AT, project) && (!session || text_after(tag + SESSION_AT, session));
}

const char *tags_remove(struct arena *arena, const char *listing) {
  struct buffer kept = {.arena = arena};
  for (const char *tag; (tag = strstr(listing, TAG_START));) {
    buffer_append(&kept, listing, (size_t)(tag - listing) + !is_tag(tag));
    listing = tag + (is_tag(tag) ? TAG_LENGTH : 1);
  }
  buffer_add(&kept, listing);
  return buffer_text(&kept);
}

/* Where the job that starts the text ends, or NULL. "5+1" is not taken: it is job 6 by another name. */
static const char *end_of_job(const char *text) {
  size_t length = strspn(text, digits);
  if (length == 0 || length > LONGEST_ID || *text == '0') {
    return NULL;
  }
  text += length;
  if (text_after(text, "_[")) {
    text += 2 + strspn(text + 2, "0123456789,-:%");
    if (*text++ != ']') {
      return NULL;
    }
  } else if (*text == '_') {
    text += 1 + strspn(text + 1, "0123456789*");
  }
  if (*text == '.') {
    text += 1 + strspn(text + 1, "0123456789abcdefghijklmnopqrstuvwxyz");
  }
  return !*text || *text == ',' ? text : NULL;
}

bool job_list_read(struct arena *arena, const char *list, struct strings *jobs, struct failure *why) {
  do {
    const char *end = end_of_job(list);
    if (!end) {
      return fail(why, "Invalid job id %.80s", list);
    }
    list_push(arena, jobs, text_slice(arena, list, (size_t)(end - list)));
    list = end + (*end == ',');
  } while (*list);
  return true;
}

bool is_task_number(const char *stream) {
  return *stream && !stream[strspn(stream, digits)];
}

static const struct specifier {
  char letter;
  bool numeric;
  const char *variable, *otherwise, *fallback;
} specifiers[] = {
    {'A', true, "SLURM_ARRAY_JOB_ID", "SLURM_JOB_ID", ""},
    {'a', true, "SLURM_ARRAY_TASK_ID", NULL, "4294967294"},
    {'j', true, "SLURM_JOB_ID", NULL, ""},
    {'J', true, "SLURM_JOB_ID", NULL, ""},
    {'s', true, "SLURM_STEP_ID", NULL, "batch"},
    {'n', true, "SLURM_NODEID", NULL, "0"},
    {'t', true, "SLURM_PROCID", NULL, "0"},
    {'N', false, "SLURMD_NODENAME", NULL, ""},
    {'u', false, "SLURM_JOB_USER", "USER", ""},
    {'x', false, "SLURM_JOB_NAME", NULL, ""},
};

static bool add_specified(struct buffer *name, char letter, size_t width, const struct strings *variables) {
  for (const struct specifier *row = specifiers; row < specifiers + COUNT_OF(specifiers); row++) {
    if (row->letter == letter) {
      const char *value = variables_get(variables, row->variable), *step = variables_get(variables, "SLURM_STEP_ID");
      value = value || !row->otherwise ? value : variables_get(variables, row->otherwise);
      for (size_t length = value ? strlen(value) : width; row->numeric && length < width; length++) {
        buffer_add(name, "0");
      }
      buffer_add(name, value ? value : row->fallback);
      buffer_add(name, letter == 'J' && step ? text_format(name->arena, ".%s", step) : "");
      return true;
    }
  }
  return false;
}

const char *pattern_expand(struct arena *arena, const char *pattern, const struct strings *variables) {
  struct buffer name = {.arena = arena};
  bool literal = strchr(pattern, '\\'); /* a backslash anywhere turns the specifiers off */
  for (; *pattern; pattern++) {
    if (*pattern == '%' && !literal) {
      const char *letter = pattern + 1 + strspn(pattern + 1, digits);
      size_t width = letter > pattern + 1 ? strtoul(pattern + 1, NULL, 10) : 0;
      if (add_specified(&name, *letter, width < WIDEST_NUMBER ? width : WIDEST_NUMBER, variables)) {
        pattern = letter;
        continue;
      }
      pattern += pattern[1] == '%';
    }
    buffer_append(&name, pattern, *pattern != '\\');
  }
  return buffer_text(&name);
}
