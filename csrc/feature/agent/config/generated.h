/* What one launch would put in an agent's state, if the agent had changed nothing there. */
#pragma once

#include "feature/agent/agent.h"

struct agent_config;

struct generated_file {
  const char *name; /* relative to the state */
  const char *text;
  bool fixed;       /* all of it is ours, so no change of the agent's stays */
  bool withheld;    /* the user has hidden the original, so no copy may stay */
  bool partial;     /* the agent keeps much else there, so it can only be merged */
  const char *note; /* a part of the text that always comes back, or NULL */
  /* Puts back the settings that always do; or NULL. `ours` is the text as a value. */
  void (*enforce)(const struct agent_config *self, struct value *settings, const struct value *ours);
  struct strings omissions; /* sentences, for when the text is new */
};

struct agent_config {
  struct plan *plan;
  const struct admission *admission;
  const char *originals; /* the user's directory, or NULL */
  struct failure *why;
  const struct value *last; /* the texts of the last launch, by name; or NULL */
  LIST(struct generated_file) files;
  struct value *links;      /* targets, by name */
  struct strings omissions; /* from the file that is being made */
  struct strings warnings;
};

/* It takes the place of an earlier one of that name. */
void config_add_file(struct agent_config *self, struct generated_file file);
const struct generated_file *config_file(const struct agent_config *self, const char *name);
