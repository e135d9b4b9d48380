#include "rules/loose_secrets.h"

#include "redact/judge.h"

#include <ctype.h>

enum { SHORTEST_TOKEN = 20, SHORTEST_PASSWORD = 6 };

static const char withheld[] = "WITHHELD";
static const char separators[] = " \t\r'\"`;&|()<>\\";

static bool is_token(const char *word, size_t length) {
  size_t digits = 0, run = 0, longest = 0;
  for (size_t i = 0; i < length; i++) {
    digits += isdigit((unsigned char)word[i]) != 0;
    run = isalnum((unsigned char)word[i]) ? run + 1 : 0;
    longest = run > longest ? run : longest;
  }
  return starts_with_token(word) || (longest >= SHORTEST_TOKEN && digits > 1 && digits < length);
}

/* Nix's are full of hashes. */
static bool is_path(const char *piece) {
  const char *value = strchr(piece, '=') ? strchr(piece, '=') + 1 : piece;
  return !strstr(piece, "://") && strchr(piece, '/') && (strchr("/~$.:", *value) || strstr(piece, "/store/"));
}

static void add_without_tokens(struct buffer *out, const char *piece) {
  for (const char *at = piece; *at;) {
    size_t length = 0;
    while (isalnum((unsigned char)at[length]) || at[length] == '_' || at[length] == '-') {
      length++;
    }
    if (is_token(at, length)) {
      buffer_add(out, withheld);
    } else {
      buffer_append(out, at, length += length == 0);
    }
    at += length;
  }
}

static bool takes_secret(struct arena *arena, const char *option) {
  if (text_fits_any(option, WORDS("--ask*", "--no*", "--with*", "*-stdin", "*-file*", "--key", "--key="), 0)) {
    return false;
  }
  bool header = text_ends_with(option, ":") && strchr(option, '-');
  return (header || text_after(option, "--")) &&
         name_is_secret(arena, text_slice(arena, option, strcspn(option, ":=")));
}

static bool runs_mysql(const char *line) {
  return strstr(line, "mysql") || strstr(line, "mariadb");
}

/* `before` is the piece that precedes it, and `joined` says that no blank lies between them. */
static bool is_password(struct arena *arena, const char *line, const char *before, bool joined, const char *piece) {
  if (!*piece || strchr("-/~.", *piece) || strpbrk(piece, "${}")) {
    return false;
  }
  return (text_equal(before, "-p") &&
          (joined ? runs_mysql(line) : strstr(line, "sshpass") || strstr(line, " login"))) ||
         (text_equal(before, "-a") && strstr(line, "redis-cli")) ||
         (text_index(WORDS("-u", "--user"), before) >= 0 && strchr(piece, ':') && strstr(line, "curl")) ||
         (text_index(WORDS("Bearer", "Basic", "token"), before) >= 0 && strcasestr(line, "authorization")) ||
         (strlen(piece) >= SHORTEST_PASSWORD && takes_secret(arena, before));
}

static void add_piece(struct buffer *out, const char *line, const char *piece) {
  struct arena *arena = out->arena;
  size_t length = text_after(piece, "--") ? strcspn(piece, "=") + 1 : text_after(piece, "-p") ? strlen("-p") : 0;
  if (length > 0 && length < strlen(piece) &&
      is_password(arena, line, text_slice(arena, piece, length), true, piece + length)) {
    buffer_add(out, text_format(arena, "%.*s%s", (int)length, piece, withheld));
  } else if (is_path(piece)) {
    buffer_add(out, piece);
  } else {
    bool has_login = strstr(piece, "://") && !strpbrk(piece, "$*[{");
    add_without_tokens(out, has_login ? redact_logins(&(struct redaction){arena}, piece) : piece);
  }
}

static void add_line(struct buffer *out, const char *line) {
  const char *before = "";
  for (const char *at = line; *at;) {
    const char *gap = text_slice(out->arena, at, strspn(at, separators));
    at += strlen(gap);
    const char *piece = text_slice(out->arena, at, strcspn(at, separators));
    at += strlen(piece);
    buffer_add(out, gap);
    if (!strpbrk(gap, ";&|()<>") && is_password(out->arena, line, before, !strpbrk(gap, " \t"), piece)) {
      buffer_add(out, withheld);
    } else {
      add_piece(out, line, piece);
    }
    before = piece;
  }
}

const char *without_loose_secrets(struct arena *arena, const char *text) {
  struct buffer out = {.arena = arena};
  if (strstr(text, "PRIVATE KEY-----")) {
    return "";
  }
  struct strings lines = text_split(arena, text, '\n');
  list_each(line, &lines) {
    buffer_add(&out, line == lines.items ? "" : "\n");
    add_line(&out, *line);
  }
  return buffer_text(&out);
}
