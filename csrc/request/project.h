/* The project's policy files as layers, just above the user's config files. Like frontmatter they are untrusted text:
 * of one that loosens the policy only the hidden paths count, and nothing launches, until the user has trusted it. */
#pragma once

#include "config/project_file.h"

/* One way to launch. The same file can tighten the policy of a command and loosen that of an agent. */
struct road {
  struct layers above; /* the project's files */
  /* Adds the layers that depend on the others; may be NULL. */
  bool (*complete)(void *context, struct host *host, struct layers *layers, struct failure *why);
  void *context;
};

enum project_state { PROJECT_HARMLESS, PROJECT_TRUSTED, PROJECT_UNTRUSTED, PROJECT_LOCKED };
extern const char *const project_state_names[];

struct project_verdict {
  enum project_state state;
  struct strings difference, in_words; /* how it loosens the policy */
  struct strings since_trusted;        /* in words, how it is looser than the version that was trusted last */
};

struct project_file {
  const struct node *directory;
  const char *path, *text;
  const struct layer *layer; /* as it is written */
  struct layers beneath;
  struct project_verdict verdict; /* without the difference, if this very text is trusted */
};

struct project {
  LIST(struct project_file) files; /* outermost first, up to one that is refused */
  size_t place;                    /* of their first layer */
  struct layers layers;            /* up to the last of theirs */
  const struct project_file *refused;
  const char *fault; /* why the files are passed over, and nothing launches; or NULL */
  struct road road;
};

/* Inserts the layers that count at that place, and sets host->project. The road's `above` is filled in here.
 * With `fault`, which is why an earlier try gave no Plan, no file is read: that is for undo and for reports. */
bool project_add_layers(struct host *host, const struct evaluator *evaluator, struct road road, size_t place,
                        const char *fault, struct layers *layers, struct failure *why);
/* Gives the file another text. `source` names it in errors. */
bool project_file_parse(struct host *host, const struct evaluator *evaluator, const char *source, const char *text,
                        struct project_file *file, struct failure *why);
bool project_file_weigh(struct host *host, const struct evaluator *evaluator, const struct project_file *file,
                        const struct road *road, struct project_verdict *verdict, struct failure *why);
/* Fails while a file is refused. */
bool project_admit(struct host *host, struct failure *why);
