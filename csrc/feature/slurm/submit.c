/* sbatch and srun. Slurm gets the flags that ask for resources. The script, command, environment, directory and files
 * go into the wrapped job, and take effect only once that is confined. */
#include "feature/slurm/exchange.h"

#include "base/path.h"
#include "feature/slurm/rules.h"
#include "feature/slurm/text/names.h"
#include "feature/slurm/wrapped.h"
#include "os/descriptor.h"
#include "plan/explain.h"

#include <stdio.h>
#include <strings.h>
#include <unistd.h>

static const char *const stream_flags[STREAM_COUNT] = {"input", "output", "error"};

/* What says which job a process is in. A job that is submitted from within another must not inherit it. */
static bool is_left_behind(const char *variable) {
  return text_after(variable, "SLURM_") || text_after(variable, "SLURMD_") || text_after(variable, BROKER_VARIABLE "=");
}

static struct strings exported(const struct exchange *self, const char *list) {
  struct strings items = text_split(self->arena, list ? list : "ALL", ','), all = {0}, named = {0};
  list_each(item, &items) {
    const char *value = variables_get(&self->request.environment, *item);
    if (strcasecmp(*item, "ALL") == 0) {
      all = self->request.environment;
    } else if (**item != '=' && strchr(*item, '=')) {
      list_push(self->arena, &named, *item);
    } else if (value) {
      list_push(self->arena, &named, text_format(self->arena, "%s=%s", *item, value));
    }
  }
  struct strings variables = {0};
  list_each(variable, &all) {
    strings_add(self->arena, &variables, is_left_behind(*variable) ? NULL : *variable);
  }
  strings_extend(self->arena, &variables, named.items);
  return variables;
}

/* The controller sends the mail, so it would be a way round policy.network. */
static bool check_mail(struct exchange *self) {
  list_each(flag, &self->arguments.flags) {
    bool is_address = text_equal(flag->name, "mail-user") && !text_equal(flag->value, host_user_name());
    if (is_address && (!self->plan->network || *flag->value == '-')) {
      return forbid(self,
                    "--mail-user is refused in a sandbox without an open network; leave it out, and you get the mail");
    }
  }
  return true;
}

/* Takes what both programs leave to the node. */
static bool take_work(struct exchange *self, struct work *work) {
  struct slurm_call *arguments = &self->arguments;
  const char *directory = flags_take(arguments, "chdir"), *mode = flags_take(arguments, "open-mode");
  work->submitted_in = self->request.directory;
  work->directory = directory ? path_anchor(self->arena, work->submitted_in, directory) : work->submitted_in;
  work->session = self->broker->session;
  work->environment = exported(self, flags_take(arguments, "export"));
  work->appends = mode && text_equal(mode, "append");
  for (size_t i = 0; i < STREAM_COUNT; i++) {
    work->files[i] = flags_take(arguments, stream_flags[i]);
  }
  if (self->plan->stage) {
    return forbid(self, "a job's writes cannot be staged; turn policy.staged off to submit jobs");
  }
  if (mode && !work->appends && !text_equal(mode, "truncate")) {
    return fail(&self->why, "Invalid --open-mode specification");
  }
  if (strings_contain(&arguments->operands, ":") && !work->script) {
    return forbid(self, "heterogeneous jobs cannot be submitted from the sandbox; submit each part by itself");
  }
  struct verdict verdict = plan_judge(self->plan, work->directory);
  if (!access_reaches_host(verdict.access)) {
    return fail(&self->why, "%s is %s in this sandbox, so the job would not find it; submit from the project",
                work->directory, access_name(verdict.access));
  }
  return check_mail(self);
}

/* `name` is what Slurm would have called the job, had it seen the real command. */
static struct strings common_flags(struct exchange *self, const char *name) {
  const char *comment = flags_take(&self->arguments, "comment");
  const char *tag = tag_write(self->arena, slurm_project(self->plan), self->broker->session);
  struct strings flags = {0};
  strings_add(self->arena, &flags, "--chdir=/", "--export=ALL",
              text_format(self->arena, "--comment=%s%s", comment ? comment : "", tag),
              text_format(self->arena, "--job-name=%s", text_inert(self->arena, name, strnlen(name, 200))));
  return flags;
}

static bool read_script(struct exchange *self, struct work *work) {
  const char *line = flags_take(&self->arguments, "wrap");
  const struct strings *operands = &self->arguments.operands;
  if (line) {
    work->script = text_format(self->arena, "#!/bin/sh\n%s\n", line);
    strings_add(self->arena, &work->command, "wrap");
    return operands->count == 0 || fail(&self->why, "Script arguments not permitted with --wrap option");
  }
  struct buffer script = {.arena = self->arena};
  int fd = operands->count > 0 ? exchange_open(self, operands->items[0], "read") : self->streams[STDIN_FILENO];
  if (fd < 0 || !exchange_read(self, fd, LARGEST_SCRIPT, &script)) {
    return false;
  }
  work->script = buffer_text(&script);
  strings_extend(self->arena, &work->command, operands->count > 0 ? operands->items : WORDS("sbatch"));
  const char *problem = script.length == 0                      ? "Batch script is empty!"
                        : strlen(work->script) != script.length ? "The batch script contains a NULL character."
                        : !text_after(work->script, "#!")
                            ? "This does not look like a batch script. Its first line must start with #!"
                        : strstr(work->script, "\r\n") ? "Batch script contains DOS line breaks (\\r\\n)"
                                                       : NULL;
  if (problem) {
    return fail(&self->why, "%s", problem);
  }
  /* The command line comes after the directives, and so overrides them. */
  struct slurm_call merged = {0};
  bool valid = directives_read(self->arena, work->script, &merged, &self->why);
  list_each(flag, &self->arguments.flags) {
    list_push(self->arena, &merged.flags, *flag);
  }
  self->arguments = merged;
  return valid && (!flags_have(&merged, "wrap") || fail(&self->why, "--wrap cannot be used in a script"));
}

/* Slurm would accept the job and fail it later without a word, so this is said now. The node has the last word. */
static bool check_output(struct exchange *self, const struct work *work, const char *pattern) {
  struct verdict verdict = plan_judge(self->plan, path_anchor(self->arena, work->directory, pattern));
  return verdict.access == ACCESS_WRITE || verdict.access == ACCESS_PRIVATE ||
         forbid(self, "the job could not write %s (%s); give --output and --error a writable path", verdict.path,
                rule_describe(self->arena, verdict.rule));
}

/* As sbatch's input, in a file with no name. */
static bool supply(struct exchange *self, const char *script) {
  FILE *file = tmpfile();
  int fd = self->streams[STDIN_FILENO] = file ? dup(fileno(file)) : -1;
  bool closed = file && fclose(file) == 0;
  return (closed && descriptor_write(fd, script, strlen(script)) && lseek(fd, 0, SEEK_SET) == 0) ||
         fail_errno(&self->why, "cannot store the wrapped job");
}

bool answer_sbatch(struct exchange *self) {
  struct work work = {0};
  bool valid = read_script(self, &work);
  self->script = work.script;
  if (!valid || !take_work(self, &work)) {
    return false;
  }
  const char **files = work.files, *messages = slurm_messages_directory(self->plan);
  files[1] = files[1] ? files[1] : flags_have(&self->arguments, "array") ? "slurm-%A_%a.out" : "slurm-%j.out";
  files[2] = files[2] ? files[2] : files[1];
  for (size_t i = 0; i < STREAM_COUNT; i++) {
    files[i] = files[i] && strcasecmp(files[i], "none") == 0 ? "/dev/null" : files[i];
  }
  if (!is_beyond_commands(self->plan, messages) || strpbrk(messages, "%\\")) {
    return forbid(self, "Slurm cannot safely write to %s; set XDG_STATE_HOME to a plain path outside the project",
                  messages);
  }
  if (!directory_create(messages, 0700)) {
    return fail_errno(&self->why, "cannot create %s", messages);
  }
  const struct sandbox_spec *submitter = self->broker->sandbox;
  const char *wrapped = check_output(self, &work, files[1]) && check_output(self, &work, files[2])
                            ? wrapped_encode(submitter, &work, &self->why)
                            : NULL;
  struct strings flags = common_flags(self, path_name(work.command.items[0]));
  strings_add(self->arena, &flags, "--input=/dev/null", text_format(self->arena, "--output=%s/%%j.txt", messages),
              text_format(self->arena, "--error=%s/%%j.txt", messages));
  return wrapped && supply(self, wrapped_script(self->arena, self->plan->host->program, wrapped)) &&
         program_run(self, flags.items, NULL);
}

/* srun gathers a plain file itself, so that becomes its own stream. A pattern is left to each task, and so is a number
 * but 0: where there is no such task, srun would take it for a file and open that. */
static bool connect_streams(struct exchange *self, struct work *work, struct strings *flags) {
  const char **files = work->files;
  files[2] = files[2] ? files[2] : files[1];
  bool joined = files[1] && text_equal(files[1], files[2]);
  for (size_t i = 0; i < STREAM_COUNT; i++) {
    const char *file = files[i];
    if (!file || strchr(file, '%') || (is_task_number(file) && !text_equal(file, "0"))) {
      continue;
    }
    files[i] = NULL;
    if (strcasecmp(file, "all") == 0 || strcasecmp(file, "none") == 0 || text_index(WORDS("-", "0"), file) >= 0) {
      list_push(self->arena, flags, text_format(self->arena, "--%s=%s", stream_flags[i], file));
      continue;
    }
    const char *mode = i == 0 ? "read" : work->appends ? "append" : "truncate";
    int fd = i == 2 && joined ? self->streams[1]
                              : exchange_open(self, path_anchor(self->arena, work->directory, file), mode);
    if (fd < 0) {
      return false;
    }
    self->streams[i] = fd;
  }
  return true;
}

bool answer_srun(struct exchange *self) {
  struct work work = {.command = self->arguments.operands};
  if (work.command.count == 0) {
    return fail(&self->why, "No command given to execute.");
  }
  struct strings flags = common_flags(self, path_name(work.command.items[0]));
  const char *wrapped = take_work(self, &work) && connect_streams(self, &work, &flags)
                            ? wrapped_encode(self->broker->sandbox, &work, &self->why)
                            : NULL;
  if (!wrapped) {
    return false;
  }
  self->variables = wrapped_variables(self->arena, wrapped);
  return program_run(self, flags.items, WORDS(self->plan->host->program, "slurm-job"));
}
