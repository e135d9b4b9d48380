#include "feature/net/answers.h"

#include "base/digest.h"
#include "base/json.h"
#include "base/path.h"
#include "host/conversation.h"
#include "host/names.h"

#include <stdlib.h>

enum { ANSWER_FORMAT = 1, LARGEST_ANSWER = 1 << 16 };

const char *const answer_names[] = {"no", "once", "buffer", "project", NULL};

/* An agent's answers are its own, whichever editor has started it. */
static const char *own_directory(struct host *host) {
  return host->agent || !host->conversation ? name_file(host, "hosts") : conversation_path(host, "hosts");
}

const char *answers_directory(const struct plan *plan, enum answer answer) {
  const char *project = path_join(plan->arena, "hosts", digest(plan->arena, plan->workspace->path, 32));
  const char *directory = answer == ANSWER_PROJECT  ? host_own(plan->host, BASE_STATE, project)
                          : answer == ANSWER_BUFFER ? own_directory(plan->host)
                                                    : NULL;
  /* With the editor guard off, a command could answer for itself there. */
  return directory && plan_judge(plan, directory).access != ACCESS_WRITE ? directory : NULL;
}

bool answer_is_kept(struct arena *arena, const char *directory, const char *target) {
  static const char label[] = "\"version\":";
  const char *version = strstr(file_text(arena, path_join(arena, directory, target), LARGEST_ANSWER, ""), label);
  return version && strtol(version + strlen(label), NULL, 10) == ANSWER_FORMAT;
}

enum answer answers_find(const struct plan *plan, const char *target) {
  for (enum answer answer = ANSWER_BUFFER; answer <= ANSWER_PROJECT; answer++) {
    const char *directory = answers_directory(plan, answer);
    if (directory && answer_is_kept(plan->arena, directory, target)) {
      return answer;
    }
  }
  return ANSWER_NO;
}

bool answer_keep(struct arena *arena, const char *directory, const struct plan *plan, const char *target,
                 struct failure *why) {
  if (!directory) {
    return fail(why, "%s is allowed for this command only: there is no place for the answer that commands cannot write",
                target);
  }
  struct value *record = value_map(arena);
  value_set_number(arena, record, "version", ANSWER_FORMAT);
  value_set_string(arena, record, "workspace", plan->workspace->path);
  value_set_string(arena, record, "target", target);
  const char *text = text_format(arena, "%s\n", json_write(arena, record));
  return file_replace(arena, path_join(arena, directory, target), text, strlen(text)) ||
         fail_errno(why, "%s is allowed for this command only: cannot write in %s", target, directory);
}

bool answers_forget(struct host *host, struct failure *why) {
  const char *editor = conversation_path(host, "");
  struct directory buffers = {0};
  (void)(editor && directory_list(host->arena, editor, &buffers)); /* no directory, no answers */
  list_each(buffer, &buffers) {
    const char *path = text_format(host->arena, "%s%s/hosts", editor, buffer->name);
    if (!tree_remove(path)) {
      return fail_errno(why, "cannot remove %s", path);
    }
  }
  return true;
}
