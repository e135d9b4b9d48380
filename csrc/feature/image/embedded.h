/* Text files that are compiled into the program by embed.cmake. */
#pragma once

struct embedded {
  const char *name, *contents;
};

extern const struct embedded recipe_files[]; /* both end with a NULL name */
extern const struct embedded enter_files[];
