/* `allow`: which sandbox is meant, and the list of grants. */
#include "cli/cli.h"

#include "base/path.h"
#include "base/version.h"
#include "cli/project/save.h"
#include "feature/net/answers.h"
#include "os/file.h"
#include "policy/net_rule.h"
#include "report/page.h"
#include "sandbox/lasting/allow.h"
#include "sandbox/lasting/roster.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { LONGEST_PROCESS_STAT = 4096 };

static const char from_inside[] =
    "this is inside a sandbox, which cannot grant itself anything; run it in another terminal";

struct subjects {
  struct subject *items;
  size_t count, capacity;
};

/* Whether enter is among our ancestors. The kernel keeps 15 characters of its name. */
bool is_inside_sandbox(struct arena *arena) {
  for (const char *process = "self"; *process != '0';) {
    const char *stat = file_text(arena, text_format(arena, "/proc/%s/stat", process), LONGEST_PROCESS_STAT, "");
    const char *end = strrchr(stat, ')');
    if (!end || strlen(end) < strlen(") S 0")) {
      return false;
    }
    if (strstr(stat, " (flemma-sandbox-) ")) {
      return true;
    }
    process = text_format(arena, "%ld", strtol(end + strlen(") S "), NULL, 10));
  }
  return false;
}

/* The innermost workspace around the directory. One that holds home is no project that a directory could be part of. */
static const char *project_around(struct host *host, const struct value *open, const char *directory) {
  const char *project = NULL, *home = walk_path(host, host_home(host)).node->path;
  list_each(item, open) {
    const char *workspace = page_field(item->value, "workspace");
    bool around =
        text_equal(workspace, directory) || (path_contains(workspace, directory) && !path_contains(workspace, home));
    project = around && (!project || path_contains(project, workspace)) ? workspace : project;
  }
  return project;
}

static struct strings names_in(struct arena *arena, const struct value *open, const char *project) {
  struct strings names = {0};
  list_each(item, open) {
    bool belongs = !project || text_equal(page_field(item->value, "workspace"), project);
    strings_add(arena, &names, belongs ? page_field(item->value, "name") : NULL);
  }
  return names;
}

static bool add_named(struct host *host, const struct evaluator *evaluator, const char *name, struct subjects *subjects,
                      struct failure *why) {
  list_push(host->arena, subjects, (struct subject){0});
  return subject_named(host, evaluator, name, &subjects->items[subjects->count - 1], why);
}

/* A chat has its grants whether or not its sandbox is open, so the editor's settings are the subject. */
static bool add_editor(const struct invocation *invocation, const struct evaluator *evaluator,
                       struct subjects *subjects, struct failure *why) {
  const struct value *encoded = NULL;
  struct job job = {0};
  if (!job_read(invocation->arena, option_value(&invocation->job), &encoded, why) ||
      !job_decode_work(invocation->arena, encoded, invocation->program, evaluator, &job, why)) {
    return false;
  }
  list_push(invocation->arena, subjects, (struct subject){job.sandbox.request});
  return true;
}

static bool add_project(struct invocation *invocation, const char *project, struct subjects *subjects,
                        struct failure *why) {
  struct request *request = arena_new(invocation->arena, struct request);
  strings_add(invocation->arena, &invocation->project_dir, project);
  list_push(invocation->arena, subjects, (struct subject){request});
  return invocation_inquiry(invocation, request, why);
}

static bool add_by_directory(struct invocation *invocation, struct host *host, const struct evaluator *evaluator,
                             bool grants, struct subjects *subjects, struct failure *why) {
  struct arena *arena = invocation->arena;
  const char *directory = invocation_path(invocation, "");
  if (!directory) {
    return fail(why, "the working directory no longer exists; change to one that does");
  }
  const struct value *open = roster_read(host, NULL);
  const char *project = project_around(host, open, directory);
  bool always = invocation->always.count > 0;
  struct strings names = project || !always ? names_in(arena, open, project) : (struct strings){0};
  if (open->count == 0 && is_inside_sandbox(arena)) {
    return fail(why, "%s", from_inside);
  }
  if (grants && !always && names.count != 1) {
    return names.count == 0
               ? fail(why, "no sandbox is open here; with --always, the project has the grant from its next launch on")
               : fail(why, "several sandboxes are open: %s. Choose one with --name%s",
                      strings_join(arena, &names, ", "),
                      project ? ", or grant to the whole project with --always" : "");
  }
  bool takes_them = names.count == 1 || (project && !grants);
  for (size_t i = 0; takes_them && i < names.count; i++) {
    if (!add_named(host, evaluator, names.items[i], subjects, why)) {
      return false;
    }
  }
  return (takes_them && (project || grants)) || add_project(invocation, project, subjects, why);
}

/* To grant takes exactly one; to list or take back, all of the project's. */
static bool find_subjects(struct invocation *invocation, const struct evaluator *evaluator, bool grants,
                          struct subjects *subjects, struct failure *why) {
  struct host *host = host_new(invocation->arena, "/", invocation->program);
  const char *name = option_value(&invocation->name);
  if (invocation->job.count > 0 && !add_editor(invocation, evaluator, subjects, why)) {
    return false;
  }
  const struct request *editor = subjects->count > 0 ? subjects->items[0].request : NULL;
  if (!name || (editor && editor->host->name && text_equal(name, editor->host->name))) {
    return editor || add_by_directory(invocation, host, evaluator, grants, subjects, why);
  }
  const char *lock = editor && grants ? grants_lock(editor->host, editor->policy) : NULL;
  subjects->count = 0;
  return (!lock || fail(why, "Cannot grant anything: %s", lock)) &&
         (add_named(host, evaluator, name, subjects, why) ||
          (is_inside_sandbox(host->arena) && fail(why, "%s", from_inside)));
}

static struct value *describe(const struct host *host, const struct grant *grant) {
  struct arena *arena = host->arena;
  struct value *item = value_map(arena);
  value_set_string(arena, item, "kind", grant_kind_names[grant->kind]);
  value_set_string(arena, item, "target", grant->target);
  value_set_string(arena, item, "scope", grant_scope_names[grant->scope]);
  value_set_string(arena, item, "sandbox", grant->scope == SCOPE_SANDBOX ? host->name : NULL);
  value_set_string(arena, item, "workspace", host->workspace);
  value_set_string(arena, item, "objection", grant->objection);
  return item;
}

static const char *answers_in(const struct plan *plan, enum grant_scope scope) {
  return answers_directory(plan, scope == SCOPE_PROJECT ? ANSWER_PROJECT : ANSWER_BUFFER);
}

/* A host that was allowed when the sandbox asked is a grant to the user, though it is kept elsewhere. */
static struct grants with_answers(const struct plan *plan, const struct grants *grants) {
  struct grants all = {0};
  for (enum grant_scope scope = SCOPE_PROJECT; scope <= SCOPE_SANDBOX; scope++) {
    const char *directory = answers_in(plan, scope);
    struct strings files = directory ? directory_paths(plan->arena, directory, "", "") : (struct strings){0};
    list_each(grant, grants) {
      if (grant->scope == scope) {
        list_push(plan->arena, &all, *grant);
      }
    }
    list_each(file, &files) {
      list_push(plan->arena, &all, (struct grant){GRANT_HOST, scope, path_name(*file)});
    }
  }
  return all;
}

static bool revoke_answers(const struct plan *plan, const struct wish *wish, struct allowance *done,
                           struct failure *why) {
  struct destination to;
  if (wish->publish || wish->ssh || *wish->text == '/' || !network_names_destination(wish->text, &to)) {
    return true;
  }
  const char *target = destination_text(plan->arena, &to);
  for (enum grant_scope scope = SCOPE_PROJECT; scope <= SCOPE_SANDBOX; scope++) {
    const char *directory = answers_in(plan, scope);
    bool removed = directory && unlink(path_join(plan->arena, directory, target)) == 0;
    if (directory && !removed && errno != ENOENT) {
      return fail_errno(why, "cannot remove %s from %s", target, directory);
    }
    if (removed && !done->changed) {
      *done = (struct allowance){{GRANT_HOST, scope, target},
                                 true,
                                 true,
                                 text_format(plan->arena, "Your answer about %s is forgotten.", target)};
    }
  }
  return true;
}

static int list(const struct invocation *invocation, const struct subjects *subjects) {
  struct arena *arena = invocation->arena;
  struct value *report = value_map(arena), *items = value_list(arena);
  struct page page = page_new(arena);
  struct strings headings = {0};
  list_each(subject, subjects) {
    struct host *host = subject->request->host;
    struct grants grants = grants_read(host);
    struct failure why;
    const struct plan *bare = plan_without_grants(subject->request, &why);
    if (!bare) {
      return complain(arena, EXIT_FAILURE, why.message);
    }
    (void)policy_with_grants(bare, &grants);
    grants = with_answers(bare, &grants);
    struct strings shown = headings;
    list_each(grant, &grants) {
      const char *heading = grant->scope == SCOPE_PROJECT ? text_format(arena, "Project %s", bare->workspace->path)
                                                          : text_format(arena, "Sandbox %s", host->name);
      if (strings_contain(&shown, heading)) {
        continue;
      }
      if (!strings_contain(&headings, heading)) {
        list_push(arena, &headings, heading);
        page_heading(&page, heading);
      }
      value_append(arena, items, describe(host, grant));
      page_row(&page, grant_kind_names[grant->kind], (struct chunk){grant_label(arena, grant)},
               grant->objection ? text_format(arena, "does not count: %s", grant->objection) : NULL);
    }
  }
  const char *text = items->count > 0 ? page_text(arena, page.lines) : "Nothing is granted.\n";
  value_set_number(arena, report, "version", 1);
  value_set(arena, report, "grants", items);
  value_set(arena, report, "lines", invocation->job.count > 0 ? page.lines : NULL);
  return invocation->json.count > 0 ? print_json(arena, report, EXIT_SUCCESS) : print(text, EXIT_SUCCESS);
}

static bool save(struct invocation *invocation, const struct subjects *subjects, struct saved *saved,
                 struct failure *why) {
  struct grants all = {0};
  const struct plan *bare = NULL;
  list_each(subject, subjects) {
    struct grants grants = grants_read(subject->request->host);
    if (!(bare = plan_without_grants(subject->request, why))) {
      return false;
    }
    (void)policy_with_grants(bare, &grants);
    grants = with_answers(bare, &grants);
    list_each(grant, &grants) {
      grant->objection = grant->objection ? grant->objection : objection_to_sharing(bare, grant, &grants);
      list_push(invocation->arena, &all, *grant);
    }
  }
  return bare && save_grants(invocation, bare, &all, saved, why);
}

/* A file of that name wins over a host, as it does for `why`. A tilde is left when the shell was kept from it. */
static const char *spell_out(const struct invocation *invocation, struct host *host, const char *word) {
  struct destination to;
  bool exists = access(word, F_OK) == 0;
  if (!exists && network_names_destination(word, &to)) {
    return word;
  }
  bool in_home = !exists && (text_equal(word, "~") || text_after(word, "~/"));
  return in_home ? text_format(host->arena, "%s%s", host_home(host), word + 1) : invocation_path(invocation, word);
}

static int tell(const struct invocation *invocation, const struct host *host, const struct allowance *done) {
  struct arena *arena = invocation->arena;
  struct value *report = describe(host, &done->grant);
  value_set_number(arena, report, "version", 1);
  value_set_boolean(arena, report, "changed", done->changed);
  value_set_boolean(arena, report, "live", done->live);
  value_set_string(arena, report, "text", done->text);
  return invocation->json.count > 0
             ? print_json(arena, report, EXIT_SUCCESS)
             : print(text_format(arena, "%s\n", text_inert(arena, done->text, strlen(done->text))), EXIT_SUCCESS);
}

static int refuse(const struct invocation *invocation, const char *reason) {
  struct value *report = value_map(invocation->arena);
  value_set_number(invocation->arena, report, "version", 1);
  value_set_string(invocation->arena, report, "error", reason);
  return invocation->json.count > 0 ? print_json(invocation->arena, report, EXIT_FAILURE)
                                    : complain(invocation->arena, EXIT_FAILURE, reason);
}

static int revoke_all(const struct invocation *invocation, const struct subjects *subjects, const struct wish *wish) {
  struct allowance all = {0};
  const struct host *host = NULL;
  list_each(subject, subjects) {
    struct allowance done;
    struct failure why;
    if (!allow_revoke(subject, wish, &done, &why) || !revoke_answers(subject->request->plan, wish, &done, &why)) {
      return refuse(invocation, why.message);
    }
    if (done.changed && host) {
      all.text = text_format(invocation->arena, "%s %s", all.text, done.text);
      all.live &= done.live;
    } else if (done.changed) {
      all = done;
      host = subject->request->host;
    }
  }
  return host ? tell(invocation, host, &all)
              : refuse(invocation, text_format(invocation->arena,
                                               "%s has not been granted; allow --list shows what has", wish->text));
}

static const char *misuse(const struct invocation *invocation) {
  size_t targets = invocation->operands.count + invocation->publish.count + invocation->ssh.count;
  if (invocation->save.count > 0) {
    size_t others = invocation->revoke.count + invocation->read.count + invocation->list.count;
    return targets + others + invocation->always.count > 0 ? "--save takes nothing to grant; grant it first" : NULL;
  }
  if (invocation->list.count > 0) {
    return targets + invocation->revoke.count + invocation->read.count > 0 ? "--list takes nothing to grant" : NULL;
  }
  if (targets != 1 || (invocation->operands.count > 0 && !*invocation->operands.items[0])) {
    return "allow takes one of PATH, HOST:PORT, --publish PORT and --ssh HOST";
  }
  if (invocation->publish.count > 0 && !port_parse(option_value(&invocation->publish))) {
    return "--publish takes a port, from 1 to 65535";
  }
  return NULL;
}

int command_allow(struct invocation *invocation) {
  struct arena *arena = invocation->arena;
  struct evaluator evaluator = forking_evaluator(arena);
  struct subjects subjects = {0};
  struct failure why;
  struct allowance done;
  bool lists = invocation->list.count > 0, revokes = invocation->revoke.count > 0, saves = invocation->save.count > 0;
  if (misuse(invocation)) {
    return complain(arena, EXIT_USAGE, text_format(arena, "%s; see flemma-sandbox allow --help", misuse(invocation)));
  }
  if (!find_subjects(invocation, &evaluator, !lists && !revokes && !saves, &subjects, &why) || !subjects.items) {
    return refuse(invocation, why.message);
  }
  if (lists) {
    return list(invocation, &subjects);
  }
  if (saves) {
    struct saved saved;
    return save(invocation, &subjects, &saved, &why) ? print_saved(invocation, &saved)
                                                     : refuse(invocation, why.message);
  }
  struct wish wish = {option_value(&invocation->publish), invocation->publish.count > 0, invocation->read.count > 0,
                      invocation->always.count > 0};
  if (invocation->ssh.count > 0) {
    wish.text = option_value(&invocation->ssh);
    wish.ssh = true;
  } else if (!wish.publish && !(wish.text = spell_out(invocation, host_new(arena, "/", invocation->program),
                                                      invocation->operands.items[0]))) {
    return refuse(invocation, "the working directory no longer exists; give an absolute path");
  }
  if (wish.read_only && *wish.text != '/') {
    return complain(arena, EXIT_USAGE, "--read is for a path");
  }
  if (revokes) {
    return revoke_all(invocation, &subjects, &wish);
  }
  return allow_grant(subjects.items, &evaluator, &wish, &done, &why)
             ? tell(invocation, subjects.items[0].request->host, &done)
             : refuse(invocation, why.message);
}
