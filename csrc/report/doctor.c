#include "report/doctor.h"

#include "backend/registry.h"
#include "base/path.h"
#include "base/version.h"
#include "os/build.h"
#include "os/platform.h"
#include "plan/feature.h"
#include "report/page.h"

#include <unistd.h>

static const struct chunk levels[] = {
    [LEVEL_OK] = {"ok", "good"},
    [LEVEL_INFO] = {"info", "faint"},
    [LEVEL_WARNING] = {"warning", "warning"},
    [LEVEL_ERROR] = {"error", "bad"},
};

/* A backend's complaint suggests several causes. These files say which it is. */
static const struct obstacle {
  const char *backend, *file;
  const char *holds, *lacks; /* its whole text, or a word that is missing from it */
  const char *cure;
} obstacles[] = {
    {"bwrap", "/proc/sys/user/max_user_namespaces", "0", NULL,
     "User namespaces are switched off. As root: sysctl user.max_user_namespaces=15000"},
    {"bwrap", "/proc/sys/kernel/unprivileged_userns_clone", "0", NULL,
     "User namespaces are for root only. As root: sysctl kernel.unprivileged_userns_clone=1"},
    {"bwrap", "/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1", NULL,
     "AppArmor restricts user namespaces. As root, put `abi <abi/4.0>, profile bwrap /usr/bin/bwrap "
     "flags=(unconfined) { userns, }` in /etc/apparmor.d/bwrap and run `apparmor_parser -r` on it; or, for every "
     "program: sysctl kernel.apparmor_restrict_unprivileged_userns=0"},
    {"landlock", "/sys/kernel/security/lsm", NULL, "landlock",
     "Landlock is not among the kernel's security modules. Add it to lsm= on the kernel's command line"},
};

void checkup_add(struct checkup *checkup, enum level level, const char *text, const char *cure) {
  struct value *finding = value_map(checkup->arena);
  value_set_string(checkup->arena, finding, "section", checkup->section);
  value_set_string(checkup->arena, finding, "level", levels[level].text);
  value_set_string(checkup->arena, finding, "text", text);
  value_set_string(checkup->arena, finding, "cure", cure);
  value_append(checkup->arena, checkup->findings, finding);
  checkup->failed |= level == LEVEL_ERROR;
}

static void check_build(struct checkup *self) {
  struct arena *arena = self->arena;
  const char *build = path_parent(arena, self->host->program), *root = path_parent(arena, build);
  const char *newer = build_newer_source(arena, path_join(arena, build, "stamp"), path_join(arena, root, "csrc"));
  const char *cure = text_format(arena, "Run `make` in %s, then restart Neovim", root);
  const char *missing = access(self->host->enter, X_OK) != 0                          ? self->host->enter
                        : platform_is_linux() && access(self->host->proxy, X_OK) != 0 ? self->host->proxy
                                                                                      : NULL;
  if (missing) {
    checkup_add(self, LEVEL_ERROR, text_format(arena, "%s is missing", missing), cure);
  } else if (newer) {
    checkup_add(self, LEVEL_ERROR, text_format(arena, "The build is stale: %s is newer", newer), cure);
  } else {
    checkup_add(self, LEVEL_OK, "flemma-sandbox " FLEMMA_VERSION " is built", NULL);
  }
}

static const char *find_obstacle(struct arena *arena, const char *backend) {
  for (const struct obstacle *obstacle = obstacles; obstacle < obstacles + COUNT_OF(obstacles); obstacle++) {
    struct buffer contents = {.arena = arena};
    if (text_equal(obstacle->backend, backend) && file_read(obstacle->file, 4096, &contents)) {
      const char *text = text_trimmed(arena, buffer_text(&contents));
      if (obstacle->holds ? text_equal(text, obstacle->holds) : !strstr(text, obstacle->lacks)) {
        return obstacle->cure;
      }
    }
  }
  return NULL;
}

static bool is_chosen(const struct checkup *self, const char *name) {
  const char *chosen = value_get_string(self->status, "backend");
  return chosen && text_equal(chosen, name);
}

/* Each is proved afresh, chosen or not. That one is absent matters only if it would have been preferred. */
static void check_builtin(struct checkup *self, const struct backend *backend) {
  struct arena *arena = self->arena;
  const char *chosen_name = value_get_string(self->status, "backend");
  const struct backend *chosen = chosen_name ? backend_named(chosen_name) : NULL;
  struct choice choice = {.name = backend->name, .builtin = backend};
  struct failure why;
  bool found = backend_locate(self->plan, &choice, &why);
  if (found && backend_prove(self->plan, &choice, &why)) {
    checkup_add(self, LEVEL_OK,
                text_format(arena, "Backend %s works%s%s%s", backend->name,
                            is_chosen(self, backend->name) ? ", and is in use" : "", choice.program ? ": " : "",
                            choice.program ? choice.program : ""),
                NULL);
    return;
  }
  bool missed = !chosen_name || (chosen && chosen->priority < backend->priority && backend == backend_at(0));
  checkup_add(self, missed ? LEVEL_WARNING : LEVEL_INFO,
              text_format(arena, "Backend %s cannot be used: %s", backend->name, why.message),
              found || !backend->install ? find_obstacle(arena, backend->name) : NULL);
}

static bool was_reported(const struct checkup *self, const char *passed_over) {
  const char *reason = strstr(passed_over, ": ");
  list_each(finding, self->findings) {
    if (reason && text_ends_with(value_get_string(finding->value, "text"), reason)) {
      return true;
    }
  }
  return false;
}

static void check_backends(struct checkup *self) {
  const char *chosen = value_get_string(self->status, "backend");
  for (size_t i = 0; self->plan && backend_at(i); i++) {
    if (backend_suits_root(backend_at(i), self->plan)) {
      check_builtin(self, backend_at(i));
    }
  }
  if (chosen && !value_get_string(self->status, "program") && !backend_named(chosen)) {
    checkup_add(self, LEVEL_OK,
                text_format(self->arena, "Backend %s is in use, on its own word; %s tries it", chosen,
                            host_command(self->host, "verify")),
                NULL);
  }
  list_each(other, value_get_items(self->status, "passed_over")) {
    if (!was_reported(self, other->value->string)) {
      checkup_add(self, LEVEL_INFO, text_format(self->arena, "Not used: %s", other->value->string), NULL);
    }
  }
  list_each(loss, value_get_items(self->status, "losses")) {
    checkup_add(self, LEVEL_WARNING, text_format(self->arena, "Not enforced: %s", loss->value->string),
                chosen && backend_named(chosen) && backend_named(chosen)->covers
                    ? "Set sandbox.strict = true to refuse instead"
                    : "Use bwrap, or set sandbox.strict = true to refuse instead");
  }
}

static void check_features(struct checkup *self) {
  features_each(feature) {
    if ((*feature)->check) {
      (*feature)->check(self);
    }
  }
}

static void check_policy(struct checkup *self) {
  const struct value *status = self->status;
  const char *state = value_get_string(status, "state"), *error = value_get_string(status, "error");
  if (value_get_string(status, "project_refusal")) {
    checkup_add(self, LEVEL_ERROR, "Commands are refused", value_get_string(status, "project_refusal"));
  } else if (state && text_equal(state, "off")) {
    checkup_add(self, LEVEL_WARNING, "The sandbox is disabled",
                self->host->module ? "Run :Flemma sandbox:enable, or remove sandbox.enabled = false"
                                   : "Remove enabled = false, or the profile \"off\"");
  } else if (error) {
    checkup_add(self, LEVEL_ERROR,
                state && text_equal(state, "unconfined") ? "Commands run unconfined" : "Commands are refused", error);
  } else {
    checkup_add(self, LEVEL_OK, text_format(self->arena, "Profile %s is in force", value_get_string(status, "profile")),
                NULL);
  }
  list_each(warning, value_get_items(status, "warnings")) {
    checkup_add(self, LEVEL_WARNING, warning->value->string, NULL);
  }
  if (value_get_string(status, "too_wide")) {
    checkup_add(self, LEVEL_WARNING, "bash is not auto-approved", value_get_string(status, "too_wide"));
  }
  list_each(risk, value_get_items(status, "risks")) {
    checkup_add(self, LEVEL_INFO, risk->value->string, NULL);
  }
}

const struct value *doctor_report(struct request *request, const struct value *status) {
  static const struct {
    const char *name;
    void (*check)(struct checkup *checkup);
  } sections[] = {{"Build", check_build},
                  {"Backends", check_backends},
                  {"Features", check_features},
                  {"Policy", check_policy},
                  {"Secrets", check_secrets}};
  struct arena *arena = request->host->arena;
  struct failure in_the_status;
  struct checkup self = {arena, request->host, request_plan(request, &in_the_status), status,
                         .findings = value_list(arena)};
  for (size_t i = 0; i < COUNT_OF(sections); i++) {
    self.section = sections[i].name;
    sections[i].check(&self);
  }
  struct value *report = value_map(arena);
  value_set_number(arena, report, "version", DOCTOR_FORMAT);
  value_set_boolean(arena, report, "ok", !self.failed);
  value_set(arena, report, "findings", self.findings);
  return report;
}

const struct value *doctor_page(struct arena *arena, const struct value *report) {
  struct page page = page_new(arena);
  const char *section = "";
  list_each(item, value_get_items(report, "findings")) {
    const struct value *finding = item->value;
    if (!text_equal(section, value_get_string(finding, "section"))) {
      page_heading(&page, section = value_get_string(finding, "section"));
    }
    for (const struct chunk *level = levels; level < levels + COUNT_OF(levels); level++) {
      if (text_equal(level->text, value_get_string(finding, "level"))) {
        page_wrap(&page, (struct chunk){text_format(arena, "  %-8s ", level->text), level->tone},
                  (struct chunk){value_get_string(finding, "text"), NULL});
      }
    }
    if (value_get_string(finding, "cure")) {
      page_wrap(&page, (struct chunk){"           -> ", "label"},
                (struct chunk){value_get_string(finding, "cure"), NULL});
    }
  }
  return page.lines;
}
