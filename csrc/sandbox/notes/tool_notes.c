#include "sandbox/notes/tool_notes.h"

#include "base/path.h"
#include "os/descriptor.h"
#include "rules/installation.h"
#include "sandbox/notes/advice.h"
#include "shell/deny.h"

#include <fcntl.h>

enum { NOT_FOUND = 127, LONGEST_FIRST_LINE = 255 };

static const char *const no_program[] = {"not found", "nknown command", "bad interpreter", NULL};
/* npm, pnpm, bun, uv, pip and Yarn. */
static const char *const no_version[] = {"ENOVERSIONS",
                                         "ETARGET",
                                         "MATCHING_VERSION",
                                         "by minimum-release-age",
                                         "exclude-newer",
                                         "No solution found",
                                         "No matching distribution",
                                         "quarantined",
                                         NULL};
static const char *const no_browser[] = {"No usable sandbox", "SUID sandbox helper", "move to new namespace", NULL};

static void look_for(const struct plan *plan, struct scanner *scanner, enum symptom symptom, const char *const *texts) {
  for (; *texts; texts++) {
    list_push(plan->arena, &scanner->needles, (struct needle){symptom, *texts});
  }
}

void tool_notes_prepare(const struct plan *plan, struct scanner *scanner) {
  look_for(plan, scanner, SYMPTOM_NO_PROGRAM, no_program);
  look_for(plan, scanner, SYMPTOM_NO_BROWSER, no_browser);
  look_for(plan, scanner, SYMPTOM_BLOCKED, WORDS(DENIAL_START));
  if (policy_number(plan->policy, KEY_COOLDOWN_DAYS) > 0) {
    look_for(plan, scanner, SYMPTOM_NO_VERSION, no_version);
  }
}

/* Where the name leads on the host, or NULL. */
static const char *locate(const struct plan *plan, const struct exec_spec *exec, const char *name) {
  const char *path = host_variable(plan->host, "PATH"),
             *start = exec->directory ? exec->directory : plan->workspace->path;
  struct strings directories = text_split(plan->arena, strchr(name, '/') || !path ? start : path, ':');
  list_each(directory, &directories) {
    const char *file = path_anchor(plan->arena, path_anchor(plan->arena, start, *directory), name);
    struct walk walk = walk_path(plan->host, file);
    if (is_executable_file(&walk)) {
      return file;
    }
  }
  return NULL;
}

static const char *interpreter_of(const struct plan *plan, const char *script) {
  char start[LONGEST_FIRST_LINE + 1] = "";
  cleanup_fd int fd = access_reaches_host(plan_judge(plan, script).access) ? file_open_regular(script, O_RDONLY) : -1;
  const char *path = fd >= 0 && descriptor_read(fd, start, LONGEST_FIRST_LINE) > 0 ? text_after(start, "#!") : NULL;
  path = path ? path + strspn(path, " \t") : "";
  return *path == '/' ? text_slice(plan->arena, path, strcspn(path, " \t\r\n")) : NULL;
}

/* Shells put the name between colons, before the error or after it; env and Python put it in quotes. */
static void add_names(struct arena *arena, struct strings *names, const char *line) {
  struct strings fields = text_split(arena, line, ':');
  for (size_t i = 1; i < fields.count; i++) {
    const char *field = fields.items[i] + strspn(fields.items[i], " '\"‘");
    const char *name = text_slice(arena, field, strcspn(field, "'\"’"));
    if (*name && (*name == '/' || !strchr(name, ' '))) {
      strings_add_once(arena, names, name);
    }
  }
}

struct strings missing_programs(const struct plan *plan, const struct exec_spec *exec, const struct scanner *scanner,
                                const struct outcome *outcome) {
  struct strings names = {0}, paths = {0};
  if (plan->root.foreign) {
    return paths;
  }
  strings_add(plan->arena, &names, outcome->code == NOT_FOUND ? exec->command.items[0] : NULL);
  const enum symptom symptoms[] = {SYMPTOM_NO_PROGRAM, SYMPTOM_MISSING};
  for (size_t i = 0; i < COUNT_OF(symptoms); i++) {
    for (size_t j = 0; j < scanner->counts[symptoms[i]]; j++) {
      add_names(plan->arena, &names, scanner->suspects[symptoms[i]][j].line);
    }
  }
  list_each(name, &names) {
    const char *program = locate(plan, exec, *name);
    strings_add(plan->arena, &paths, program, program ? interpreter_of(plan, program) : NULL);
  }
  return paths;
}

static bool any_line_has(const struct scanner *scanner, enum symptom symptom, const char *text) {
  for (size_t i = 0; i < scanner->counts[symptom]; i++) {
    if (strstr(scanner->suspects[symptom][i].line, text)) {
      return true;
    }
  }
  return false;
}

/* Whether it looks as if a program tried to write a new file beside this one, or to rename one over it. */
static bool was_replaced(const struct node *file, const char *command, const struct scanner *scanner,
                         const struct outcome *outcome) {
  bool beside = false;
  list_each(refusal, &outcome->refusals) {
    const char *name = text_equal(refusal->kind, "write") ? text_after(refusal->target, file->parent->path) : NULL;
    beside |=
        name && *name == '/' && !strchr(name + 1, '/') &&
        (strstr(name, file->name) || strstr(name, "tmp") || text_after(name, "/sed") || strstr(command, file->name));
  }
  /* sed names only its temporary file, and perl no file at all. */
  bool unplaced =
      outcome->refusals.count == 0 &&
      (any_line_has(scanner, SYMPTOM_BUSY, file->parent->path) ||
       (strstr(command, file->name) && scanner->counts[SYMPTOM_READ_ONLY] + scanner->counts[SYMPTOM_BUSY] > 0));
  return beside || unplaced || any_line_has(scanner, SYMPTOM_READ_ONLY, file->path) ||
         any_line_has(scanner, SYMPTOM_BUSY, file->name);
}

static void note_single_files(const struct plan *plan, const char *command, const struct scanner *scanner,
                              struct outcome *outcome) {
  list_each(region, &plan->regions) {
    const struct node *file = region->node;
    if (!region->boundary || region->access != ACCESS_WRITE || file->kind != NODE_FILE ||
        !was_replaced(file, command, scanner, outcome)) {
      continue;
    }
    const char *allow = advise_allow(plan, "", file->parent->path);
    const char *grant = node_contains(file->parent, plan->home)
                            ? ""
                            : text_format(plan->arena, " Or the user can grant %s with %s.", file->parent->path,
                                          allow ? allow : "policy.rw_paths");
    list_push(plan->arena, &outcome->notes,
              text_format(plan->arena,
                          "%s is granted as a single file, so it can be written but not replaced, as sed -i and atomic "
                          "saves do. Write it in place: make the new text in /tmp, then `cat /tmp/NEW > FILE`.%s",
                          file->path, grant));
    return;
  }
}

/* Every entry of /snap/bin is a link to snap itself, which needs snapd and a privileged helper. */
static void note_snap(const struct plan *plan, const struct exec_spec *exec, const char *command,
                      struct outcome *outcome) {
  const char *path = host_variable(plan->host, "PATH");
  for (const char *at = command; path && strstr(path, "/snap/bin") && *at; at += strspn(at, " \t\n;&|()'\"")) {
    const char *name = text_slice(plan->arena, at, strcspn(at, " \t\n;&|()'\""));
    const char *program = *name ? locate(plan, exec, name) : NULL;
    if (program && strstr(program, "/snap/bin/") && text_equal(walk_path(plan->host, program).node->name, "snap")) {
      list_push(
          plan->arena, &outcome->notes,
          text_format(plan->arena,
                      "%s is a snap, and snap cannot start programs inside a sandbox. Run a classic snap's program "
                      "directly, from /snap/NAME/current/bin; for any other, the user has to install it another way.",
                      program));
      return;
    }
    at += strlen(name);
  }
}

static void note_libraries(const struct plan *plan, const struct scanner *scanner, struct outcome *outcome) {
  bool narrow = !plan->root.foreign && !access_reaches_host(plan_region(plan, plan->home)->access);
  if (narrow && any_line_has(scanner, SYMPTOM_MISSING, "cannot open shared object")) {
    list_push(plan->arena, &outcome->notes,
              "The library may lie where the sandbox has no sight. If `ldd` finds it outside, the user can add its "
              "directory to policy.ro_paths.");
  }
}

static void note_denials(const struct plan *plan, const struct scanner *scanner, struct outcome *outcome) {
  for (const char *const *category = deny_categories; *category; category++) {
    if (any_line_has(scanner, SYMPTOM_BLOCKED, text_format(plan->arena, DENIAL_START "%s:", *category))) {
      list_push(plan->arena, &outcome->notes,
                text_format(plan->arena, "The user can run that outside, or remove \"%s\" from policy.commands.deny.",
                            *category));
    }
  }
  if (any_line_has(scanner, SYMPTOM_BLOCKED, DENIAL_START "extra:")) {
    list_push(plan->arena, &outcome->notes, "The user can run that outside, or remove it from policy.commands.extra.");
  }
}

void tool_notes(const struct plan *plan, const struct exec_spec *exec, const struct scanner *scanner,
                struct outcome *outcome) {
  const char *command = strings_join(plan->arena, &exec->command, " ");
  note_single_files(plan, command, scanner, outcome);
  note_libraries(plan, scanner, outcome);
  note_denials(plan, scanner, outcome);
  if (outcome->code != 0 && !plan->root.foreign) {
    note_snap(plan, exec, command, outcome);
  }
  if (scanner->counts[SYMPTOM_NO_VERSION] > 0) {
    list_push(
        plan->arena, &outcome->notes,
        text_format(plan->arena,
                    "The sandbox has package managers ignore releases younger than %g days (policy.cooldown_days), "
                    "which may be why none matched. Take an older release; if the new one is needed, the user can "
                    "install it outside, or lower that setting.",
                    policy_number(plan->policy, KEY_COOLDOWN_DAYS)));
  }
  if (scanner->counts[SYMPTOM_NO_BROWSER] > 0) {
    list_push(plan->arena, &outcome->notes,
              "Chromium cannot start its own sandbox within this one, which confines it anyway. Give it --no-sandbox; "
              "in Puppeteer, launch({ args: [\"--no-sandbox\"] }).");
  }
}
