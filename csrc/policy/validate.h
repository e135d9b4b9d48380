/* Whether a value suits its key. */
#pragma once

#include "policy/schema.h"

/* The list operators, in the order in which one table's are applied. */
enum list_operator { OPERATOR_SET, OPERATOR_REMOVE, OPERATOR_PREPEND, OPERATOR_APPEND, OPERATOR_COUNT };
extern const char *const operator_names[OPERATOR_COUNT + 1];

/* Whether this is a table of operators. */
bool value_has_operators(const struct value *value);
bool validate(struct arena *arena, enum key_id key, const struct value *value, struct failure *why);
/* A valid value in its one spelling: a size in bytes, a choice as the schema has it. */
const struct value *normalize(struct arena *arena, enum key_id key, const struct value *value);
/* "a string", "a list" and so on, for messages. */
const char *describe_type(struct arena *arena, const struct value *value);
