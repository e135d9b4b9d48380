/* Built where there are no network namespaces, and so no backend that bridges one. */
#include "sandbox/service.h"

const struct service net_service = {0};
