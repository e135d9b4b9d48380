/* Granting to a sandbox, and taking back: judging beforehand, keeping the grant, and having the holder apply it. */
#pragma once

#include "request/grants.h"
#include "sandbox/job.h"

/* What a grant is judged against. */
struct subject {
  struct request *request; /* whose host names the sandbox, if there is one */
  struct choice choice;    /* empty where the backend is not known */
};

struct wish {
  const char *text; /* an absolute path, HOST:PORT, a URL; or a port to publish */
  bool publish, read_only, always;
  bool offered; /* a command's refusal has suggested it, so it may not open a credential */
  bool ssh;     /* the text is a host to log in to */
};

struct allowance {
  struct grant grant;
  bool changed;     /* something was kept, or removed */
  bool live;        /* no command runs without the change */
  const char *text; /* what was done, in sentences; not yet inert */
};

bool subject_named(struct host *host, const struct evaluator *evaluator, const char *name, struct subject *subject,
                   struct failure *why);
bool allow_grant(const struct subject *subject, const struct evaluator *evaluator, const struct wish *wish,
                 struct allowance *done, struct failure *why);
/* Takes back the sandbox's own grants of it, and the project's. To find none is no failure. */
bool allow_revoke(const struct subject *subject, const struct wish *wish, struct allowance *done, struct failure *why);
/* "/data", "example.com:443" or "port 3000". */
const char *grant_label(struct arena *arena, const struct grant *grant);
