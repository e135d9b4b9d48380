#include "shell/cooldown_config.h"

#include "base/path.h"
#include "os/descriptor.h"
#include "os/file.h"
#include "shell/arguments.h"

#include <ctype.h>
#include <stdlib.h>
#include <time.h>

enum { LARGEST_CONFIG = 1 << 20, MOST_KEYS = 2 };

struct key {
  const char *name;
  enum cooldown_unit unit;
};

#define UV_PLACES "@ $UV_CONFIG_FILE ^/uv.toml ^/pyproject.toml %/uv/uv.toml */uv/uv.toml /etc/uv/uv.toml"

/* Places are in order of precedence. They start with ^ for the directory and those above it, ~ for the home, % for the
 * user's config directory, * for the system's, + for the manager's prefix, @ for the file given, or a variable. */
static const struct source {
  struct key keys[MOST_KEYS];
  const char *places;
  const char *sections; /* that count, besides the top of a file; NULL for all */
} sources[] = {
    [MANAGER_NPM] = {{{"before", UNIT_DATE}, {"min-release-age", UNIT_DAYS}},
                     "^/.npmrc @ $npm_config_userconfig $NPM_CONFIG_USERCONFIG ~/.npmrc $npm_config_globalconfig "
                     "$NPM_CONFIG_GLOBALCONFIG $npm_config_prefix/etc/npmrc $NPM_CONFIG_PREFIX/etc/npmrc +/etc/npmrc "
                     "/usr/local/etc/npmrc /usr/etc/npmrc /etc/npmrc"},
    [MANAGER_PNPM] = {{{"minimumReleaseAge", UNIT_MINUTES}, {"minimum-release-age", UNIT_MINUTES}},
                      "^/pnpm-workspace.yaml ^/.npmrc $npm_config_userconfig $NPM_CONFIG_USERCONFIG ~/.npmrc "
                      "%/pnpm/config.yaml %/pnpm/rc ~/Library/Preferences/pnpm/config.yaml "
                      "~/Library/Preferences/pnpm/rc +/etc/npmrc /usr/local/etc/npmrc /usr/etc/npmrc /etc/npmrc"},
    [MANAGER_BUN] = {{{"minimumReleaseAge", UNIT_SECONDS}}, "@ ^/bunfig.toml %/.bunfig.toml ~/.bunfig.toml"},
    [MANAGER_YARN] = {{{"npmMinimalAgeGate", UNIT_MINUTES_OR_SPAN}}, "^/.yarnrc.yml ~/.yarnrc.yml"},
    [MANAGER_UV] = {{{"exclude-newer", UNIT_DATE_OR_SPAN}}, UV_PLACES, "[tool] [tool.uv]"},
    [MANAGER_UV_PIP] = {{{"exclude-newer", UNIT_DATE_OR_SPAN}}, UV_PLACES, "[tool] [tool.uv] [tool.uv.pip] [pip]"},
    [MANAGER_PIP] = {{{"uploaded-prior-to", UNIT_DATE_OR_SPAN}, {"uploaded_prior_to", UNIT_DATE_OR_SPAN}},
                     "$PIP_CONFIG_FILE $VIRTUAL_ENV/pip.conf ^/.venv/pip.conf ^/venv/pip.conf %/pip/pip.conf "
                     "~/.pip/pip.conf /etc/pip.conf */pip/pip.conf /usr/local/pip.conf /usr/pip.conf"},
};

static bool has_shape(const char *text, const char *shape) {
  for (; *shape; shape++, text++) {
    if (*shape == '0' ? !isdigit((unsigned char)*text) : *text != *shape) {
      return false;
    }
  }
  return true;
}

/* The time zone is left out, since a date is passed on as it was written. */
static double age_of_date(const char *text) {
  struct tm date = {.tm_year = (int)strtol(text, NULL, 10) - 1900,
                    .tm_mon = (int)strtol(text + 5, NULL, 10) - 1,
                    .tm_mday = (int)strtol(text + 8, NULL, 10)};
  return difftime(time(NULL), timegm(&date));
}

/* The seconds in "P30D", "PT720H", "4w" or "1 week, 2 days"; negative for anything else. */
static double length_of_span(const char *text) {
  static const struct {
    const char *names;
    double seconds;
  } units[] = {{"w wk wks week weeks", 7 * DAY_SECONDS},
               {"d day days", DAY_SECONDS},
               {"h hr hrs hour hours", 3600},
               {"m min mins minute minutes", 60},
               {"s sec secs second seconds", 1}};
  double total = -1;
  for (text += strspn(text, "PpTt"); *text; text += strspn(text, "Tt, ")) {
    if (!isdigit((unsigned char)*text)) {
      return -1;
    }
    char name[sizeof "seconds"] = "", *end;
    double count = (double)strtoull(text, &end, 10);
    text = end + strspn(end, " ");
    for (size_t i = 0; i + 1 < sizeof name && isalpha((unsigned char)*text) && *text != 'T'; i++) {
      name[i] = (char)tolower((unsigned char)*text++);
    }
    size_t unit = 0;
    while (unit < COUNT_OF(units) && !(*name && among(units[unit].names, name))) {
      unit++;
    }
    if (unit == COUNT_OF(units)) {
      return -1;
    }
    total = (total < 0 ? 0 : total) + count * units[unit].seconds;
  }
  return total;
}

struct cooldown cooldown_read(const char *text, enum cooldown_unit unit) {
  if (!text || unit == UNIT_EXEMPTION) {
    return (struct cooldown){0};
  }
  if (unit == UNIT_MINUTES_OR_SPAN) {
    double span = length_of_span(text);
    if (span >= 0) {
      return (struct cooldown){text, unit, span};
    }
    unit = UNIT_MINUTES;
  }
  if (unit == UNIT_DATE || unit == UNIT_DATE_OR_SPAN) {
    if (has_shape(text, "0000-00-00") && strchr("Tt ", text[strlen("0000-00-00")])) {
      return (struct cooldown){text, UNIT_DATE, age_of_date(text)};
    }
    double span = unit == UNIT_DATE ? -1 : length_of_span(text);
    return span < 0 ? (struct cooldown){0} : (struct cooldown){text, unit, span};
  }
  char *end = NULL;
  double count = strtod(text, &end), seconds = unit == UNIT_DAYS ? DAY_SECONDS : unit == UNIT_MINUTES ? 60 : 1;
  bool plain = isdigit((unsigned char)*text) && !*end && !text[strspn(text, "0123456789.")];
  return plain ? (struct cooldown){text, unit, count * seconds} : (struct cooldown){0};
}

/* INI, TOML and YAML agree closely enough on one key with a plain value. */
static const char *value_in_line(struct arena *arena, const char *line, const struct key *key) {
  const char *at = strstr(line, key->name);
  if (!at || (at > line && !strchr(" \t\"'.{,", at[-1])) || line + strcspn(line, "#;") < at) {
    return NULL;
  }
  at += strlen(key->name);
  at += strspn(at, "\"' \t");
  if (*at != '=' && *at != ':') {
    return NULL;
  }
  at += 1 + strspn(at + 1, " \t");
  bool quoted = *at == '"' || *at == '\'';
  char *value = text_trimmed(arena, text_slice(arena, at + quoted, strcspn(at + quoted, quoted ? "\"'" : "#;,}")));
  for (char *separator; (separator = strchr(value, '_'));) { /* as in TOML's 2_592_000 */
    memmove(separator, separator + 1, strlen(separator));
  }
  return value;
}

/* The strictest in one file. */
static struct cooldown read_config(struct arena *arena, const char *path, const struct source *source) {
  struct cooldown found = {0};
  const char *text = file_text(arena, path, LARGEST_CONFIG, ""), *marked = text_after(text, "\xEF\xBB\xBF");
  struct strings lines = text_split(arena, marked ? marked : text, '\n');
  bool counts = true;
  list_each(raw, &lines) {
    const char *line = *raw + strspn(*raw, " \t");
    if (*line == '[') {
      counts = !source->sections || among(source->sections, text_slice(arena, line, strcspn(line, " \t\r#")));
    }
    for (size_t i = 0; counts && i < MOST_KEYS && source->keys[i].name; i++) {
      struct cooldown value = cooldown_read(value_in_line(arena, line, &source->keys[i]), source->keys[i].unit);
      found = value.text && (!found.text || value.age > found.age) ? value : found;
    }
  }
  return found;
}

/* What the start of a place stands for. */
static struct strings roots_of(const struct config_search *search, const char *start) {
  struct arena *arena = search->arena;
  struct strings roots = {0};
  const char *home = search->variable(search->context, "HOME"), *root = start;
  if (*start == '^') {
    for (root = search->directory; root && *root == '/' && root[1]; root = path_parent(arena, root)) {
      list_push(arena, &roots, root);
    }
    return roots;
  }
  if (*start == '*') {
    root = search->variable(search->context, "XDG_CONFIG_DIRS");
    return text_split(arena, root ? root : "/etc/xdg", ':');
  }
  if (*start == '%') {
    root = search->variable(search->context, "XDG_CONFIG_HOME");
    root = root || !home ? root : path_join(arena, home, ".config");
  } else if (*start == '$') {
    root = search->variable(search->context, start + 1);
  } else if (*start) {
    root = *start == '~' ? home : *start == '+' ? search->prefix : search->file;
  }
  if (root) {
    list_push(arena, &roots, root);
  }
  return roots;
}

static struct cooldown first_configured(const struct config_search *search, const struct source *source) {
  struct strings places = text_split(search->arena, source->places, ' ');
  list_each(place, &places) {
    size_t start = strcspn(*place, "/");
    struct strings roots = roots_of(search, text_slice(search->arena, *place, start));
    list_each(root, &roots) {
      struct cooldown found =
          read_config(search->arena, text_format(search->arena, "%s%s", *root, *place + start), source);
      if (found.text) {
        return found;
      }
    }
  }
  return (struct cooldown){0};
}

struct cooldown cooldown_configured(const struct config_search *search, enum manager manager) {
  return first_configured(search, &sources[manager]);
}

bool cooldown_npm_has_age(const struct config_search *search) {
  const struct source *npm = &sources[MANAGER_NPM];
  return first_configured(search, &(struct source){{npm->keys[1]}, npm->places}).text;
}
