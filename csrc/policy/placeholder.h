/* What stands for a secret inside. Each keeps the start of the real one, by which programs tell its kind. */
#pragma once

#include "base/text.h"

/* Then come digits that say nothing of the value. */
#define PLACEHOLDER_MARK "flemma_sandbox_placeholder_"
/* Then comes the rest of a login's token, encrypted: version 1 of that format. Its length keeps Base64 valid. */
#define SEALED_MARK "flemma_sealed_1_"

/* How much of it is no secret: a well-known prefix, or a JSON Web Token up to its signature. */
size_t token_public_length(const char *token);
/* Whether finding this text means finding the secret. Local models take any key, such as "anything". */
bool token_is_distinctive(const char *token);
