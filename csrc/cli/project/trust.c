/* `trust`: shows how the project's files loosen the policy, and records the user's answer. */
#include "cli/cli.h"

#include "base/path.h"
#include "base/version.h"
#include "cli/project/appraisal.h"
#include "os/descriptor.h"
#include "report/trust_page.h"
#include "request/trust.h"

#include <stdlib.h>
#include <strings.h>
#include <termios.h>
#include <unistd.h>

/* Trusting a file brings the next one into view, so the files are read again after each. */
enum { MOST_ROUNDS = 64 };

struct session {
  struct invocation *invocation;
  struct strings settled, accepted; /* the paths that have been dealt with, and those of them that were trusted */
  bool matched;                     /* --digest has named a file */
  bool waiting, changed;            /* a file is still not trusted; although it was accepted */
};

static const struct value *describe(struct host *host, const struct appraisal *appraisal) {
  struct arena *arena = host->arena;
  struct value *item = value_map(arena);
  value_set_string(arena, item, "path", appraisal->file->path);
  value_set_string(arena, item, "name", path_shorten(arena, host_home(host), appraisal->file->path));
  value_set_string(arena, item, "state", project_state_names[appraisal->state]);
  value_set_string(arena, item, "digest", trust_project_digest(host, appraisal->file));
  value_set(arena, item, "difference", value_from_strings(arena, appraisal->difference.items));
  value_set(arena, item, "for_agents", value_from_strings(arena, appraisal->for_agents.items));
  value_set(arena, item, "since_trusted", value_from_strings(arena, appraisal->since_trusted.items));
  return item;
}

static void say(const struct invocation *invocation, const char *text) {
  if (invocation->json.count == 0) {
    (void)print(text, 0);
  }
}

static bool is_on_terminal(const struct invocation *invocation) {
  return invocation->json.count == 0 && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
}

/* What was typed ahead, or pasted along with the command, is no answer. */
static bool user_agrees(struct arena *arena) {
  char line[256];
  if (tcflush(STDIN_FILENO, TCIFLUSH) != 0 || print("\nTrust this file? [y/N] ", EXIT_SUCCESS) != EXIT_SUCCESS) {
    return false;
  }
  ssize_t length = descriptor_read(STDIN_FILENO, line, sizeof line);
  const char *answer = text_trimmed(arena, text_slice(arena, line, length > 0 ? (size_t)length : 0));
  (void)print(length > 0 ? "" : "\n", 0);
  return strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0;
}

static const char *conclusion(const struct invocation *invocation, enum project_state state) {
  switch (state) {
  case PROJECT_HARMLESS:
    return "It needs no trust.\n";
  case PROJECT_TRUSTED:
    return "\nYou have trusted it. flemma-sandbox trust --revoke takes that back.\n";
  case PROJECT_LOCKED:
    return "\nIt cannot be trusted while your settings have sandbox.locked.\n";
  default:
    return is_on_terminal(invocation) ? "Not trusted.\n"
                                      : "\nNot trusted. Run this on a terminal to be asked, or add --yes.\n";
  }
}

/* What is recorded is the text that was read and shown, whatever the file holds by now. */
static bool settle(struct session *self, struct host *host, const struct appraisal *appraisal, bool *recorded,
                   struct failure *why) {
  const struct invocation *invocation = self->invocation;
  const struct value *item = describe(host, appraisal);
  const char *digest = option_value(&invocation->digest);
  bool named = digest && text_equal(digest, value_get_string(item, "digest"));
  say(invocation, self->settled.count > 0 ? "\n" : "");
  say(invocation, page_text(host->arena, trust_page(host->arena, item)));
  list_push(host->arena, &self->settled, appraisal->file->path);
  self->matched |= named;
  *recorded = appraisal->state != PROJECT_LOCKED &&
              (digest ? named
                      : appraisal->state == PROJECT_UNTRUSTED &&
                            (invocation->yes.count > 0 || (is_on_terminal(invocation) && user_agrees(host->arena))));
  if (*recorded && !appraisal_accept(host, appraisal, why)) {
    return false;
  }
  strings_add(host->arena, &self->accepted, *recorded ? appraisal->file->path : NULL);
  say(invocation, *recorded ? "Trusted.\n" : digest ? "" : conclusion(invocation, appraisal->state));
  return true;
}

/* Returns the files as they stand in the end. */
static const struct value *go_through(struct session *self, struct failure *why) {
  for (int round = 0; round < MOST_ROUNDS; round++) {
    struct host *host = project_host(self->invocation, why);
    if (!host) {
      return NULL;
    }
    struct value *files = value_list(host->arena);
    bool recorded = false;
    self->waiting = false;
    for (size_t i = 0; i < host->project->files.count && !recorded; i++) {
      const struct project_file *file = &host->project->files.items[i];
      struct appraisal appraisal;
      if (!appraise(host, file, &appraisal, why) ||
          (!strings_contain(&self->settled, file->path) && !settle(self, host, &appraisal, &recorded, why))) {
        return NULL;
      }
      self->waiting |= appraisal.state > PROJECT_TRUSTED;
      self->changed |= !recorded && appraisal.state > PROJECT_TRUSTED && strings_contain(&self->accepted, file->path);
      value_append(host->arena, files, describe(host, &appraisal));
    }
    if (!recorded) {
      return files;
    }
  }
  fail(why, "the project has too many policy files");
  return NULL;
}

static int refuse(const struct invocation *invocation, int status, const char *reason) {
  struct value *report = value_map(invocation->arena);
  value_set_number(invocation->arena, report, "version", 1);
  value_set_string(invocation->arena, report, "error", reason);
  return invocation->json.count > 0 ? print_json(invocation->arena, report, status)
                                    : complain(invocation->arena, status, reason);
}

/* It reads no file, so that it works for one that is broken, or gone. */
static int revoke_trust(const struct invocation *invocation) {
  struct arena *arena = invocation->arena;
  const char *given = option_value(&invocation->project_dir), *path = invocation_path(invocation, given ? given : "");
  if (!path) {
    return refuse(invocation, EXIT_USAGE, "the working directory no longer exists; change to one that does");
  }
  struct host *host = host_new(arena, path, invocation->program);
  struct value *report = value_map(arena), *files = value_list(arena);
  for (const struct node *directory = walk_path(host, path).node; directory; directory = directory->parent) {
    const char *folder = trust_project_folder(host, directory), *file = path_join(arena, directory->path, PROJECT_FILE);
    struct failure why;
    if (access(folder, F_OK) != 0) {
      continue;
    }
    if (!tree_remove(folder) && !fail_errno(&why, "cannot remove %s", folder)) {
      return refuse(invocation, EXIT_FAILURE, why.message);
    }
    value_append(arena, files, value_string(arena, file));
    file = path_shorten(arena, host_home(host), file);
    say(invocation, text_format(arena, "%s is no longer trusted.\n", text_inert(arena, file, strlen(file))));
  }
  say(invocation, files->count == 0 ? "Nothing is trusted here.\n" : "");
  value_set_number(arena, report, "version", 1);
  value_set(arena, report, "revoked", files);
  return invocation->json.count > 0 ? print_json(arena, report, EXIT_SUCCESS) : EXIT_SUCCESS;
}

int command_trust(struct invocation *invocation) {
  struct arena *arena = invocation->arena;
  struct session session = {invocation};
  struct failure why;
  bool by_digest = invocation->digest.count > 0;
  if ((invocation->yes.count > 0) + by_digest + (invocation->revoke.count > 0) > 1) {
    return complain(arena, EXIT_USAGE, "give only one of --yes, --digest and --revoke");
  }
  if (is_inside_sandbox(arena)) {
    return refuse(invocation, EXIT_FAILURE,
                  "this is inside a sandbox, which has no say in what is trusted; run it in another terminal");
  }
  if (invocation->revoke.count > 0) {
    return revoke_trust(invocation);
  }
  const struct value *files = go_through(&session, &why);
  if (!files) {
    return refuse(invocation, EXIT_USAGE, why.message);
  }
  if (by_digest && !session.matched) {
    return refuse(invocation, EXIT_FAILURE,
                  PROJECT_FILE " has changed since it was shown, and is not trusted; look again");
  }
  say(invocation, files->count == 0 ? "There is no " PROJECT_FILE " in the workspace or above it.\n" : "");
  if (session.changed && invocation->json.count == 0) {
    complain(arena, 0, PROJECT_FILE " has changed since it was shown, and the new version is not trusted; look again");
  }
  struct value *report = value_map(arena);
  value_set_number(arena, report, "version", 1);
  value_set(arena, report, "files", files);
  int status = session.waiting ? EXIT_FAILURE : EXIT_SUCCESS;
  return invocation->json.count > 0 ? print_json(arena, report, status) : status;
}
