/* doctor's look at podman's virtual machine, and at the image. */
#pragma once

#include "report/doctor.h"

void check_container(struct checkup *checkup);
