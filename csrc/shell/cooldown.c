#include "shell/cooldown.h"

#include "os/descriptor.h"
#include "shell/arguments.h"

#include <ctype.h>
#include <limits.h>
#include <strings.h>
#include <time.h>

static const struct setting {
  const char *variable;
  enum cooldown_unit unit;
  enum manager manager;
  const char *option; /* npm's */
  size_t shortest;    /* npm takes any abbreviation that is unambiguous */
} settings[] = {
    {"npm_config_before", UNIT_DATE, MANAGER_NPM, "before", 2},
    {"npm_config_enjoy_by", UNIT_DATE, MANAGER_NPM, "enjoy-by", 3},
    {"npm_config_min_release_age", UNIT_DAYS, MANAGER_NPM, "min-release-age", 2},
    {"npm_config_min_release_age_exclude", UNIT_EXEMPTION, MANAGER_NPM, "min-release-age-exclude", 16},
    {"pnpm_config_minimum_release_age", UNIT_MINUTES, MANAGER_PNPM},
    {"npm_config_minimum_release_age", UNIT_MINUTES, MANAGER_PNPM},
    {YARN_AGE, UNIT_MINUTES_OR_SPAN, MANAGER_YARN},
    {UV_CUTOFF, UNIT_DATE_OR_SPAN, MANAGER_UV},
    {UV_CUTOFF, UNIT_DATE_OR_SPAN, MANAGER_UV_PIP},
    {"PIP_UPLOADED_PRIOR_TO", UNIT_DATE_OR_SPAN, MANAGER_PIP},
};

const char *cooldown_cutoff(struct arena *arena, unsigned days) {
  time_t then = time(NULL) - (time_t)days * DAY_SECONDS;
  then = then < 0 ? 0 : then;
  struct tm date = {0};
  gmtime_r(&then, &date);
  return text_format(arena, "%04d-%02d-%02dT00:00:00Z", date.tm_year + 1900, date.tm_mon + 1, date.tm_mday);
}

/* No cutoff lies before 1970. */
static double least_age(unsigned days) {
  double age = (double)days * DAY_SECONDS, oldest = (double)time(NULL) - DAY_SECONDS;
  return age < oldest ? age : oldest;
}

/* A value as strict as ours has to pass: npm hands the date on to the npm that prepares a git dependency. */
static bool shortens(unsigned days, enum cooldown_unit unit, const char *value) {
  struct cooldown given = cooldown_read(value, unit);
  return !given.text || given.age < least_age(days);
}

static void take_stricter(struct cooldown *strictest, struct cooldown other) {
  *strictest = other.text && other.age >= strictest->age ? other : *strictest;
}

struct cooldown cooldown_strictest(const struct config_search *search, unsigned days, enum manager manager) {
  struct cooldown strictest = {NULL, UNIT_DAYS, least_age(days)};
  take_stricter(&strictest, cooldown_configured(search, manager));
  for (const struct setting *setting = settings; setting < settings + COUNT_OF(settings); setting++) {
    if (setting->manager == manager) {
      char *capitals = text_copy(search->arena, setting->variable);
      for (char *letter = capitals; *letter; letter++) {
        *letter = (char)toupper((unsigned char)*letter);
      }
      take_stricter(&strictest, cooldown_read(search->variable(search->context, capitals), setting->unit));
      take_stricter(&strictest, cooldown_read(search->variable(search->context, setting->variable), setting->unit));
    }
  }
  return strictest;
}

const char *cooldown_value(const struct config_search *search, unsigned days, enum manager manager) {
  struct cooldown strictest = cooldown_strictest(search, days, manager);
  if (manager == MANAGER_PNPM || manager == MANAGER_YARN || manager == MANAGER_BUN) {
    return text_format(search->arena, "%.0f", strictest.age / (manager == MANAGER_BUN ? 1 : 60));
  }
  if (!strictest.text) {
    return cooldown_cutoff(search->arena, days);
  }
  if (manager != MANAGER_NPM) {
    return strictest.text;
  }
  /* npm ignores a date that it cannot read, so it is given one of ours. A date's age counts from its midnight. */
  double whole = (strictest.age + (strictest.unit == UNIT_DATE ? 0 : DAY_SECONDS - 1)) / DAY_SECONDS;
  return cooldown_cutoff(search->arena, whole < UINT_MAX ? (unsigned)whole : UINT_MAX);
}

/* A variable of the user's that is strict enough stays as it is, and uv's shim then leaves uv alone. */
static void add_uv_variables(const struct config_search *search, unsigned days, struct strings *variables) {
  struct arena *arena = search->arena;
  const char *theirs = search->variable(search->context, UV_CUTOFF);
  if (theirs && !shortens(days, UNIT_DATE_OR_SPAN, theirs)) {
    list_push(arena, variables, text_format(arena, UV_CUTOFF "=%s", theirs));
    return;
  }
  const char *ours = cooldown_value(search, days, MANAGER_UV);
  strings_add(arena, variables, text_format(arena, UV_CUTOFF "=%s", ours),
              text_format(arena, UV_CUTOFF_OURS "=%s", ours),
              theirs ? text_format(arena, UV_CUTOFF_REPLACED "=%s", theirs) : NULL);
}

struct strings cooldown_variables(const struct config_search *search, unsigned days) {
  struct arena *arena = search->arena;
  struct config_search anywhere = *search;
  anywhere.directory = NULL;
  struct strings variables = {0};
  strings_add(arena, &variables,
              text_format(arena, "npm_config_before=%s", cooldown_value(&anywhere, days, MANAGER_NPM)),
              text_format(arena, "pnpm_config_minimum_release_age=%s", cooldown_value(&anywhere, days, MANAGER_PNPM)),
              text_format(arena, "PIP_UPLOADED_PRIOR_TO=%s", cooldown_value(search, days, MANAGER_PIP)));
  add_uv_variables(&anywhere, days, &variables);
  return variables;
}

static const struct setting *setting_of(struct arena *arena, const char *variable) {
  size_t length = strcspn(variable, "=");
  char *name = text_slice(arena, variable, length);
  for (char *dash = name; (dash = strchr(dash, '-'));) {
    *dash = '_';
  }
  for (const struct setting *setting = settings; setting < settings + COUNT_OF(settings); setting++) {
    if (variable[length] && strcasecmp(name, setting->variable) == 0) {
      return setting;
    }
  }
  return NULL;
}

bool cooldown_is_npm_variable(struct arena *arena, const char *variable) {
  const struct setting *setting = setting_of(arena, variable);
  return setting && setting->manager == MANAGER_NPM;
}

bool cooldown_shortened_by(struct arena *arena, unsigned days, const char *variable) {
  const struct setting *setting = setting_of(arena, variable);
  return setting && shortens(days, setting->unit, strchr(variable, '=') + 1);
}

static bool option_shortens(unsigned days, const char *option, const char *next) {
  option += strspn(option, "-");
  const char *negated = text_after(option, "no-"), *name = negated ? negated : option;
  size_t length = strcspn(name, "=");
  const char *value = name[length] ? name + length + 1 : next;
  for (const struct setting *setting = settings; setting < settings + COUNT_OF(settings); setting++) {
    if (setting->option && length >= setting->shortest && strncmp(setting->option, name, length) == 0) {
      return negated || !value || shortens(days, setting->unit, value);
    }
  }
  return false;
}

bool cooldown_overridden(unsigned days, const char *program, const char *const *words) {
  bool may_be_value = false;
  for (; *words && !text_equal(*words, "--"); words++) {
    bool option = **words == '-';
    if (option && option_shortens(days, *words, words[1])) {
      return true;
    }
    if (!option && !may_be_value && text_equal(program, "npx")) {
      return false; /* the rest are the package's own */
    }
    may_be_value = option && !strchr(*words, '=') && !among("-y --yes --no -q --quiet -s --silent", *words);
  }
  return false;
}
