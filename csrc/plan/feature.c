#include "plan/feature.h"

const struct feature *const features[] = {
#define FEATURE(name) &name##_feature,
#include "features.def"
    NULL};
