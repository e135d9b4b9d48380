/* The machine and the editor as one request finds them. A host remembers what it has looked up, so it
 * must not outlive the request. */
#pragma once

#include "base/failure.h"
#include "base/value.h"

struct host {
  struct arena *arena;
  const char *workspace;             /* absolute */
  const char *chat_file;             /* absolute, or NULL */
  struct strings servers;            /* the addresses that the editor listens on */
  struct strings runtime;            /* the places that it loads code from */
  const char *conversation;          /* names the private /tmp that outlasts a launch; NULL when none does */
  const char *editor;                /* the id of the editor's process, if the settings come from one; or NULL */
  const char *name;                  /* of the lasting sandbox that calls go to; or NULL */
  struct strings guarded;            /* more of what we obey: config files given by flag, module files */
  const struct project *project;     /* see request/project.h; NULL where the layers come settled, in a job */
  struct strings warnings;           /* about config files */
  struct strings module_environment; /* NAME=value, as sandbox.modules left it; empty without modules */
  const char *agent, *agent_state;   /* of the agent that is admitted, or NULL */
  const char *agent_place;           /* where its state is mounted as well; or NULL */
  const char *agent_local;           /* a guarded file of the project's that it gets back once that is set aside */
  const char *agent_local_list;      /* the directory of links to those; both may be NULL */
  struct strings agent_risks;        /* a sentence for each of its keys that enters; not passed on with a job */
  struct strings unused_logins;      /* its credentials for which nothing is stored yet; likewise */
  bool executable_tmp;               /* it needs a temporary directory that allows programs */
  const char *program, *enter, *proxy;
  const char *module, *plugin; /* NULL outside the editor */
  const char *command_prefix;  /* how our commands start in the editor; see host_command */
  /* Each variable consulted. It travels to the supervisor, which then builds the same Plan whatever
   * environment it was started in. */
  struct value *variables;
  struct value *answers;        /* of programs that are slow to ask, by the question */
  struct node *root, **buckets; /* see walk.h */
  size_t bucket_count, node_count;
  bool untracked;              /* something has been looked at in another way, so nothing shows when that changes */
  const struct nodes *sockets; /* see sockets.h */
};

enum base_directory { BASE_CONFIG, BASE_DATA, BASE_CACHE, BASE_STATE, BASE_COUNT };

/* `program` is our absolute path; enter and the proxy lie beside it. */
struct host *host_new(struct arena *arena, const char *workspace, const char *program);
/* NULL when unset or empty. */
const char *host_variable(struct host *host, const char *name);
/* NULL unless it holds an absolute path. */
const char *host_path_variable(struct host *host, const char *name);
const char *host_home(struct host *host);
/* What the account database says, or NULL. */
const char *host_account_home(void);
const char *host_home_of(struct host *host, const char *user);
const char *host_user_name(void);
/* An XDG directory, and a name within our own folder there. */
const char *host_base(struct host *host, enum base_directory base);
const char *host_own(struct host *host, enum base_directory base, const char *name);

/* Whether it stands for a chat, or for what the editor runs outside chats; not for an agent that the editor started. */
static inline bool host_is_chat(const struct host *host) {
  return host->plugin && host->conversation;
}
/* One of our editor commands, such as "allow", as the user has to type it. */
const char *host_command(const struct host *host, const char *name);

/* A file of our own with these contents; or NULL. Any sandbox that sees the state directory can read it. */
const char *host_store(struct host *host, const char *contents, struct failure *why);
const char *host_stored_path(struct host *host, const char *contents);
/* The same where none can, to mount in place of a file that another project may hide. */
const char *host_store_hidden(struct host *host, const char *contents, struct failure *why);
const char *host_hidden_path(struct host *host, const char *contents);
/* The same at a path of the caller's in the state directory. */
const char *host_store_at(struct host *host, const char *path, const char *contents, struct failure *why);

const struct value *host_encode(const struct host *host);
struct host *host_decode(struct arena *arena, const struct value *encoded, const char *program, struct failure *why);
