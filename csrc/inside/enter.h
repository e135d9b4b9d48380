/* enter: the small program that runs inside the sandbox, ahead of the command. */
#pragma once

#include "base/text.h"

#include <stdint.h>
#include <sys/types.h>

/* Each option's arguments, in the order given; a flag collects its own name. */
struct options {
  struct strings refused, outside_mounts, prove;
  struct strings clear, unset, set, pin, defaults, extend, first_on_path, create, link, directory, terminal;
  struct strings file, limit, no_abstract_sockets, limit_sockets, mediate_sockets, socket;
  struct strings landlock, allow, deny;
  struct strings closed, read_only, open, masked, outside_network, limited;
  struct strings mounted, rebound; /* mount points; the second, of the very file that they cover */
  struct strings hand_over, serve, umask;
  struct strings background, follower, shell_state;
  struct strings descriptor, close, ignore, block, rlimit, nice, logical, underscore;
  struct strings read, write, list;
  struct strings no_keyrings;
  bool own_processes; /* a namespace holds nothing but the call's and ours, although we are not its first */
  const char *const *command;
};

extern struct options enter_options;

/* Says what failed, with errno's text unless that is 0, and exits with "could not start". */
__attribute__((format(printf, 1, 2))) _Noreturn void refuse(const char *format, ...);

/* These exit unless this process is confined as the options say that it should be. */
void confirm_confinement(const struct options *options);
void confirm_mounts(struct arena *arena, const struct options *options);
/* Each of these restricts this process for good, or exits. */
void restrict_self(const struct options *options);
void restrict_files(const struct options *options);
void restrict_system_calls(const struct options *options);
void refuse_unix_sockets(void);
/* Does nothing unless the backend has set no-new-privileges. */
void refuse_typing(void);
void drop_capabilities(void);
void restrict_resources(const struct options *options);
void close_keyrings(void);
_Noreturn void join_namespace(const char *path, char *const *backend);
/* Forks. The child returns; the parent stays, passes signals on, leaves no process behind, and exits. */
void monitor_begin(const struct options *options);
/* The same with no supervisor, where the parent stays only for the mediator's sake. */
void monitor_begin_unsupervised(void);
/* Stays for as long as the supervisor does, and returns in a new process for each call, with its door as CONTROL_FD. */
void server_run(void);
/* Before the fork; then in the parent, if it has been prepared; and in the child, which it restricts for good. */
void mediator_prepare(const struct options *given);
void mediator_start(pid_t child);
void mediator_attach(void);
/* Returns the descriptor that the mediator listens on, or -1 with nothing restricted. */
int notify_of_socket_calls(void);
enum descendants { DESCENDANTS_NONE, DESCENDANTS_SOME, DESCENDANTS_UNKNOWN };
/* But for the children in a list that ends with 0, and theirs. Returns whether there were any. */
enum descendants signal_descendants(int signal, const pid_t *spared);
struct process_row {
  pid_t pid, parent, group;
  char state; /* as in /proc/PID/stat */
};
struct process_table {
  struct process_row *items; /* from malloc */
  size_t count, capacity;
};
bool process_table_add(struct process_table *table, struct process_row row);
/* Fills the table anew, parents before their children. Returns false, and none, if /proc cannot tell. */
bool list_descendants(struct process_table *table);
/* Takes the descriptors that follow a call's words. The first two give them, and -1 where there is none. */
void inheritance_receive(struct arena *arena, const struct options *options);
int inheritance_terminal(void);
int inheritance_descriptor(size_t index);
void inheritance_forget(void); /* in the monitor, which must not keep a pipe open */
/* Once it has its directory and variables; and just before exec, where every other descriptor is closed. */
void inheritance_arrange(struct arena *arena, const struct options *options);
void inheritance_complete(const struct options *options);
/* If the command is a shell that needs it, gives it a place for its own files: in the directory, unless that is "". */
void prepare_shell(struct arena *arena, const char *directory, const char *const *command);
void put_first_on_path(struct arena *arena, const char *directory);
/* Says why exec failed, going by errno, and returns the exit status for that. */
int report_failed_exec(struct arena *arena, const char *name);
/* The file tools' work. These return an exit status, after printing "ERRNO text" on failure. */
int serve_read(const char *path);
int serve_write(struct arena *arena, const char *path, const char *length);
/* Prints "TYPE SIZE MTIME NAME" and a NUL for each entry, `depth` levels down. TYPE is d, f, l or o. */
int serve_list(struct arena *arena, const char *path, const char *depth);
