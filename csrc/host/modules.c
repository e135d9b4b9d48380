#include "host/modules.h"

#include "base/digest.h"
#include "host/walk.h"
#include "os/environ.h"
#include "os/process.h"

#include <stdlib.h>

enum { TIMEOUT_MS = 30000 };

static const char *const usual_places[] = {"/usr/share/lmod/lmod/libexec/lmod", "/app/lmod/lmod/libexec/lmod",
                                           "/opt/apps/lmod/lmod/libexec/lmod"};

/* The names arrive as arguments. This runs outside the sandbox, so it starts in /, where Lua will not find a
 * module that a command planted, and it ignores Lmod's cache, which is code in a writable place. */
static const char script[] = "cd / && code=$(\"$0\" sh --ignore_cache load \"$@\") && eval \"$code\" && "
                             "printf '\\0' && exec /usr/bin/env -0 -u OLDPWD";

/* Lmod takes a tenth of a second, so the editor keeps its last answer. */
static struct {
  char key[65];
  char *output;
  size_t length;
} last;

static const char *find_lmod(struct host *host) {
  const char *named = host_path_variable(host, "LMOD_CMD");
  for (size_t i = 0; !named && i < COUNT_OF(usual_places); i++) {
    named = walk_path(host, usual_places[i]).node->kind == NODE_FILE ? usual_places[i] : NULL;
  }
  return named;
}

static bool run_lmod(struct host *host, const char *lmod, const struct strings *names, struct buffer *output,
                     struct failure *why) {
  struct strings argv = {0};
  strings_add(host->arena, &argv, "/bin/sh", "-c", script, lmod);
  strings_extend(host->arena, &argv, names->items);
  int status = process_capture(argv.items, (const char *const *)environ, TIMEOUT_MS, output, why);
  const char *complaint = status < 0 ? why->message : text_trimmed(host->arena, buffer_text(output));
  return (status == 0 && strlen(buffer_text(output)) < output->length) ||
         fail(why, "sandbox.modules: Lmod could not load %s: %.600s", strings_join(host->arena, names, " "), complaint);
}

static bool load(struct host *host, const char *lmod, const struct strings *names, struct buffer *output,
                 struct failure *why) {
  struct strings facts = {0};
  strings_extend(host->arena, &facts, names->items);
  strings_extend(host->arena, &facts, (const char *const *)environ);
  const char *key = digest(host->arena, strings_join(host->arena, &facts, "\n"), 64);
  if (last.output && text_equal(last.key, key)) {
    buffer_append(output, last.output, last.length);
    return true;
  }
  if (!run_lmod(host, lmod, names, output, why)) {
    return false;
  }
  free(last.output);
  last.output = malloc(output->length); /* without it, the next call only asks again */
  if (last.output) {
    memcpy(last.output, output->bytes, last.length = output->length);
    memcpy(last.key, key, sizeof last.key);
  }
  return true;
}

static void adopt(struct host *host, const char *variable) {
  const char *path = text_after(variable, "PATH="), *module_path = text_after(variable, "MODULEPATH=");
  list_push(host->arena, &host->module_environment, variable);
  value_set_string(host->arena, host->variables, "PATH", path);
  struct strings directories = text_split(host->arena, module_path ? module_path : "", ':');
  list_each(directory, &directories) {
    if (**directory == '/') {
      strings_add_once(host->arena, &host->guarded, *directory);
    }
  }
}

bool modules_load(struct host *host, const struct policy *policy, struct failure *why) {
  struct strings names = value_to_strings(host->arena, policy_value(policy, KEY_MODULES));
  struct buffer output = {.arena = host->arena};
  const char *lmod = names.count > 0 ? find_lmod(host) : NULL;
  if (!lmod) {
    return names.count == 0 ||
           fail(why, "sandbox.modules needs Lmod, which was not found; install it, or set LMOD_CMD");
  }
  host->untracked = true;
  if (!load(host, lmod, &names, &output, why)) {
    return false;
  }
  strings_add_once(host->arena, &host->guarded, lmod);
  const char *text = buffer_text(&output);
  for (const char *at = text + strlen(text) + 1; at < text + output.length; at += strlen(at) + 1) {
    adopt(host, at);
  }
  return true;
}
