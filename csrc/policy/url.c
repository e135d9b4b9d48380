#include "policy/url.h"

#include <ctype.h>
#include <stdlib.h>

enum { SOCKS_PORT = 1080 };

const char *const upstream_schemes[] = {"http", "socks5", "socks5h", NULL};

bool url_parse(struct arena *arena, const char *text, struct url *url) {
  size_t length = strcspn(text, ":/?#@");
  bool has_scheme = text_after(text + length, "://");
  char *scheme = text_slice(arena, text, has_scheme ? length : 0);
  for (char *at = scheme; *at; at++) {
    *at = (char)tolower((unsigned char)*at);
  }
  const char *start = has_scheme ? text + length + strlen("://") : text;
  const char *authority = text_slice(arena, start, strcspn(start, "/?#")), *login_end = strrchr(authority, '@');
  *url = (struct url){scheme, login_end ? text_slice(arena, authority, (size_t)(login_end - authority)) : NULL,
                      .rest = start + strlen(authority)};
  if (!destination_parse(login_end ? login_end + 1 : authority, &url->to)) {
    return false;
  }
  if (!url->to.port) {
    url->to.port = text_equal(scheme, "http")    ? HTTP_PORT
                   : text_equal(scheme, "https") ? HTTPS_PORT
                   : text_after(scheme, "socks") ? SOCKS_PORT
                                                 : 0;
  }
  return true;
}

char *url_decoded(struct arena *arena, const char *text) {
  char *decoded = text_copy(arena, text), *out = decoded;
  for (const char *at = text; *at; at++) {
    bool escape = *at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
    long byte = escape ? strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : 0;
    *out++ = (char)(byte ? byte : *at);
    at += byte ? 2 : 0;
  }
  *out = '\0';
  return decoded;
}

const char *url_encoded(struct arena *arena, const char *text) {
  struct buffer encoded = {.arena = arena};
  for (; *text; text++) {
    unsigned char byte = (unsigned char)*text;
    bool plain = isalnum(byte) || strchr("-._~", byte);
    plain ? buffer_append(&encoded, text, 1) : buffer_add(&encoded, text_format(arena, "%%%02X", byte));
  }
  return buffer_text(&encoded);
}
