/* The cooldown that a package manager has been given in its own config files and variables. */
#pragma once

#include "base/text.h"

enum cooldown_unit {
  UNIT_DATE,
  UNIT_DATE_OR_SPAN,
  UNIT_DAYS,
  UNIT_MINUTES,
  UNIT_MINUTES_OR_SPAN,
  UNIT_SECONDS,
  UNIT_EXEMPTION
};
enum manager { MANAGER_NPM, MANAGER_PNPM, MANAGER_BUN, MANAGER_YARN, MANAGER_UV, MANAGER_UV_PIP, MANAGER_PIP };

struct cooldown {
  const char *text; /* as it was written; NULL when there is none */
  enum cooldown_unit unit;
  double age; /* in seconds */
};

struct config_search {
  struct arena *arena;
  const char *(*variable)(void *context, const char *name); /* NULL when unset or empty */
  void *context;
  const char *directory; /* where the project's files are looked for, and upwards; NULL to leave them out */
  const char *prefix;    /* that the manager is installed under, or NULL */
  const char *file;      /* named on the command line, or NULL */
};

/* Has no text when the value cannot be read. */
struct cooldown cooldown_read(const char *text, enum cooldown_unit unit);
/* The setting in the file that the manager would take it from. */
struct cooldown cooldown_configured(const struct config_search *search, enum manager manager);
/* Whether any of npm's files sets min-release-age, even one that is overruled. */
bool cooldown_npm_has_age(const struct config_search *search);
