#include "sandbox/audit.h"

#include "base/json.h"
#include "base/path.h"
#include "os/descriptor.h"
#include "os/file.h"
#include "shell/risk.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
  RETAIN_DAYS = 30,
  LARGEST_LOG = 50 << 20,
  LARGEST_FILE = 5 << 20,
  LONGEST_COMMAND = 16384,
};

static const char *const audit_fields[] = {"tool", "id", "approved_by", "risk"};

static const char *now(struct arena *arena, const char *format) {
  char text[32] = "";
  struct tm parts;
  time_t seconds = time(NULL);
  return text_slice(arena, text, gmtime_r(&seconds, &parts) ? strftime(text, sizeof text, format, &parts) : 0);
}

struct strings audit_files(struct host *host, const char *folder) {
  return directory_paths(host->arena, host_own(host, BASE_STATE, folder), "", ".jsonl");
}

static void prune(const struct audit *audit, const char *current) {
  struct strings files = audit_files(audit->host, audit->folder);
  off_t total = LARGEST_FILE; /* room for the one that is starting */
  for (size_t i = files.count; i-- > 0;) {
    struct stat info;
    if (!text_equal(files.items[i], current) && lstat(files.items[i], &info) == 0) {
      total += info.st_size;
      bool old = audit->retain_days > 0 && difftime(time(NULL), info.st_mtime) > audit->retain_days * DAY_SECONDS;
      if (total > LARGEST_LOG || old) {
        unlink(files.items[i]);
      }
    }
  }
}

/* Today's newest file, or the one after it when that is full. */
static const char *current_file(struct host *host, const char *folder) {
  char machine[256] = "";
  (void)gethostname(machine, sizeof machine - 1);
  const char *stem = text_format(host->arena, "%s.%s", now(host->arena, "%Y-%m-%d"), path_name(machine));
  const char *prefix = path_join(host->arena, host_own(host, BASE_STATE, folder), stem);
  struct strings files = audit_files(host, folder);
  long part = 0;
  list_each(file, &files) {
    const char *rest = text_after(*file, prefix);
    struct stat info;
    if (rest && *rest == '.' && lstat(*file, &info) == 0) {
      part = strtol(rest + 1, NULL, 10) + (info.st_size >= LARGEST_FILE);
    }
  }
  return text_format(host->arena, "%s.%04ld.jsonl", prefix, part);
}

void audit_prune(const struct audit *audit) {
  prune(audit, current_file(audit->host, audit->folder));
}

bool audit_append(const struct audit *audit, const char *event, struct failure *why) {
  struct arena *arena = audit->host->arena;
  value_set_string(arena, audit->record, "event", event);
  const char *line = text_format(arena, "\n%s\n", json_write(arena, audit->record)),
             *path = current_file(audit->host, audit->folder);
  int flags = O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  cleanup_fd int fd = open(path, flags, 0600);
  if (fd < 0 && errno == ENOENT && directory_create(path_parent(arena, path), 0700)) {
    fd = open(path, flags, 0600);
  }
  struct stat info;
  if (fd < 0 || fstat(fd, &info) != 0) {
    return fail_errno(why, "This run is missing from the audit log, because %s cannot be opened", path);
  }
  if (info.st_size == 0) {
    prune(audit, path);
  }
  /* One write with O_APPEND is never interleaved. A lock would be no safer, and a command could hold it.
   * A line torn by a full disk is closed first, so that it cannot swallow this one. */
  char last = '\n';
  bool torn = info.st_size > 0 && pread(fd, &last, 1, info.st_size - 1) == 1 && last != '\n';
  return descriptor_write(fd, line + !torn, strlen(line + !torn)) ||
         fail_errno(why, "This run is missing from the audit log, because %s cannot be written", path);
}

static const char *risk_of(const struct sandbox_spec *sandbox, const struct exec_spec *exec) {
  struct host *host = sandbox->request->host;
  if (exec->command.count == 0) {
    return exec->task.count == 0 ? NULL : exec_only_reads(exec) ? "reads" : "writes";
  }
  struct surroundings surroundings = {host->workspace, host_home(host),
                                      exec->directory ? exec->directory : host->workspace};
  struct script script = shell_read_argv(host->arena, exec->command.items);
  struct risk risk = risk_assess(host->arena, &script, &surroundings);
  return risk_label(host->arena, &risk);
}

struct audit audit_describe(const struct sandbox_spec *sandbox, const struct exec_spec *exec) {
  struct host *host = sandbox->request->host;
  struct arena *arena = host->arena;
  struct audit audit = {host, value_map(arena), clock_milliseconds(), AUDIT_RUNS, RETAIN_DAYS};
  const char *command = value_get_string(exec->audit, "command");
  command = command ? command : strings_join(arena, exec->task.count ? &exec->task : &exec->command, " ");

  value_set_number(arena, audit.record, "version", AUDIT_FORMAT);
  value_set_string(arena, audit.record, "event", "start");
  value_set_string(arena, audit.record, "time", now(arena, "%Y-%m-%dT%H:%M:%SZ"));
  value_set_string(arena, audit.record, "run", text_format(arena, "%llx-%x", audit.began, (unsigned)getpid()));
  value_set_string(arena, audit.record, "workspace", sandbox->request->plan->workspace->path);
  value_set_string(arena, audit.record, "file", host->chat_file);
  value_set_string(arena, audit.record, "command", text_slice(arena, command, strnlen(command, LONGEST_COMMAND)));
  value_set(arena, audit.record, "truncated", strlen(command) > LONGEST_COMMAND ? value_boolean(arena, true) : NULL);
  value_set(arena, audit.record, "background", exec->background ? value_boolean(arena, true) : NULL);
  value_set_string(arena, audit.record, "policy", request_digest(sandbox->request));
  value_set_string(arena, audit.record, "backend",
                   sandbox->selection.choice.name ? sandbox->selection.choice.name : "none");
  value_set_string(arena, audit.record, "approved_by", "caller");
  value_set_string(arena, audit.record, "risk", risk_of(sandbox, exec));
  for (size_t i = 0; i < COUNT_OF(audit_fields); i++) {
    value_set_string(arena, audit.record, audit_fields[i], value_get_string(exec->audit, audit_fields[i]));
  }
  return audit;
}

struct audit audit_begin(const struct sandbox_spec *sandbox, const struct exec_spec *exec) {
  struct audit audit = audit_describe(sandbox, exec);
  struct failure reported_at_the_end;
  (void)audit_append(&audit, "start", &reported_at_the_end);
  return audit;
}

bool audit_end(struct audit *audit, const struct outcome *outcome, struct failure *why) {
  struct arena *arena = audit->host->arena;
  value_set_number(arena, audit->record, "exit", outcome->code);
  value_set_number(arena, audit->record, "milliseconds", (double)(clock_milliseconds() - audit->began));
  value_set_string(arena, audit->record, "error", outcome->error);
  value_set_string(arena, audit->record, "stopped",
                   outcome->timed_out   ? "timeout"
                   : outcome->cancelled ? "cancel"
                                        : NULL);
  value_set(arena, audit->record, "refusals", refusals_encode(arena, outcome));
  value_set(arena, audit->record, "alarms", value_from_strings(arena, outcome->alarms.items));
  return audit_append(audit, "exit", why);
}

void audit_check(struct host *host, const struct value *launch, const struct strings *alarms) {
  struct arena *arena = host->arena;
  struct audit audit = {host, launch->type == VALUE_MAP ? value_copy(arena, launch) : value_map(arena), 0, AUDIT_RUNS,
                        RETAIN_DAYS};
  value_set_string(arena, audit.record, "time", now(arena, "%Y-%m-%dT%H:%M:%SZ"));
  value_set(arena, audit.record, "alarms", value_from_strings(arena, alarms->items));
  (void)audit_append(&audit, "check", &(struct failure){0}); /* the alarms are passed on in other ways too */
}
