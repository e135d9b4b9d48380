/* The frames between a stand-in and the broker, over one connection for each request.
 *
 * The stand-in sends a REQUEST with its three standard streams, and words: the
 * broker's token, the command's name, the working directory, the number of arguments, the arguments, and the
 * environment. The broker opens no path that a request names: it asks the stand-in to, with an OPEN. */
#pragma once

#include "wire/frame.h"

/* Holds "TOKEN:PATH" of the broker's socket. */
#define BROKER_VARIABLE "FLEMMA_SLURM_BROKER"

enum { LARGEST_REQUEST = 1 << 20, LARGEST_SCRIPT = 1 << 20, STREAM_COUNT = 3 };

enum {
  SLURM_REQUEST = FRAME_OF_FEATURE, /* to the broker */
  SLURM_OPENED,                     /* to the broker; errno, or 0 and a descriptor */
  SLURM_SIGNAL,                     /* to the broker */
  SLURM_OPEN,                       /* words: a mode of stream_open, and a path */
  SLURM_RUNNING,                    /* signals are wanted from now on */
  SLURM_EXIT,
};
