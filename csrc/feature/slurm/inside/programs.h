/* The names under which enter stands in for Slurm's programs, including those that are only ever refused. */
#pragma once

#include "base/text.h"

#define SLURM_PROGRAMS                                                                                                 \
  WORDS("sbatch", "srun", "squeue", "scancel", "scontrol", "sstat", "sacct", "sacctmgr", "sinfo", "sprio", "sshare",   \
        "sdiag", "salloc", "sattach", "sbcast", "scrun", "sreport", "strigger", "scrontab")
