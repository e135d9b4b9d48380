#include "host/git_settings.h"

#include "host/git_config.h"
#include "redact/judge.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>

enum { MOST_NUMBERED = 1024 };

struct git_settings git_settings_parse(struct arena *arena, const char *text) {
  struct git_settings settings = {0};
  struct git_reader reader = git_reader_start(arena, text);
  for (enum git_item item; (item = git_reader_next(&reader)) != GIT_END;) {
    if (item == GIT_SETTING) {
      list_push(arena, &settings,
                (struct git_setting){text_copy(arena, reader.name.bytes),
                                     reader.bare ? NULL : text_copy(arena, buffer_text(&reader.value))});
    }
  }
  return settings;
}

static void add_in_quotes(struct buffer *text, const char *start, const char *end) {
  buffer_add(text, "\"");
  for (const char *at = start; at < end; at++) {
    buffer_add(text, strchr("\"\\\n", *at) ? "\\" : "");
    buffer_append(text, *at == '\n' ? "n" : at, 1);
  }
  buffer_add(text, "\"");
}

const char *git_settings_text(struct arena *arena, const struct git_settings *settings) {
  struct buffer text = {.arena = arena};
  const char *section = "";
  list_each(setting, settings) {
    const char *name = setting->name, *value = setting->value, *first = strchr(name, '.'), *last = strrchr(name, '.');
    const char *own = text_slice(arena, name, (size_t)(last - name + 1));
    if (!text_equal(own, section)) {
      buffer_add(&text, text_format(arena, "[%.*s%s", (int)(first - name), name, first < last ? " " : ""));
      first < last ? add_in_quotes(&text, first + 1, last) : (void)0;
      buffer_add(&text, "]\n");
      section = own;
    }
    buffer_add(&text, text_format(arena, "\t%s%s", last + 1, value ? " = " : ""));
    if (value && (strpbrk(value, "\"\\\n\r\t#;") || *value == ' ' || text_ends_with(value, " "))) {
      add_in_quotes(&text, value, value + strlen(value));
    } else if (value) {
      buffer_add(&text, value);
    }
    buffer_add(&text, "\n");
  }
  return buffer_text(&text);
}

/* Only a subsection keeps its case. */
static const char *normal_name(struct arena *arena, const char *written) {
  char *name = text_copy(arena, written);
  const char *first = strchr(name, '.'), *last = strrchr(name, '.');
  for (char *at = name; first && *at; at++) {
    *at = (char)(at < first || at > last ? tolower((unsigned char)*at) : *at);
  }
  return name;
}

/* A word in a shell's single quotes, or NULL. */
static const char *read_quoted(struct arena *arena, const char **at) {
  struct buffer word = {.arena = arena};
  for (const char *end; **at == '\'' && (end = strchr(*at + 1, '\''));) {
    buffer_append(&word, *at + 1, (size_t)(end - *at - 1));
    *at = end + 1;
    if (**at != '\\' || !(*at)[1]) {
      return buffer_text(&word);
    }
    buffer_append(&word, *at + 1, 1);
    *at += 2;
  }
  return NULL;
}

/* 'name'='value', 'name'= for a bare key, or the older 'name=value'. */
struct git_settings git_parameters_parse(struct arena *arena, const char *text) {
  struct git_settings settings = {0};
  for (const char *name; text += strspn(text, " \t\n"), (name = read_quoted(arena, &text));) {
    const char *equals = strchr(name, '='), *value = NULL;
    if (*text == '=') {
      text++;
      value = read_quoted(arena, &text);
    } else if (equals) {
      value = equals + 1;
      name = text_slice(arena, name, (size_t)(equals - name));
    }
    list_push(arena, &settings, (struct git_setting){normal_name(arena, name), value});
  }
  return settings;
}

static const char *quoted(struct arena *arena, const char *word) {
  struct strings pieces = text_split(arena, word, '\'');
  return text_format(arena, "'%s'", strings_join(arena, &pieces, "'\\''"));
}

const char *git_parameters_text(struct arena *arena, const struct git_settings *settings) {
  struct strings words = {0};
  list_each(setting, settings) {
    list_push(
        arena, &words,
        text_format(arena, "%s=%s", quoted(arena, setting->name), setting->value ? quoted(arena, setting->value) : ""));
  }
  return strings_join(arena, &words, " ");
}

static const char *value_among(const char *const *variables, const char *start) {
  const char *value = NULL;
  for (; variables && *variables; variables++) {
    value = text_after(*variables, start) ? text_after(*variables, start) : value;
  }
  return value;
}

struct git_settings git_numbered_parse(struct arena *arena, const char *const *variables) {
  struct git_settings settings = {0};
  const char *written = value_among(variables, "GIT_CONFIG_COUNT=");
  unsigned long count = written ? strtoul(written, NULL, 10) : 0;
  for (unsigned long i = 0; i < count && i < MOST_NUMBERED; i++) {
    const char *name = value_among(variables, text_format(arena, "GIT_CONFIG_KEY_%lu=", i));
    const char *value = value_among(variables, text_format(arena, "GIT_CONFIG_VALUE_%lu=", i));
    if (name && value) {
      list_push(arena, &settings, (struct git_setting){normal_name(arena, name), value});
    }
  }
  return settings;
}

bool git_turns_signing_on(const struct git_setting *setting) {
  return text_index(WORDS("commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated"), setting->name) >= 0 &&
         !(setting->value && text_fits_any(setting->value, WORDS("false", "no", "off", "0", ""), FNM_CASEFOLD));
}

bool git_is_include(const char *name) {
  return text_equal(name, "include.path") || (text_after(name, "includeif.") && text_ends_with(name, ".path"));
}

static struct redaction redaction_in(struct arena *arena) {
  return (struct redaction){arena, .is_command = true};
}

static const char *without_logins(struct arena *arena, const char *text) {
  struct redaction redaction = redaction_in(arena);
  return redact_logins(&redaction, text);
}

/* Under any name, as in an alias or a credential helper that is written out. */
static bool holds_secret(struct arena *arena, const char *text) {
  struct redaction trial = redaction_in(arena);
  (void)redact_text(&trial, text);
  return trial.found;
}

/* Other programs keep their tokens in git's config too. These name a key or a method, and hold no secret. */
static bool is_secret(struct arena *arena, const struct git_setting *setting) {
  const char *const *harmless = WORDS("signingkey", "sslkey", "proxysslkey", "proactiveauth", "emptyauth", "smtpauth",
                                      "authtype", "oauthtokenurl");
  const char *dot = strrchr(setting->name, '.'), *key = dot ? dot + 1 : "";
  bool is_named =
      !text_after(setting->name, "alias.") && !text_after(setting->name, "trailer.") && text_index(harmless, key) < 0;
  struct redaction trial = redaction_in(arena);
  return holds_secret(arena, setting->name) ||
         (setting->value &&
          (holds_secret(arena, setting->value) || (is_named && !redact_value(&trial, key, setting->value))));
}

bool git_settings_redact(struct arena *arena, struct git_settings *settings) {
  struct git_settings kept = {0};
  bool changed = false;
  list_each(setting, settings) {
    struct git_setting bare = {without_logins(arena, setting->name),
                               setting->value ? without_logins(arena, setting->value) : NULL};
    if (bare.value && text_ends_with(bare.name, ".proxy") && strchr(bare.value, '@')) { /* it needs no scheme */
      bare.value = strrchr(bare.value, '@') + 1;
    }
    bool dropped = is_secret(arena, &bare);
    changed |=
        dropped || !text_equal(bare.name, setting->name) || (bare.value && !text_equal(bare.value, setting->value));
    if (!dropped) {
      list_push(arena, &kept, bare);
    }
  }
  *settings = kept;
  return changed;
}

bool git_remarks_hold_secret(struct arena *arena, const char *text) {
  struct strings lines = text_split(arena, text, '\n');
  list_each(line, &lines) {
    const char *remark = strpbrk(*line, "#;");
    struct git_settings settings =
        remark ? git_settings_parse(arena, text_format(arena, "[a]\n%s", remark + strspn(remark, "#; \t")))
               : (struct git_settings){0};
    if (git_settings_redact(arena, &settings) || (remark && holds_secret(arena, remark)) ||
        (strstr(*line, "://") && !text_equal(without_logins(arena, *line), *line))) {
      return true;
    }
  }
  struct git_reader reader = git_reader_start(arena, text);
  for (enum git_item item; (item = git_reader_next(&reader)) != GIT_END;) {
    if (item == GIT_MALFORMED &&
        is_secret(arena, &(struct git_setting){buffer_text(&reader.name), text + reader.start})) {
      return true;
    }
  }
  return false;
}
