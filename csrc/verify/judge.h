#pragma once

#include "verify/probes.h"

/* The report on probes that have been tried. `losses` are those of the selection. */
const struct value *judge_probes(const struct survey *survey, const struct strings *losses);
