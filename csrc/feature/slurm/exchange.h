/* One request, from its arrival to its exit status. It has a process to itself, which may block. */
#pragma once

#include "feature/slurm/broker.h"
#include "feature/slurm/inside/protocol.h"
#include "feature/slurm/text/request.h"
#include "sandbox/audit.h"

enum { ENDING_MS = 5000 };

/* In the order of policy.slurm.log_level's choices. */
enum level { LEVEL_ERROR, LEVEL_WARN, LEVEL_INFO, LEVEL_DEBUG };

struct exchange {
  struct arena *arena;
  const struct slurm_broker *broker;
  const struct plan *plan;
  int connection;
  int streams[STREAM_COUNT]; /* the stand-in's own, which Slurm's program gets */
  struct slurm_request request;
  struct slurm_call arguments;
  struct strings variables; /* more for Slurm's program */
  struct strings passed;    /* the arguments that it got */
  const char *script;
  int status;
  struct failure why;
  bool grave; /* the failure is a forbidden request or a fault of ours, not a slip */
};

/* Those that a stand-in may pass on. The list ends with 0. */
extern const int exchange_signals[];

void exchange_serve(const struct slurm_broker *broker, int connection);
/* Fails gravely. */
#define forbid(self, ...) ((self)->grave = true, fail(&(self)->why, __VA_ARGS__))
/* Has the stand-in open a file, so that the sandbox judges the path. Returns -1 on failure. */
int exchange_open(struct exchange *self, const char *path, const char *mode);
/* Reads to the end, for as long as the stand-in is there. */
bool exchange_read(struct exchange *self, int fd, size_t limit, struct buffer *contents);

/* programs.c */

/* Runs the real program with `ours`, the flags that are left, and the operands. Sets the status. */
bool program_run(struct exchange *self, const char *const *ours, const char *const *operands);
/* The same, with the output collected rather than passed on. */
bool program_collect(struct exchange *self, const char *const *ours, const char *const *operands,
                     struct buffer *output);
/* Asks one of Slurm's programs something for ourselves. */
bool program_ask(struct exchange *self, const char *name, const char *const *words, struct buffer *output);
/* Whether a variable is one of the few that we, rather than Slurm, give to a job's launcher. */
bool variable_is_basic(const char *variable);
/* Whether it names the host's proxy or authorities. A job needs those, and inside they may name the sandbox's. */
bool variable_leads_out(const char *name);
/* Whether no command can change what the path leads to. */
bool is_beyond_commands(const struct plan *plan, const char *path);

/* log.c */

struct audit log_describe(const struct slurm_broker *broker, const char *command);
void log_write(const struct slurm_broker *broker, const struct audit *audit, enum level level, const char *event);
void log_exchange(const struct exchange *exchange, struct audit *audit, bool answered);

/* The answers, in submit.c and queries.c. */

bool answer_sbatch(struct exchange *self);
bool answer_srun(struct exchange *self);
bool answer_listing(struct exchange *self);
bool answer_scancel(struct exchange *self);
bool answer_scontrol(struct exchange *self);
bool answer_sstat(struct exchange *self);
bool answer_sacct(struct exchange *self);
bool answer_sacctmgr(struct exchange *self);
bool answer_sshare(struct exchange *self);
bool answer_plainly(struct exchange *self);
