/* Runs the user's signing program as git would. Of a request, only the object's text reaches it, and that as data: the
 * program and the key are among those of the user's own config. */
#include "feature/signing/monitor.h"

#include "base/path.h"
#include "feature/signing/gnupg.h"
#include "feature/signing/keys.h"
#include "os/process.h"
#include "plan/programs.h"

/* Time to type a passphrase, or to touch a token. */
enum { SIGNING_MS = 120000, LARGEST_SIGNATURE = 1 << 16 };

static struct message decline_unnamed(struct arena *arena, const char *setting, const char *value, const char *scope) {
  return message_of(OBJECT_DECLINED,
                    text_format(arena,
                                "the sandbox signs only with a %s that the user had set when it started, where no "
                                "command can change it. For %.200s, the user can set it outside, with git config %s%s",
                                setting, text_inert(arena, value, strlen(value)), scope, setting));
}

static const char *find_program(const struct plan *plan, const char *name) {
  return *name == '/'        ? program_search(plan, path_parent(plan->arena, name), path_name(name))
         : strchr(name, '/') ? NULL
                             : program_on_path(plan, name);
}

static struct message report_failure(struct arena *arena, const char *program, const char *errors) {
  struct strings lines = text_split(arena, errors, '\n'), said = {0};
  list_each(line, &lines) {
    strings_add(arena, &said, **line && !text_after(*line, "[GNUPG:]") ? text_trimmed(arena, *line) : NULL);
  }
  const char *text = strings_join(arena, &said, "; ");
  return message_of(OBJECT_FAILED, text_format(arena,
                                               "%s failed outside the sandbox (%s). It has no terminal there, so a key "
                                               "with a passphrase has to be unlocked in its agent first",
                                               program, text_inert(arena, text, strlen(text))));
}

/* `key` is NULL for the public key in the request. */
static struct message run_program(const struct plan *plan, struct arena *arena, const char *program, const char *key,
                                  const char *const *words) {
  bool is_ssh = format_named(words[OBJECT_FORMAT]) == &formats[FORMAT_SSH];
  const char *directory = monitor_directory(plan), *text = words[OBJECT_TEXT];
  const char *object = directory ? path_join(arena, directory, "object") : NULL;
  const char *public = key ? NULL : public_key_in(arena, words[OBJECT_PUBLIC]);
  key = public && directory ? path_join(arena, directory, "key.pub") : key;
  bool stored = object && file_replace(arena, object, text, strlen(text)) &&
                (!public || file_replace(arena, key, public, strlen(public)));
  cleanup_fd int input = stored ? open(is_ssh ? "/dev/null" : object, O_RDONLY | O_CLOEXEC) : -1;
  if (input < 0) {
    return message_of(OBJECT_FAILED, "the sandbox cannot write in its state directory");
  }
  const char *const *ssh = WORDS(program, "-Y", "sign", "-n", "git", "-f", key, object);
  const char *const *gnupg = WORDS(program, "--status-fd=2", "-bsau", key);
  struct child child = {is_ssh ? ssh : gnupg, monitor_environment(plan), DESCRIPTORS(input),
                        CHILD_CLOSES_REST | CHILD_DEFAULT_SIGNALS | CHILD_DIES_WITH_US,
                        .largest_output = LARGEST_SIGNATURE};
  struct buffer output = {.arena = arena}, errors = {.arena = arena}, answer = {.arena = arena};
  struct failure why = {""};
  int status = process_run(child, SIGNING_MS, &output, &errors, &why);
  const char *signature =
      is_ssh ? file_text(arena, text_format(arena, "%s.sig", object), LARGEST_SIGNATURE, "") : buffer_text(&output);
  if (status != 0 || !*signature) {
    return report_failure(arena, program, text_format(arena, "%s\n%s", buffer_text(&errors), why.message));
  }
  buffer_append(&answer, signature, strlen(signature) + 1);
  buffer_add(&answer, is_ssh ? "" : buffer_text(&errors)); /* git looks there for gpg's word that it has signed */
  return (struct message){OBJECT_SIGNED, {answer.bytes, answer.length}};
}

struct message sign_outside(const struct monitor *monitor, struct arena *arena, const char *const *words) {
  const struct plan *plan = monitor->plan;
  const struct format *format = format_named(words[OBJECT_FORMAT]);
  if (!format || !policy_flag(plan->policy, KEY_SIGNING)) {
    return message_of(OBJECT_DECLINED, "policy.signing is false");
  }
  bool is_ssh = format == &formats[FORMAT_SSH];
  const char *asked = words[OBJECT_KEY], *public = is_ssh ? public_key_in(arena, words[OBJECT_PUBLIC]) : NULL;
  const char *file = is_ssh ? signing_key_file(plan, asked) : NULL;
  if (!(is_ssh ? file || (public && is_signing_key(plan, strchr(public, ' ') + 1)) : is_signing_name(plan, asked))) {
    return decline_unnamed(arena, "user.signingKey", public ? public : asked,
                           policy_flag(plan->policy, KEY_GUARD_GIT) ? "" : "--global ");
  }
  if (!is_signing_program(plan, format, words[OBJECT_PROGRAM])) {
    return decline_unnamed(arena, format->setting, words[OBJECT_PROGRAM], "--global ");
  }
  const char *program = find_program(plan, words[OBJECT_PROGRAM]);
  if (!program) {
    return message_of(
        OBJECT_DECLINED,
        text_format(arena, "%s is not installed outside the places that commands can write", words[OBJECT_PROGRAM]));
  }
  const char *open_path = is_ssh ? NULL : gnupg_open_path(plan, monitor->guards_hold);
  if (open_path) {
    return message_of(OBJECT_DECLINED,
                      text_format(arena, "commands can change %s, so GnuPG is not run outside", open_path));
  }
  return run_program(plan, arena, program, is_ssh ? file : asked, words);
}
