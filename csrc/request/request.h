/* One caller's question to the sandbox: a host and its layers, with frontmatter weighed. */
#pragma once

#include "plan/plan.h"

struct request {
  struct host *host;
  const struct policy *policy;  /* in force */
  const struct policy *beneath; /* the same without frontmatter */
  struct strings difference;    /* how the project's file that is refused loosens it, or else frontmatter */
  struct strings in_words;      /* the same, for people */
  const char *digest;           /* of frontmatter's difference; NULL when there is none */
  bool trusted;
  const char *settings_digest; /* made on first use */
  const struct plan *plan;     /* built on first use */
};

/* `accepted` is the digest of a difference that the user has trusted in this editor, or NULL. */
bool request_resolve(struct request *request, struct host *host, const struct layers *layers, const char *accepted,
                     struct failure *why);
/* Narrows the request, before its Plan is built: the same view of the machine, with no lasting write, no network and no
 * host socket. */
bool request_forbid_writes(struct request *request, struct failure *why);
const struct plan *request_plan(struct request *request, struct failure *why);
/* Of its settings beneath `sandbox`, for the log. */
const char *request_digest(struct request *request);
/* Whether it is worth keeping, and would come out the same if it were made again. Accounts and the network's proof are
 * not checked, so keep none for long. A `path` says that only one question will be asked, about that; or it is NULL. */
bool request_is_current(const struct request *request, const char *path);
/* Fails when the policy is looser than the layers that were in force as it was locked (NULL if it was not). */
bool request_respects_lock(const struct request *request, const struct layers *locked, struct failure *why);
/* Fails while frontmatter or the project's file is looser than the user has agreed to. Nothing may launch or write
 * until then. */
bool request_admit(const struct request *request, struct failure *why);
