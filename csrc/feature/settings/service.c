/* Finishes the copies of tools' config files, which rules/tool_settings.c has planned. */
#include "sandbox/service.h"

#include "feature/settings/documents.h"
#include "feature/settings/unmounted.h"
#include "rules/tool_settings.h"

#include <errno.h>

struct settings {
  struct sandbox *sandbox;
};

static bool start(void *state, struct sandbox *sandbox, struct failure *why) {
  (void)why;
  ((struct settings *)state)->sandbox = sandbox;
  return true;
}

static const char *cut_document(const struct settings *self, const struct plan *plan, const struct substitute *file) {
  const struct node *node = walk_path(plan->host, file->path).node;
  struct redaction redaction = tool_file_redaction(plan, node);
  struct buffer contents = {.arena = plan->arena};
  const char *copy = NULL;
  if (node_read(node, LARGEST_TOOL_FILE, &contents)) {
    copy = redact_document(&redaction, file->tool->format, buffer_text(&contents));
  } else {
    redaction.problem = strerror(errno);
  }
  if (!copy) {
    sandbox_alarm(self->sandbox,
                  text_format(plan->arena, "%s.", tool_file_warning(plan, file->path, redaction.problem)));
  }
  return copy;
}

static const struct plan *amend(void *state, const struct plan *planned, struct failure *why) {
  const struct settings *self = state;
  struct setup *setup = &self->sandbox->setup;
  const struct backend *backend = setup->choice->builtin;
  bool any = false;
  list_each(file, &planned->substitutes) {
    any |= file->tool != NULL;
  }
  if (!any || !backend) {
    return planned;
  }
  struct plan *plan = plan_amend(planned);
  memset(&plan->substitutes, 0, sizeof plan->substitutes);
  list_each(each, &planned->substitutes) {
    struct substitute file = *each;
    file.contents = file.tool && !file.contents ? cut_document(self, plan, &file) : file.contents;
    if (file.contents) {
      list_push(plan->arena, &plan->substitutes, file);
    }
  }
  return backend->covers || lead_to_copies(setup, plan, why) ? plan : NULL;
}

const struct service settings_service = {.size = sizeof(struct settings), .start = start, .amend = amend};
