/* What is known of the providers of models, and of where each kind of agent keeps their secrets and addresses. */
#pragma once

#include "feature/agent/agent.h"

/* Lists are NULL-terminated, and may be NULL. */
struct provider {
  const char *const *names; /* the first is ours, and is part of a login's name; the rest are agents' */
  const char *const *keys;  /* variables */
  const char *const *hosts, *const *headers;
  const char *const *named_hosts; /* "{}" stands for a region or a resource */
  const char *const *naming;      /* the variables that give that */
  const char *const *login_keys;  /* variables that hold a login's token */
  const char *const *login_hosts; /* where such a token goes as well */
  const char *const *token_urls;
};

/* A variable that gives a provider another address. */
struct url_variable {
  const char *name, *provider;
  const char *const *kinds; /* of the agents that obey it; NULL for all */
};

/* A place in a file where a secret may lie. */
struct secret_field {
  const char *file;
  const char *path;     /* names and patterns, with slashes */
  const char *provider; /* NULL: the first name that a * stands for is the provider's, or that of one of its keys */
  bool renewed;         /* at a token URL */
};

struct agent_kind {
  const char *name;
  const char *const *logins;   /* the providers at which it can log in. If it is one, the login has the agent's name. */
  const char *const *settings; /* in the user's directory and in the state */
  const char *const *project;  /* the same in a project */
  const struct secret_field *fields; /* ends with a NULL file */
};

extern const struct provider providers[];         /* ends with NULL names */
extern const struct url_variable url_variables[]; /* ends with a NULL name */
/* For a host that may speak any provider's protocol. */
extern const char *const usual_headers[];

/* These give NULL for what is not known. */
const struct provider *provider_named(const char *name);
const struct provider *provider_of_key(const char *variable);
/* That of a built-in agent, or of the format of another. */
const struct agent_kind *agent_kind(const struct agent *agent);
/* Our name for it, if we have one. */
const char *provider_name(const char *name);

static inline bool kind_is(const struct agent_kind *kind, const char *name) {
  return kind && text_equal(kind->name, name);
}
