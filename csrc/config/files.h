/* The admin floor, the user's file and conf.d. The editor and the program find and check them alike, and differ
 * only in how they reach the evaluator. */
#pragma once

#include "host/host.h"
#include "policy/layer.h"

struct evaluator {
  /* Takes the evaluator's input. On failure, why->line is the line in the text, or 0. */
  const struct layer *(*evaluate)(void *context, const struct value *input, struct failure *why);
  void *context;
};

enum { CONFIG_FORMAT = 1 }; /* the "version" of a file in JSON */

#define FLOOR_DIRECTORY "/etc/flemma-sandbox"

/* Each appends to `layers`. No file, no layer. */
bool config_read_floor(struct host *host, const struct evaluator *evaluator, struct layers *layers,
                       struct failure *why);
bool config_read_user(struct host *host, const struct evaluator *evaluator, struct layers *layers, struct failure *why);
/* A file that has to exist. */
bool config_read_file(struct host *host, const struct evaluator *evaluator, const char *path, struct layers *layers,
                      struct failure *why);
/* Its two steps. A project's file may set less than the user's own. */
bool config_read_text(struct host *host, const char *path, const char **text, struct failure *why);
const struct layer *config_evaluate(struct host *host, const struct evaluator *evaluator, const char *path,
                                    const char *text, bool of_project, struct failure *why);
