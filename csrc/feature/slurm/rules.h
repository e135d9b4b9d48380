/* policy.slurm, as far as it concerns a Plan. */
#pragma once

#include "plan/plan.h"

/* Whether commands get stand-ins that talk to a broker. */
bool plan_brokers_slurm(const struct plan *plan);
/* The slurm.conf that Slurm's programs would read, or NULL. */
const char *slurm_config_path(struct host *host);

/* Sixteen hexadecimal digits that stand for the workspace. */
const char *slurm_project(const struct plan *plan);
/* Holds the stand-ins and the brokers' sockets. */
const char *slurm_stand_ins_directory(const struct plan *plan);
/* Holds what Slurm itself, and our launcher, have to say about this project's batch jobs. */
const char *slurm_messages_directory(const struct plan *plan);
