/* Setting aside for the mender: what a command may have slipped into a guarded name while its mount was lost. */
#pragma once

#include "sandbox/mend/mender.h"

extern const struct restorer aside_restorer;
