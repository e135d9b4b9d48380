/* What a Plan reads on the machine. The first byte chooses the file or the list that the rest stands for. */
#include "pretend.h"

#include "backend/backend.h"
#include "backend/launch.h"
#include "backend/limits.h"
#include "backend/ssh_config.h"
#include "feature/agent/agent.h"
#include "feature/shims/survey.h"
#include "report/doctor.h"

#define SECRET "kept-from-the-sandbox"

static struct plan *plan_with(struct arena *arena, enum key_id key, const struct value *value) {
  return pretend_plan(arena, "default", key, value);
}

static struct plan *plan_plainly(struct arena *arena) {
  struct plan *plan = plan_with(arena, KEY_ENABLED, value_boolean(arena, true));
  require(plan);
  return plan;
}

static const char *substitute_for(const struct plan *plan, const char *path) {
  list_each(substitute, &plan->substitutes) {
    if (text_equal(substitute->path, path)) {
      return substitute->contents;
    }
  }
  return NULL;
}

/* Whatever precedes it, a credential helper does not reach the copy. */
static void seed_git_config(struct arena *arena, const char *text) {
  const char *config = text_format(arena, "%s\n\n[credential]\n\thelper = " SECRET "\n", text);
  plant(planted.path, config, strlen(config));
  const char *copy =
      substitute_for(pretend_plan(arena, "hardened", KEY_NETWORK, value_boolean(arena, false)), planted.path);
  require(copy && (strstr(text, SECRET) || !strstr(copy, SECRET)));
}

/* Nobody else's line is kept, and a group names no members. */
static void filter_accounts(struct arena *arena, const char *text) {
  const char *accounts = text_format(arena, "%s\nother:x:4242:4242:" SECRET ":/:/\nstaff:x:50:" SECRET "\n", text);
  plant(planted.path, accounts, strlen(accounts));
  const char *copy = substitute_for(plan_with(arena, KEY_FILTER_PASSWD, value_boolean(arena, true)), planted.path);
  require(copy && (strstr(text, SECRET) || !strstr(copy, SECRET) || strstr(planted.path, "nsswitch")));
}

/* Nothing in git's files makes hooks or anything outside the project writable. */
static void guard(struct arena *arena, const char *text) {
  (void)text;
  struct plan *plan = plan_with(arena, KEY_RW_PATHS, value_from_strings(arena, WORDS(PROJECT)));
  require(plan && plan_judge(plan, HOME "/.bashrc").access != ACCESS_WRITE &&
          plan_judge(plan, PROJECT "/.git/hooks/pre-commit").access != ACCESS_WRITE);
}

static void hide_slurm(struct arena *arena, const char *text) {
  (void)text;
  struct plan *plan = plan_with(arena, KEY_SLURM_DIRECT, value_boolean(arena, false));
  require(plan && plan_judge(plan, planted.path).access == ACCESS_HIDDEN);
}

static void find_logins(struct arena *arena, const char *text) {
  const char *config = text_format(arena, "%s\nurl = https://me:" SECRET "@host/\n", text);
  plant(planted.path, config, strlen(config));
  struct plan *plan = plan_plainly(arena);
  struct checkup checkup = {arena, plan->host, plan, .section = "", .findings = value_list(arena)};
  check_secrets(&checkup);
  list_each(finding, checkup.findings) {
    require(strstr(text, SECRET) || !strstr(value_get_string(finding->value, "text"), SECRET));
  }
}

static void follow_ssh_includes(struct arena *arena, const char *text) {
  (void)text;
  struct setup setup = {plan_with(arena, KEY_GUARD_SECRETS, value_boolean(arena, false))};
  ssh_config_rebind(&setup);
  require(setup.files.count >= 1);
}

static void read_first_line(struct arena *arena, const char *text) {
  (void)text;
  struct plan *plan = plan_with(arena, KEY_COMMANDS_DENY, value_from_strings(arena, WORDS("git-remote")));
  require(plan && agent_installation(plan->host, planted.path).count > 0);
  struct shims shims = {0};
  require(shims_survey(plan, true, &shims, &(struct failure){0}));
  list_each(shim, &shims) {
    require(!shim->interpreter || !strchr(shim->interpreter, '\n'));
  }
}

static void read_kernel_tables(struct arena *arena, const char *text) {
  (void)text;
  struct plan *plan = plan_with(arena, KEY_LIMIT_PROCESSES, value_number(arena, 100));
  struct launch launch = {0};
  require(plan && limit_mechanism(plan, KEY_LIMIT_PROCESSES));
  struct choice choice = {"firejail", &firejail_backend, "/usr/bin/firejail"};
  require(!firejail_backend.compile(&(struct setup){plan, &choice}, &launch, &(struct failure){0}) ||
          launch.argv.count > 1);
}

static void load_modules(struct arena *arena, const char *text) {
  (void)text;
  static unsigned long calls; /* the last answer is kept, under the module's name */
  struct plan *plan =
      plan_with(arena, KEY_MODULES, value_from_strings(arena, WORDS(text_format(arena, "m%lu", calls++))));
  require(!plan || plan->host->module_environment.count < planted.size);
}

/* Entries and globs. None of these lists can make anything writable. */
static void match_entries(struct arena *arena, const char *text) {
  static const enum key_id keys[] = {KEY_HIDDEN_PATHS, KEY_RO_PATHS, KEY_DEVICES_DENY, KEY_DENIED_RW_PATHS,
                                     KEY_ENV_BLOCK};
  struct strings entries = text_split(arena, text, '\n');
  struct plan *plan = plan_with(arena, keys[entries.count % COUNT_OF(keys)], value_from_strings(arena, entries.items));
  require(!plan || plan_judge(plan, HOME "/.ssh/conf.d/a").access != ACCESS_WRITE);
}

static const struct {
  const char *path;
  void (*check)(struct arena *arena, const char *text);
} readers[] = {
    {HOME "/.gitconfig", seed_git_config},
    {HOME "/.gitconfig", find_logins},
    {HOME "/.ssh/config", follow_ssh_includes},
    {"/etc/passwd", filter_accounts},
    {"/etc/group", filter_accounts},
    {"/etc/nsswitch.conf", filter_accounts},
    {"/etc/slurm/slurm.conf", hide_slurm},
    {PROJECT "/.git/config", guard},
    {PROJECT "/.git/commondir", guard},
    {PROJECT "/.gitmodules", guard},
    {"/usr/bin/git", read_first_line},
    {"/proc/self/mountinfo", read_kernel_tables},
    {"/proc/self/cgroup", read_kernel_tables},
    {OUTPUT, load_modules},
    {OUTPUT, match_entries},
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  if (size == 0) {
    return -1;
  }
  struct arena arena = fuzz_arena(size);
  size_t reader = bytes[0] % COUNT_OF(readers);
  const char *text = text_slice(&arena, (const char *)bytes + 1, size - 1);
  plant(readers[reader].path, text, size - 1);
  readers[reader].check(&arena, text);
  arena_release(&arena);
  return 0;
}
