#include "feature/settings/documents.h"

#include "config/document.h"

/* The name that a member goes by, which is "" if that says nothing; NULL if it has to go for its name. A string is
 * judged with its value, which may be a mere reference. */
static const char *judge_name(struct redaction *self, const char *table, const char *key, bool is_string) {
  const char *name = table_holds_names(table) ? "" : key;
  bool goes = (!is_string && name_is_secret(self->arena, name)) || !text_equal(redact_logins(self, key), key);
  self->found |= goes;
  return goes ? NULL : name;
}

/* NULL if nothing may stay. */
static const struct value *sift(struct redaction *self, const char *key, const char *name, const struct value *item) {
  if (item->type == VALUE_STRING) {
    return value_string(self->arena, redact_value(self, name, item->string));
  }
  if (item->type != VALUE_MAP && item->type != VALUE_LIST) {
    return item->literal && strpbrk(item->literal, "\"'") ? NULL : item; /* a string with a NUL cannot be judged */
  }
  struct value *kept = item->type == VALUE_MAP ? value_map(self->arena) : value_list(self->arena);
  list_each(member, item) {
    enum value_type type = member->value->type;
    const char *own =
        !member->key || type == VALUE_BOOLEAN ? name : judge_name(self, key, member->key, type == VALUE_STRING);
    const struct value *rest = own ? sift(self, member->key ? member->key : key, own, member->value) : NULL;
    if (rest) {
      list_push(self->arena, kept, (struct member){member->key, rest});
    }
  }
  return kept;
}

const char *redact_document(struct redaction *self, enum format format, const char *text) {
  const char *name = format == FORMAT_TOML ? ".toml" : ".json";
  struct failure why;
  const struct value *document = document_read(self->arena, name, text, &why);
  if (!document) {
    self->problem = text_format(self->arena, "it %s", why.message);
    return NULL;
  }
  return document_write(self->arena, name, sift(self, "", "", document));
}
