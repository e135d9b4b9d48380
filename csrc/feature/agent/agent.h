/* A terminal agent is a row of data. Admitting one adds layers to the policy, and fills a state directory that
 * stands in for the one that the agent has in home. */
#pragma once

#include "plan/plan.h"

/* Lists are NULL-terminated, and may be NULL. "{state}" in a word stands for the state directory. */
struct agent {
  const char *name;
  const char *const *command;
  const char *const *arguments;   /* follow the command, when it is confined */
  const char *const *autonomous;  /* its own flags for asking nothing */
  const char *const *keys;        /* variables that it may keep */
  const char *const *passes;      /* likewise, but they are no credentials */
  const char *const *variables;   /* NAME=value */
  const char *const *hosts;       /* where its model is */
  const char *const *login_hosts; /* where it logs in, and renews a login */
  const char *const *urls;        /* variables that name another place for that */
  const char *const *places;      /* what an unconfined run keeps in home: path entries */
  const char *const *reads;       /* path entries */
  const char *const *project;     /* what an unconfined run obeys in a project */
  const char *fixed_place;        /* one of the places, which no variable moves: the state is mounted there too */
  const char *directory;          /* the user's own; the rest are relative to it and to the state directory */
  const char *instructions, *login;
  const char *const *copies, *const *shares;
  const char *const *files; /* NAME=text */
  const char *format;       /* of its deny settings */
  const char *git_name, *git_email;
  bool executable_tmp; /* it runs what it unpacks in $TMPDIR */
  bool quiet;          /* about a missing key or login */
};

extern const struct agent builtin_agents[]; /* ends with a NULL name */

/* The built-in row of that name, or NULL. */
const struct agent *agent_builtin(const char *name);

static inline bool words_contain(const char *const *words, const char *word) {
  return words && text_index(words, word) >= 0;
}

/* An agent in one launch. */
struct admission {
  struct agent agent;
  const char *state;
  const char *program; /* NULL when it is not installed */
  bool in_image;       /* then both of those are as the container sees them */
  /* Once it is admitted: */
  const struct value *logins; /* by a token's login, the name of the credential that it is sealed for */
  const char *key_helper;     /* Claude's apiKeyHelper, if that is run outside; or NULL */
  bool has_key_in_settings;
};

struct strings agent_names(struct arena *arena, const struct policy *policy);
/* The built-in row, with sandbox.agents laid over it. */
bool agent_define(struct arena *arena, const struct policy *policy, const char *name, struct agent *agent,
                  struct failure *why);

/* Holds every agent's state directory. */
const char *agent_states(struct host *host);
/* The file that says what was last generated for it. No sandbox can reach that. */
const char *agent_record(struct host *host, const struct admission *admission);
/* The agent with its state and its program located. Nothing is created. */
bool agent_find(struct host *host, const struct policy *policy, const char *name, struct admission *admission,
                struct failure *why);
/* What the program needs to see of its own installation, and of its interpreter. */
struct strings agent_installation(struct host *host, const char *program);
const char *agent_locate(struct host *host, const char *name);
const char *agent_with_state(struct arena *arena, const char *word, const char *state);
/* Puts the agent's defaults beneath the user's layers and its needs above them, and tells the host of its state. */
bool agent_admit(struct host *host, struct admission *admission, struct layers *layers, struct failure *why);

/* Removes the state that this admission would use. */
bool agent_reset(struct host *host, const struct policy *policy, const struct admission *admission,
                 struct failure *why);
/* Whether it has run in a container before, and so may have a login that the host cannot see. */
bool agent_has_volume(const struct plan *plan, const struct admission *admission);

/* Once the backend is chosen: brings the state up to date, and adds git's variables to the Plan. */
bool agent_write_config(struct plan *plan, const struct admission *admission, struct strings *warnings,
                        struct failure *why);
/* Fails when the Plan leaves no way to the model. */
bool agent_check_reach(const struct plan *plan, const struct agent *agent, struct failure *why);
/* What to tell the user if the Plan refuses hosts that the agent may well need; or NULL. */
const char *agent_refused_hosts(const struct plan *plan, const struct admission *admission);
/* environment_secret, for when there is no Plan yet. */
const char *agent_variable(struct host *host, const struct policy *policy, const char *name);
/* "key", "login", or NULL for neither. */
const char *agent_credential(struct host *host, const struct policy *policy, const struct admission *admission);
