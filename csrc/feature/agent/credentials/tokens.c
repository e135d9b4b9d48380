#include "feature/agent/credentials/tokens.h"

#include "base/path.h"
#include "config/document.h"
#include "feature/agent/config/state_file.h"
#include "os/descriptor.h"
#include "policy/placeholder.h"
#include "redact/judge.h"

#include <ctype.h>
#include <fnmatch.h>

/* The agent can write any number of files and tokens, and sealing one takes a process. */
enum { MOST_TOKENS = 500, MOST_VERSIONS = 200, MOST_BYTES = 64 << 20 };

static const char *variable_name(struct arena *arena, const char *prefix, const char *word, size_t length,
                                 const char *suffix) {
  char *name = text_format(arena, "%s%.*s%s", prefix, (int)length, word, suffix);
  for (char *at = name; *at; at++) {
    *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
  }
  return name;
}

/* NAME=value, and aider's "some-option: value" and "provider=key". */
static void parse_line(struct arena *arena, const char *line, struct value *variables) {
  for (const char *at = line, *end; *at && *at != '#'; at = end > at ? end : at + 1) {
    end = at + strspn(at, WORD);
    const char *sign = end + strspn(end, " \t"), *value = *sign ? sign + 1 + strspn(sign + 1, " \t\"'") : sign;
    size_t length = (size_t)(end - at);
    bool option = at == line && *sign == ':';
    if (length > 0 && (option || *sign == '=')) {
      const char *name = option                        ? variable_name(arena, "AIDER_", at, length, "")
                         : islower((unsigned char)*at) ? variable_name(arena, "", at, length, "_API_KEY")
                                                       : text_slice(arena, at, length);
      value_set_string(arena, variables, name, text_slice(arena, value, strcspn(value, " \t\r\"',]")));
    }
  }
}

const struct value *settings_parse(struct arena *arena, const char *name, const char *text) {
  enum { MOST_LINES = 2000, LONGEST_LINE = 20000 };
  if (document_is_json(name) || document_is_toml(name)) {
    return document_read(arena, name, text, &(struct failure){0});
  }
  struct value *settings = value_map(arena), *variables = value_map(arena);
  struct strings lines = text_split(arena, without_byte_order_mark(text), '\n');
  for (size_t i = 0; i < lines.count && variables->count < MOST_LINES; i++) {
    parse_line(arena, strlen(lines.items[i]) < LONGEST_LINE ? lines.items[i] : "", variables);
  }
  value_set(arena, settings, "env", variables);
  return settings;
}

/* Not a variable's name, a reference, a command or a placeholder. */
static bool is_token(const char *text) {
  for (const char *at = text; *at; at++) {
    if (*at <= ' ' || *at > '~' || strchr("\"'\\${}", *at)) {
      return false;
    }
  }
  bool is_name = strchr(text, '_') && !text[strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")];
  return !is_name && !strchr("!./~", *text) && strlen(text) < LONGEST_SECRET && token_is_distinctive(text) &&
         !strstr(text, PLACEHOLDER_MARK);
}

struct search {
  struct arena *arena;
  const struct agent_kind *kind;
  const struct secret_field *field;
  const char *file;
  struct tokens *tokens;
};

static void add_token(const struct search *self, const char *text, const char *chosen) {
  const char *provider = self->field->provider ? self->field->provider : provider_name(chosen);
  bool is_variable = text_equal(self->field->path, "env/*");
  if (is_variable) {
    const struct provider *owner = provider_of_key(chosen);
    provider = owner ? owner->names[0] : NULL;
  }
  bool is_command = text_equal(self->field->path, "apiKeyHelper");
  const char *token = text_after(text, is_command ? "echo " : "Bearer ");
  if (token) {
    token += strspn(token, "\"'");
    token = text_slice(self->arena, token, strcspn(token, "\"'"));
  }
  token = token || is_command ? token : text;
  if (provider && token && is_token(token) && self->tokens->count < MOST_TOKENS) {
    bool apart = kind_is(self->kind, "claude") && (is_variable || is_command) && text_equal(provider, "anthropic");
    list_push(self->arena, self->tokens,
              (struct token){token, provider, apart ? SETTINGS_LOGIN : provider, self->file, self->field->renewed});
  }
}

static void search(const struct search *self, const struct value *value, const char *const *path, const char *chosen) {
  list_each(member, value) {
    if (!member->key || fnmatch(*path, member->key, FNM_CASEFOLD) != 0) {
      continue;
    }
    const char *name = chosen || !text_equal(*path, "*") ? chosen : member->key;
    if (path[1]) {
      search(self, member->value, path + 1, name);
    } else if (member->value->type == VALUE_STRING) {
      add_token(self, member->value->string, name);
    }
  }
}

/* Most settings hold none, and parsing is the slowest part of a launch. */
static bool may_hold(const struct secret_field *field, const char *text) {
  const char *last = path_name(field->path);
  if (!text_equal(last, "*")) {
    return strcasestr(text, last + (*last == '*')) != NULL;
  }
  bool found = !document_is_json(field->file);
  for (const struct provider *provider = providers; provider->names && !found; provider++) {
    found = text_has_any(text, provider->keys) || (provider->login_keys && text_has_any(text, provider->login_keys));
  }
  return found;
}

bool tokens_find(struct arena *arena, const struct agent_kind *kind, const char *format, const char *file,
                 const char *text, struct tokens *tokens) {
  const struct value *settings = NULL;
  for (const struct secret_field *field = kind->fields; field->file; field++) {
    /* Codex's profiles are NAME.config.toml. */
    if (!(text_equal(format, field->file) || text_ends_with(format, text_format(arena, ".%s", field->file))) ||
        !may_hold(field, text)) {
      continue;
    }
    if (!settings && !(settings = settings_parse(arena, format, text))) {
      return false;
    }
    search(&(struct search){arena, kind, field, file, tokens}, settings, text_split(arena, field->path, '/').items,
           NULL);
  }
  return true;
}

/* `folder` is "" or ends with a slash. */
static void read_versions(struct arena *arena, int state, const char *folder, const char *format,
                          struct secret_files *files) {
  cleanup_fd int parent = state_open_parent(arena, state, folder);
  struct directory entries = {0};
  struct strings names = {0};
  if (parent < 0 || !directory_list_at(arena, parent, &entries)) {
    return;
  }
  list_each(entry, &entries) {
    strings_add(arena, &names, text_after(entry->name, path_name(format)) ? entry->name : NULL);
  }
  strings_sort(&names);
  for (size_t i = 0, bytes = 0; i < names.count && i < MOST_VERSIONS && bytes < MOST_BYTES; i++) {
    const char *text = state_read(arena, parent, names.items[i]);
    if (text) {
      bytes += strlen(text);
      list_push(arena, files, (struct secret_file){text_format(arena, "%s%s", folder, names.items[i]), format, text});
    }
  }
}

struct secret_files secret_files_read(struct arena *arena, const struct agent_kind *kind, int state) {
  struct secret_files files = {0};
  for (const struct secret_field *field = kind->fields; field->file; field++) {
    const char *format = field->file;
    if (!text_after(format, "../") && (field == kind->fields || !text_equal(field[-1].file, format))) {
      read_versions(arena, state, text_slice(arena, format, (size_t)(path_name(format) - format)), format, &files);
    }
  }
  if (kind_is(kind, "claude")) {
    read_versions(arena, state, "backups/", ".claude.json", &files);
  }
  return files;
}
