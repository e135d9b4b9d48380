#include "command/cooldown.h"

#include "command/arguments.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

enum { DAY = 24 * 60 * 60, DATE_LENGTH = sizeof "2026-01-31" - 1 };

#define NPM_PREFIX "npm_config_"

enum unit { UNIT_DATE, UNIT_DATE_OR_SPAN, UNIT_DAYS, UNIT_MINUTES, UNIT_EXEMPTION };

static const struct setting {
  const char *variable;
  enum unit unit;
  bool ours;          /* we set it */
  const char *option; /* npm's */
  size_t shortest;    /* npm takes any abbreviation that is unambiguous */
} settings[] = {
    {"npm_config_before", UNIT_DATE, true, "before", 2},
    {"npm_config_enjoy_by", UNIT_DATE, false, "enjoy-by", 3},
    {"npm_config_min_release_age", UNIT_DAYS, false, "min-release-age", 2},
    {"npm_config_min_release_age_exclude", UNIT_EXEMPTION, false, "min-release-age-exclude", 16},
    {"pnpm_config_minimum_release_age", UNIT_MINUTES, true},
    {"UV_EXCLUDE_NEWER", UNIT_DATE_OR_SPAN, true},
    {"PIP_UPLOADED_PRIOR_TO", UNIT_DATE_OR_SPAN, true},
};

const char *cooldown_cutoff(struct arena *arena, unsigned days) {
  time_t then = time(NULL) - (time_t)days * DAY;
  then = then < 0 ? 0 : then;
  struct tm date = {0};
  gmtime_r(&then, &date);
  return text_format(arena, "%04d-%02d-%02dT00:00:00Z", date.tm_year + 1900, date.tm_mon + 1, date.tm_mday);
}

struct strings cooldown_variables(struct arena *arena, unsigned days) {
  struct strings variables = {0};
  for (const struct setting *setting = settings; setting < settings + COUNT_OF(settings); setting++) {
    const char *value =
        setting->unit == UNIT_MINUTES ? text_format(arena, "%llu", days * 24ULL * 60) : cooldown_cutoff(arena, days);
    if (setting->ours) {
      list_push(arena, &variables, text_format(arena, "%s=%s", setting->variable, value));
    }
  }
  return variables;
}

static bool is_date(const char *text) {
  for (const char *shape = "0000-00-00"; *shape; shape++, text++) {
    if (*shape == '-' ? *text != '-' : !isdigit((unsigned char)*text)) {
      return false;
    }
  }
  return !*text || *text == 'T';
}

/* The days in "P30D", "30 days" or "4w"; 0 for any other length of time. */
static unsigned long long days_in_span(const char *text) {
  text += *text == 'P';
  size_t digits = strspn(text, "0123456789");
  const char *unit = text + digits + strspn(text + digits, " ");
  unsigned days = among("D d day days", unit) ? 1 : among("W w week weeks", unit) ? 7 : 0;
  return digits > 0 ? strtoull(text, NULL, 10) * days : 0;
}

/* A value as strict as ours has to pass: npm hands the date on to the npm that prepares a git dependency. */
static bool shortens(struct arena *arena, unsigned days, enum unit unit, const char *value) {
  if (unit == UNIT_DATE_OR_SPAN && !is_date(value)) {
    return days_in_span(value) < days;
  }
  if (unit == UNIT_DATE || unit == UNIT_DATE_OR_SPAN) {
    return !is_date(value) || strncmp(value, cooldown_cutoff(arena, days), DATE_LENGTH) > 0;
  }
  return unit == UNIT_EXEMPTION || value[strspn(value, "0123456789")] ||
         strtoull(value, NULL, 10) < days * (unit == UNIT_MINUTES ? 24ULL * 60 : 1);
}

bool cooldown_is_npm_variable(const char *variable) {
  return strncasecmp(variable, NPM_PREFIX, strlen(NPM_PREFIX)) == 0;
}

bool cooldown_shortened_by(struct arena *arena, unsigned days, const char *variable) {
  size_t length = strcspn(variable, "=");
  char *name = text_slice(arena, variable, length);
  for (char *dash = name; (dash = strchr(dash, '-'));) {
    *dash = '_';
  }
  for (const struct setting *setting = settings; setting < settings + COUNT_OF(settings); setting++) {
    if (variable[length] && strcasecmp(name, setting->variable) == 0) {
      return shortens(arena, days, setting->unit, variable + length + 1);
    }
  }
  return false;
}

static bool option_shortens(struct arena *arena, unsigned days, const char *option, const char *next) {
  option += strspn(option, "-");
  const char *negated = text_after(option, "no-"), *name = negated ? negated : option;
  size_t length = strcspn(name, "=");
  const char *value = name[length] ? name + length + 1 : next;
  for (const struct setting *setting = settings; setting < settings + COUNT_OF(settings); setting++) {
    if (setting->option && length >= setting->shortest && strncmp(setting->option, name, length) == 0) {
      return negated || !value || shortens(arena, days, setting->unit, value);
    }
  }
  return false;
}

bool cooldown_overridden(struct arena *arena, unsigned days, const char *program, const char *const *words) {
  bool may_be_value = false;
  for (; *words && !text_equal(*words, "--"); words++) {
    bool option = **words == '-';
    if (option && option_shortens(arena, days, *words, words[1])) {
      return true;
    }
    if (!option && !may_be_value && text_equal(program, "npx")) {
      return false; /* the rest are the package's own */
    }
    may_be_value = option && !strchr(*words, '=') && !among("-y --yes --no -q --quiet -s --silent", *words);
  }
  return false;
}

struct adapted cooldown_adapt(struct arena *arena, unsigned days, const char *program, const char *const *words) {
  struct adapted adapted = {0};
  const char *option = text_format(arena, "--minimum-release-age=%llu", (unsigned long long)days * DAY);
  for (; *words && **words == '-'; words++) {
    list_push(arena, &adapted.arguments, *words);
  }
  if (text_after(program, "pnp")) { /* the name before pnpm 11, which npm warns about */
    adapted.variable = text_format(arena, NPM_PREFIX "minimum_release_age=%llu", days * 24ULL * 60);
  } else if (text_equal(program, "bunx") || (*words && text_equal(*words, "x"))) { /* it starts bun add */
    adapted.variable = text_format(arena, "BUN_OPTIONS=%s", option);
  } else if (*words && among("install i add a update outdated", *words)) {
    strings_add(arena, &adapted.arguments, *words, option);
    words++;
  }
  strings_extend(arena, &adapted.arguments, words);
  return adapted;
}
