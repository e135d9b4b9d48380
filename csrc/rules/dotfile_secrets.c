#include "rules/dotfile_secrets.h"

#include "plan/environment.h"
#include "policy/secrets.h"
#include "redact/judge.h"
#include "rules/loose_secrets.h"
#include "rules/reveal.h"
#include "rules/rules.h"
#include "rules/shell_text.h"

#include <ctype.h>
#include <fnmatch.h>

enum { LARGEST_FILE = 1 << 20, SHORTEST_SECRET = 6 };

/* Takes the place of a secret's name, and is given that name as its value. */
#define WITHHELD "FLEMMA_SANDBOX_WITHHELD"

static bool fits_any(const char *const *patterns, const char *text) {
  return text_fits_any(text, patterns, FNM_CASEFOLD);
}

static bool is_secret_name(const struct plan *plan, const char *name) {
  return environment_blocks(plan->policy, name) && !fits_any(harmless_variables, name);
}

/* Such as STRIPE_KEY=short, which a launch would let through. */
static bool seems_secret(const struct plan *plan, const char *name, const char *value) {
  value += strspn(value, " \t\"'");
  return !strchr("/~$`(.", *value) && strcspn(value, "\"'\r\n;") >= SHORTEST_SECRET && !text_equal(name, "key") &&
         name_is_secret(plan->arena, name) && !fits_any(harmless_variables, name);
}

static const char *line_start(const char *text, const char *at) {
  while (at > text && at[-1] != '\n') {
    at--;
  }
  return at;
}

/* An assignment fares as its variable does, or a login shell would bring back what the launch has taken out. A proxy's
 * goes whole, since without its login it would replace one that works. */
static bool is_removed(const struct plan *plan, const char *name, const char *value) {
  value = text_slice(plan->arena, value, strcspn(value, " \t\r\n;"));
  return is_secret_name(plan, name) || !environment_value(plan, name, value) ||
         (fits_any(WORDS("*_proxy"), name) && fits_any(WORDS("*:[!$/]*@*"), value));
}

/* What follows the secret that is assigned to the name which ends at `after`; NULL if none is. */
static const char *secret_end(const struct plan *plan, const char *text, const char *name, const char *after,
                              bool wary) {
  const char *line = line_start(text, name);
  const char *before = text_slice(plan->arena, line, (size_t)(name - line));
  bool by_fish = *after == ' ' && fits_any(WORDS("*set -* ", "*setenv "), before);
  /* A function's own `password=$1` holds none, and has to go on working. */
  const char *value = after + 1 + strspn(after + 1, "\"");
  bool passed_on = text_after(value, "~/") ||
                   (*value == '$' && !strchr("('", value[1]) && !memchr(value, ':', strcspn(value, " \n")));
  if ((*after != '=' && !by_fish) || passed_on) {
    return NULL;
  }
  const char *word = text_slice(plan->arena, name, (size_t)(after - name));
  bool global = isupper((unsigned char)*name) || by_fish || strstr(before, "export");
  bool could_be =
      wary && !text_ends_with(before, "alias ") && (size_t)(shell_word_end(after + 1) - after) > SHORTEST_SECRET;
  if (!(global && is_removed(plan, word, after + 1)) && !(could_be && seems_secret(plan, word, after + 1))) {
    return NULL;
  }
  const char *end_of_line = after + strcspn(after, "\n"), *end = after + 1;
  if (by_fish || before[strspn(before, " \t")] == '#') {
    return by_fish && *shell_word_end(end) && shell_word_end(end) > end_of_line ? shell_word_end(end) : end_of_line;
  }
  if (*end == '(' && strchr(end, ')')) { /* an array */
    return strchr(end, ')') + 1;
  }
  /* Within an alias, the value ends with the quotation that holds it. */
  size_t singles = 0, doubles = 0;
  for (const char *at = before; *at; at++) {
    singles += *at == '\'';
    doubles += *at == '"';
  }
  const char *outer = singles % 2 ? strchr(end, '\'') : doubles % 2 ? strchr(end, '"') : NULL;
  return outer && outer < shell_word_end(end) ? outer : shell_word_end(end);
}

static const char *cut_assignments(const struct plan *plan, const char *text, bool wary) {
  struct buffer out = {.arena = plan->arena};
  const char *copied = text;
  for (const char *at = text; *at;) {
    size_t length = shell_name_length(at);
    const char *after = at + length;
    bool candidate = length > 0 && (at == text || strchr(" \t\n;&|#'\"(\xbf", at[-1])) &&
                     (*after == '=' || (*after == ' ' && isupper((unsigned char)*at)));
    const char *end = candidate ? secret_end(plan, text, at, after, wary) : NULL;
    if (end) {
      buffer_append(&out, copied, (size_t)(at - copied));
      buffer_add(&out, text_format(plan->arena, WITHHELD "%c%.*s", *after, (int)length, at));
      copied = end;
    }
    at = end ? end : after + (length == 0);
  }
  buffer_add(&out, copied);
  return buffer_text(&out);
}

const char *without_secret_assignments(const struct plan *plan, const char *text) {
  return without_loose_secrets(plan->arena, cut_assignments(plan, text, true));
}

const char *without_sure_secrets(const struct plan *plan, const char *text) {
  struct redaction redaction = {plan->arena, .is_command = true, .keeps_local = true};
  return redact_tokens(&redaction, cut_assignments(plan, text, false));
}

static bool sets_secret(const struct plan *plan, const char *line) {
  for (const char *at = line; *at;) {
    size_t length = shell_name_length(at);
    const char *next = at + length + strspn(at + length, " \t\"'");
    const char *name = length > 0 && (*next == '=' || *next == ':') ? text_slice(plan->arena, at, length) : NULL;
    if (name && (is_secret_name(plan, name) || (isupper((unsigned char)*name) && seems_secret(plan, name, next + 1)))) {
      return true;
    }
    at += length > 0 ? length : 1;
  }
  return false;
}

static bool has_odd_count(const char *line, const char *mark) {
  bool odd = false;
  for (; (line = strstr(line, mark)); line += strlen(mark)) {
    odd = !odd;
  }
  return odd;
}

const char *without_secret_lines(const struct plan *plan, const char *text) {
  struct strings lines = text_split(plan->arena, text, '\n'), kept = {0};
  bool within = false; /* a secret that is a TOML string of several lines */
  list_each(line, &lines) {
    bool secret = within || sets_secret(plan, *line);
    within ^= secret && (has_odd_count(*line, "\"\"\"") || has_odd_count(*line, "'''"));
    strings_add(plan->arena, &kept, secret ? NULL : *line);
  }
  return redact_logins(&(struct redaction){plan->arena}, strings_join(plan->arena, &kept, "\n"));
}

/* Those whose names do not give them away. */
static bool is_login_option(const char *line) {
  return fits_any(WORDS("user[ \t=:]*", "*[-_]user[ \t=:]*", "-[ub]*", "-[!-]*u *:*", "*cert[ \t=:]*:*", "*netrc*",
                        "-[!-]*x *@*", "-x*@*", "*proxy*@*"),
                  line);
}

const char *without_login_options(const struct plan *plan, const char *text) {
  struct strings lines = text_split(plan->arena, text, '\n'), kept = {0};
  list_each(line, &lines) {
    struct redaction redaction = {plan->arena}, trial = {plan->arena};
    const char *rest = redact_logins(&redaction, *line), *option = rest + strspn(rest, " \t#\xef\xbb\xbf");
    const char *name = text_slice(plan->arena, option, strspn(option, WORD));
    const char *value = option + strlen(name) + strspn(option + strlen(name), " \t=:");
    bool secret = !redact_value(&trial, name, value) || trial.found || is_login_option(option);
    strings_add(plan->arena, &kept, secret ? NULL : rest);
  }
  return strings_join(plan->arena, &kept, "\n");
}

const char *without_private_keys(const struct plan *plan, const char *text) {
  static const char last[] = "-----END CERTIFICATE-----";
  struct buffer out = {.arena = plan->arena};
  if (!strstr(text, "PRIVATE KEY-----")) {
    return text;
  }
  for (const char *end; (text = strstr(text, "-----BEGIN CERTIFICATE-----")) && (end = strstr(text, last));
       text = end) {
    buffer_add(&out, text_format(plan->arena, "%.*s%s\n", (int)(end - text), text, last));
  }
  return buffer_text(&out);
}

/* As in regions.c: an exception lifts it, and so does a grant beneath it unless it is the admin's. */
static bool is_lifted(const struct plan *plan, const struct rule *hide, const struct node *node) {
  list_each(rule, &plan->rules) {
    bool lifts = rule->kind == RULE_UNHIDE ? rule->floor == hide->floor
                                           : rule->kind == RULE_GRANT && !hide->floor && rule->node != hide->node &&
                                                 !(rule->derived && rule->access == ACCESS_WRITE);
    if (lifts && node_contains(hide->node, rule->node) && node_contains(rule->node, node)) {
      return true;
    }
  }
  return false;
}

bool is_hidden_so_far(const struct plan *plan, const struct node *node) {
  list_each(rule, &plan->rules) {
    if (rule->access == ACCESS_HIDDEN && rule->kind != RULE_UNHIDE && node_contains(rule->node, node) &&
        !(rule->kind == RULE_HIDE && is_lifted(plan, rule, node))) {
      return true;
    }
  }
  return false;
}

/* The user's own entry for the very file shows it as it is, as it does for a credential store. */
static bool is_listed_by_user(const struct plan *plan, const struct node *node) {
  list_each(rule, &plan->rules) {
    if (rule->node == node && rule->kind == RULE_GRANT && rule_has(rule, TRAIT_READABLE | TRAIT_WRITABLE) &&
        !text_after(rule->layer, "profile ")) {
      return true;
    }
  }
  return false;
}

const char *reveal_filtered(struct plan *plan, const char *path, const char *reason, text_filter *filter) {
  struct walk walk = walk_path(plan->host, path);
  const struct node *file = walk.node;
  struct buffer contents = {.arena = plan->arena};
  if (walk.error || file->kind != NODE_FILE || !node_read(file, LARGEST_FILE, &contents) ||
      !plan_reveal(plan, path, reason) || is_hidden_so_far(plan, file) || could_be_written(plan, file)) {
    return NULL;
  }
  const char *text = buffer_text(&contents), *harmless = filter(plan, text);
  if (!text_equal(text, harmless) && policy_flag(plan->policy, KEY_GUARD_SECRETS) && !is_listed_by_user(plan, file)) {
    /* Hidden too, for a backend that cannot replace a file. */
    struct rule rule = rule_from(plan, KEY_GUARD_SECRETS, RULE_HIDE, ACCESS_HIDDEN, "shown without its secrets");
    rule.node = file;
    plan_add(plan, rule);
    list_push(plan->arena, &plan->substitutes, (struct substitute){file->path, harmless});
    return harmless;
  }
  return text;
}

void replace_in_sight(struct plan *plan, const struct node *file, text_filter *filter) {
  struct buffer contents = {.arena = plan->arena};
  if (file->kind != NODE_FILE || plan_region(plan, file)->access != ACCESS_READ || plan_substitutes(plan, file->path) ||
      could_be_written(plan, file) || is_listed_by_user(plan, file) || !node_read(file, LARGEST_FILE, &contents)) {
    return;
  }
  const char *harmless = filter(plan, buffer_text(&contents));
  if (!text_equal(harmless, buffer_text(&contents))) {
    list_push(plan->arena, &plan->substitutes, (struct substitute){file->path, harmless});
  }
}
