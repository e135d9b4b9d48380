#include "feature/net/linux/proxy/issuer.h"

#include "base/json.h"
#include "config/json_read.h"
#include "feature/net/linux/proxy/seal.h"
#include "policy/url.h"

/* A server may repeat any other field in an error, cut short so that no scrubber would know it. */
static const char *const presented[] = {"refresh_token", "subject_token", "token", NULL};
static const char *const issued[] = {"access_token", "refresh_token", "id_token", "token",
                                     "raw_key",      "api_key",       "key",      NULL};

static const struct value *parse(const struct buffer *body) {
  const struct value *value = NULL;
  bool is_text = strlen(buffer_text(body)) == body->length;
  struct json_options options = {.verbatim = true, .most_values = 10000};
  return is_text && json_read(body->arena, buffer_text(body), &value, &options, &(struct failure){0}) ? value : NULL;
}

static void replace(struct buffer *body, const char *text) {
  *body = (struct buffer){.arena = body->arena};
  buffer_add(body, text);
}

static const char *open_field(struct arena *arena, const char *key, const char *name, const char *value,
                              struct scrubber *scrubber) {
  const char *secret = NULL,
             *opened = text_index(presented, name) >= 0 ? token_unseal(arena, key, value, &secret) : NULL;
  scrubber_add(scrubber, secret);
  return opened;
}

/* A server that read the body in the other format could find the token inside a field that it stores or repeats. So
 * a form must be nothing else, and JSON gets no &. */
static bool is_form(const struct buffer *body) {
  const char *text = buffer_text(body);
  return strlen(text) == body->length && !strpbrk(text, "{\"<;\r\n");
}

static void open_form(const char *key, struct buffer *body, struct scrubber *scrubber) {
  struct arena *arena = body->arena;
  struct strings fields = text_split(arena, buffer_text(body), '&');
  list_each(field, &fields) {
    const char *name = text_slice(arena, *field, strcspn(*field, "=")), *value = *field + strlen(name);
    const char *opened = *value ? open_field(arena, key, name, value + 1, scrubber) : NULL;
    if (opened) {
      *field = text_format(arena, "%s=%s", name, url_encoded(arena, opened));
      replace(body, strings_join(arena, &fields, "&"));
      return;
    }
  }
}

void issuer_open_request(const char *key, struct buffer *body, struct scrubber *scrubber) {
  if (is_form(body)) {
    open_form(key, body, scrubber);
    return;
  }
  const struct value *fields = parse(body);
  words_each(name, presented) {
    const char *value = value_get_string(fields, *name);
    const char *opened = value ? open_field(body->arena, key, *name, value, scrubber) : NULL;
    if (opened) {
      struct value *changed = value_copy(body->arena, fields);
      value_set_string(body->arena, changed, *name, opened);
      struct strings pieces = text_split(body->arena, json_write(body->arena, changed), '&');
      replace(body, strings_join(body->arena, &pieces, "\\u0026"));
      return;
    }
  }
}

static const struct value *sealed(struct arena *arena, const char *key, const char *name, const struct value *value) {
  if (value->type == VALUE_STRING && *value->string && name && text_index(issued, name) >= 0) {
    return value_string(arena, token_seal(arena, key, value->string));
  }
  struct value *copy = value_copy(arena, value);
  list_each(member, copy) {
    if (!(member->value = sealed(arena, key, member->key, member->value))) {
      return NULL;
    }
  }
  return copy;
}

bool issuer_seal_response(const char *key, struct buffer *body) {
  const struct value *value = parse(body);
  value = value ? sealed(body->arena, key, NULL, value) : NULL;
  if (value) {
    replace(body, json_write(body->arena, value));
  }
  return value;
}
