#pragma once

#include "base/value.h"

/* The JSON Schema of a project's policy file. */
const struct value *json_schema(struct arena *arena);
