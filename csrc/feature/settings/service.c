/* Finishes the copies of tools' config files, which rules/tool_settings.c has planned. */
#include "sandbox/service.h"

#include "base/digest.h"
#include "base/path.h"
#include "feature/settings/documents.h"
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

/* The copy in a directory of its own, under the name that the tool looks for. Returns the directory. */
static const char *store_under_name(const struct plan *plan, const struct substitute *file, struct failure *why) {
  const char *directory = text_format(plan->arena, "%s.d", host_stored_path(plan->host, file->contents));
  const char *path = path_join(plan->arena, directory, file->tool->name);
  bool stored = text_equal(file_text(plan->arena, path, LARGEST_TOOL_FILE, "\n\n"), file->contents) ||
                file_replace(plan->arena, path, file->contents, strlen(file->contents)) ||
                fail_errno(why, "cannot write %s", path);
  return stored ? directory : NULL;
}

static void name_copy(struct plan *plan, const struct tool_file *tool, const char *variable, const char *copy) {
  struct arena *arena = plan->arena;
  if (tool->option) {
    list_push(arena, &plan->extensions,
              (struct extension){variable, "", text_format(arena, " %s%s", tool->option, copy)});
  } else if (text_equal(variable, "XDG_CONFIG_DIRS")) {
    if (!host_variable(plan->host, variable)) {
      strings_add_once(arena, &plan->variables, "XDG_CONFIG_DIRS=/etc/xdg");
    }
    list_push(arena, &plan->extensions, (struct extension){variable, text_format(arena, "%s:", copy), ""});
  } else {
    strings_add(arena, &plan->variables, text_format(arena, "%s=%s", variable, copy));
  }
}

/* Where nothing can be mounted, a variable or a link in the project's caches leads the tool to the copy. */
static bool lead_to_copy(struct setup *setup, struct plan *plan, const struct substitute *file, struct failure *why) {
  const char *variable = file->variable ? file->variable : file->tool->variable;
  bool by_name = !file->variable && file->tool->name;
  const char *copy = by_name ? store_under_name(plan, file, why) : host_store(plan->host, file->contents, why);
  if (!copy) {
    return false;
  }
  if (setup->choice->builtin->without_mounts) {
    strings_add(plan->arena, &setup->options, "--allow", "read", copy);
  }
  if (variable) {
    name_copy(plan, file->tool, variable, copy);
  }
  list_each(link, &plan->links) {
    if (text_equal(plan_judge(plan, link->target).path, file->path)) {
      strings_add(plan->arena, &setup->options, "--link", copy, link->path);
    }
  }
  return true;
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
    file.contents = file.contents ? file.contents : cut_document(self, plan, &file);
    if (file.contents && file.tool && !backend->covers) {
      if (!lead_to_copy(setup, plan, &file, why)) {
        return NULL;
      }
      file.contents = NULL;
    }
    if (file.contents || (file.tool && !backend->covers)) { /* which a note may be about */
      list_push(plan->arena, &plan->substitutes, file);
    }
  }
  return plan;
}

const struct service settings_service = {.size = sizeof(struct settings), .start = start, .amend = amend};
