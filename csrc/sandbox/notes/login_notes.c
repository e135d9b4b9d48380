#include "sandbox/notes/login_notes.h"

#include "plan/environment.h"
#include "rules/tool_settings.h"
#include "sandbox/notes/advice.h"

#include <stdlib.h>

static const char *const rejections[] = {" 401",
                                         "E401",
                                         " 407",
                                         "E407",
                                         "(401",
                                         "_401",
                                         "ENEEDAUTH",
                                         "nauthorized",
                                         "User for ",
                                         "no token found",
                                         "Invalid authentication",
                                         "No authentication",
                                         "authentication credentials",
                                         "Authorization error",
                                         NULL};

void login_notes_prepare(const struct plan *plan, const struct strings *cut_variables, struct scanner *scanner) {
  bool any = cut_variables->count > 0;
  list_each(file, &plan->substitutes) {
    any |= file->tool != NULL;
  }
  for (const char *const *text = rejections; any && *text; text++) {
    list_push(plan->arena, &scanner->needles, (struct needle){SYMPTOM_NO_LOGIN, *text});
  }
}

static bool was_said(const struct scanner *scanner, const char *words) {
  bool said = false;
  for (size_t i = 0; words && *words && i < scanner->counts[SYMPTOM_NO_LOGIN]; i++) {
    said |= strstr(scanner->suspects[SYMPTOM_NO_LOGIN][i].line, words) != NULL;
  }
  return said;
}

/* A project's own tests print 401 too, so the line has to name a server that the text does. */
static bool names_refusing_server(struct arena *arena, const struct scanner *scanner, const char *text) {
  bool named = false;
  for (const char *at = redact_logins(&(struct redaction){arena}, text); (at = strstr(at, "//"));) {
    at += strlen("//");
    const char *server = text_slice(arena, at, strcspn(at, "/ \t\r\n\"'<,"));
    named |= strpbrk(server, ".:") && was_said(scanner, server);
  }
  return named;
}

void login_notes(const struct plan *plan, const struct scanner *scanner, struct outcome *outcome) {
  struct arena *arena = plan->arena;
  struct environment environment;
  if (outcome->code == 0 || scanner->counts[SYMPTOM_NO_LOGIN] == 0) {
    return;
  }
  list_each(file, &plan->substitutes) {
    if (file->tool && (was_said(scanner, file->tool->rejection) ||
                       names_refusing_server(arena, scanner, file_text(arena, file->path, LARGEST_TOOL_FILE, "")))) {
      const char *allow = advise_allow(plan, "", file->path);
      list_push(arena, &outcome->notes,
                text_format(arena,
                            "A server wants a login, and the sandbox shows %s without its credentials. Do not work "
                            "around the sandbox. If this is needed, the user can add that file to policy.ro_paths%s%s.",
                            file->path, allow ? ", or grant it with " : "", allow ? allow : ""));
    }
  }
  list_each(variable,
            environment_build(plan, &environment, &(struct failure){0}) ? &environment.cut : &(struct strings){0}) {
    if (names_refusing_server(arena, scanner, strchr(*variable, '='))) {
      list_push(arena, &outcome->notes,
                text_format(arena,
                            "A server wants a login, and the sandbox removes the one in the variable %.*s. If it is "
                            "needed, the user can add that name to policy.env.allow.",
                            (int)strcspn(*variable, "="), *variable));
    }
  }
}
