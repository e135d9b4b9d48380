/* Cutting the secrets out of TOML and JSON, which takes their libraries. */
#pragma once

#include "redact/formats.h"

/* Like redact(), for the formats that it leaves. */
const char *redact_document(struct redaction *self, enum format format, const char *text);
