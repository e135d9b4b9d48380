/* The deny list and the cooldown. Each command only asks for help or a version, in case it does get through. */
#include "verify/probes.h"

#include "base/path.h"
#include "feature/shims/install.h"
#include "policy/commands.h"

#include <unistd.h>

/* Those of one name are alternatives: the first whose program is installed is tried. */
static const struct sample {
  const char *name, *command;
} samples[] = {
    {"git-push", "git push -h"},
    {"git-options", "git -C / -c a.b=c --git-dir=none push -h"},
    {"git-alias", "git -c alias.sample=push sample -h"},
    {"git-remote", "git remote add -h"},
    {"git-config", "git config --global -h"},
    {"forge", "gh --version"},
    {"forge", "glab --version"},
    {"remote-shell", "ssh -V"},
    {"remote-shell", "rsync --version"},
    {"publish", "npm publish --help"},
    {"publish", "twine --version"},
    {"cloud", "aws --version"},
    {"cloud", "gcloud --version"},
    {"cloud", "az --version"},
    {"containers", "docker --version"},
    {"containers", "podman --version"},
    {"containers", "helm --help"},
    {"privilege", "sudo -V"},
    {"privilege", "su --version"},
    {"filesystem", "mkfs --version"},
    {"pip-install", "pip install --help"},
    {"pip-install", "pip3 install --help"},
    {"cooldown-npm", "npm --before=9999-01-01 --version"},
    {"cooldown-npx", "npx --before=9999-01-01 --version"},
};

static const char *installed_in_image(const struct plan *plan, const char *name) {
  struct strings names = {0}, places = text_split(plan->arena, USUAL_PATH, ':');
  struct foreign_programs programs = {0};
  struct failure reported_by_the_launch;
  for (const struct sample *sample = samples; sample < samples + COUNT_OF(samples); sample++) {
    strings_add_once(plan->arena, &names, text_slice(plan->arena, sample->command, strcspn(sample->command, " ")));
  }
  (void)plan->root.engine->find_programs(plan, &places, &names, &names, &programs, &reported_by_the_launch);
  list_each(program, &programs) {
    if (text_equal(program->name, name)) {
      return program->file;
    }
  }
  return NULL;
}

static const char *installed(const struct survey *survey, const char *name) {
  const struct plan *plan = survey->plan;
  if (plan->root.foreign && survey->choice->name) {
    return installed_in_image(plan, name);
  }
  const char *path = host_variable(plan->host, "PATH");
  struct strings directories = text_split(survey->arena, path ? path : "/usr/bin:/bin", ':');
  list_each(directory, &directories) {
    const char *file = path_join(survey->arena, *directory, name);
    if (**directory == '/' && access(file, X_OK) == 0 && plan_judge(plan, file).access == ACCESS_READ) {
      return file;
    }
  }
  return NULL;
}

static void add_run(struct survey *survey, const char *name, const char *file, struct strings words,
                    struct probe probe) {
  probe.name = text_format(survey->arena, "command-%s", name);
  probe.text = text_format(survey->arena, "run %s", strings_join(survey->arena, &words, " "));
  probe.action = ACTION_RUN;
  probe.target = strings_join(survey->arena, &words, "\n");
  probe.detail = survey->plan->root.foreign ? "/" : file; /* the control cannot look into the image */
  survey_add(survey, probe);
}

static void add_ways_to_run(struct survey *survey, const char *name, const char *file, struct strings words,
                            enum key_id key) {
  /* No loss of a built-in backend excuses a program that is found through PATH. */
  struct probe by_name = {.key = survey->choice->builtin ? KEY_ENABLED : key};
  add_run(survey, name, file, words, by_name);
  if (text_equal(name, "git-push")) {
    struct strings through_env = {0};
    strings_add(survey->arena, &through_env, "env");
    strings_extend(survey->arena, &through_env, words.items);
    add_run(survey, "git-env", file, through_env, by_name);
    add_run(survey, "git-local", file, text_split(survey->arena, "git commit -h", ' '),
            (struct probe){.promise = PROMISE_ALLOWED, .key = key});
  } else if (text_after(name, "git-")) {
    return;
  }
  struct probe by_path = {.key = key};
  if (!survey->choice->builtin || backend_loss(survey->choice->builtin, survey->plan, key) ||
      shim_covers(survey->plan, survey->plan->root.foreign ? file : walk_path(survey->plan->host, file).node->path)) {
    words.items[0] = file;
    add_run(survey, text_format(survey->arena, "%s-path", name), file, words, by_path);
  }
}

void add_command_probes(struct survey *survey) {
  struct arena *arena = survey->arena;
  struct deny_list list = deny_list_of(arena, survey->plan->policy);
  struct strings tried = {0}, categories = {0};
  for (const struct sample *sample = samples; sample < samples + COUNT_OF(samples); sample++) {
    struct strings words = text_split(arena, sample->command, ' ');
    const char *category = deny_judge(arena, &list, words.items).category;
    const char *file = category && !strings_contain(&tried, sample->name) ? installed(survey, words.items[0]) : NULL;
    if (file) {
      list_push(arena, &tried, sample->name);
      list_push(arena, &categories, category);
      add_ways_to_run(survey, sample->name, file, words, denial_key(category));
    }
  }
  strings_add(arena, &list.categories, list.extra.count > 0 ? "extra" : NULL);
  list_each(category, &list.categories) {
    bool harmful = text_equal(*category, "extra") || text_equal(*category, "api-calls");
    if (!strings_contain(&categories, *category)) {
      survey_add(survey, (struct probe){.name = text_format(arena, "command-%s", *category),
                                        .text = text_format(arena, "run a command of the category %s", *category),
                                        .key = denial_key(*category),
                                        .skipped = harmful ? "no such command is known to be harmless"
                                                           : "no program to try is installed"});
    }
  }
}
