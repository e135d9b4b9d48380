/* The one list of commands that a policy can deny. The shims, the bash tool's early refusal and the settings
 * generated for agents all read it. It is a guard rail: a program can do the same things by other means. */
#pragma once

#include "base/failure.h"
#include "shell/shell.h"

#define DENIAL_START "flemma-sandbox: blocked: "
#define DENY_ALL "all" /* every category but the last */

extern const char *const deny_categories[]; /* NULL-terminated */

struct deny_list {
  struct strings categories;
  struct strings extra; /* command prefixes, as shell text */
  unsigned cooldown_days;
  bool spares_git;  /* a host is granted for ssh, so a plain git push may run, and the ssh that git starts */
  const char *home; /* may be NULL */
  /* The value of a git alias under these global options, or NULL. Without it, only the options are read. */
  const char *(*git_alias)(struct arena *arena, const struct strings *options, const char *name);
};

struct deny_prefix {
  const char *category; /* "extra" for the user's own */
  struct strings words;
};

struct deny_prefixes {
  struct deny_prefix *items;
  size_t count, capacity;
};

struct denial {
  const char *category; /* NULL when the command may run */
  const char *summary;  /* one short line without control characters */
};

struct denial deny_judge(struct arena *arena, const struct deny_list *list, const char *const *argv);
/* The first denial among the commands that a shell text could run. */
struct denial deny_judge_text(struct arena *arena, const struct deny_list *list, const char *text);
/* "flemma-sandbox: blocked: CATEGORY: SUMMARY" */
const char *denial_line(struct arena *arena, struct denial denial);

/* The active rules as the words that a command starts with. Those that no prefix can express are left out. */
struct deny_prefixes deny_prefixes(struct arena *arena, const struct deny_list *list);
/* The programs that some active rule is about; with `wholly`, those denied whatever their arguments. */
struct strings deny_programs(struct arena *arena, const struct deny_list *list, bool wholly);
/* The name that the rules know a file by: pip for /usr/bin/pip3.12, mkfs for mkfs.ext4. */
const char *deny_program_name(struct arena *arena, const char *path);
/* The words of an entry of commands.extra; none, with the reason, unless it is one plain command. */
struct strings deny_read_extra(struct arena *arena, const char *text, struct failure *why);
