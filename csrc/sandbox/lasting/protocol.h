/* What passes between the holder of a name and its guests, in the frames of wire/frame.h.
 *
 *   guest                        holder
 *   HOLDER_HELLO          ->
 *   HOLDER_KNOCK          ->
 *                         <-     HOLDER_WANTS_JOB, unless it holds a Plan of the same shape
 *   HOLDER_JOB            ->
 *                         <-     HOLDER_DOOR, HOLDER_ALONE, HOLDER_ADOPT or HOLDER_REFUSED
 *                         <-     HOLDER_EVENT ..., HOLDER_STOP
 *   HOLDER_LEAVE          ->
 *                         <-     HOLDER_DONE
 *   HOLDER_DONE           ->     once it has checked what the command did; else the holder has that done
 *
 * Any other request is answered with HOLDER_DONE or HOLDER_REFUSED.
 *
 * The socket has no name in any directory. A guest connects through the holder's /proc/PID/fd, and proves that it could
 * by sending the key that it opened there. The kernel allows that only to a process that might trace the holder, which
 * one in another user namespace or a Landlock domain may not. */
#pragma once

#include "wire/frame.h"

enum { HOLDER_VERSION = 1, LARGEST_HOLDER_FRAME = 80 << 20 };

/* The holder's descriptors. The first two are what it is started with. */
enum { FIRST_GUEST_FD = 3, OWNER_FD, SOCKET_FILE_FD, KEY_FD };

enum holder_frame {
  HOLDER_HELLO = FRAME_OF_FEATURE, /* the number is HOLDER_VERSION; the word is the name; comes with the key */
  HOLDER_DONE,                     /* a word, if the request has an answer */
  HOLDER_REFUSED,                  /* the word says why; the number is 1 if the backend failed to start */
  HOLDER_STOP,  /* to the holder, the number is a job's, or 0 for all and the name. To a guest, the word says why */
  HOLDER_LIST,  /* the answer is JSON */
  HOLDER_KNOCK, /* the number has KNOCK_ flags; words: the Plan's shape, and the command for people */
  HOLDER_WANTS_JOB,
  HOLDER_JOB,  /* the number is the standing, and the call that of HOLDER_ADOPT; words: the job, then the environment */
  HOLDER_DOOR, /* the number is the job's, and the call has DOOR_ flags; comes with the door and /dev/pts; words: the
                * overlays that are mounted */
  HOLDER_ALONE,  /* the guest is to launch a sandbox of its own; the number is the job's */
  HOLDER_ADOPT,  /* the word is the job to build the Plan from before knocking again; the call is to be sent back */
  HOLDER_REPLAN, /* the word is a job with more writable paths; the guest says the same once it watches them */
  HOLDER_LEAVE,
  HOLDER_ABORT,    /* a call cannot be ended in any other way */
  HOLDER_EVENT,    /* words: see event.h. From a guest, it is for the watchers */
  HOLDER_ANSWER,   /* the number is the question's */
  HOLDER_WATCH,    /* asks for HOLDER_NEWS; with a number, only if the sandbox is that editor's */
  HOLDER_DESCRIBE, /* the answer is the job that the name stands for */
  HOLDER_REFRESH,  /* builds the Plan again, from the words of a HOLDER_JOB if there are any, and applies it at once */
  HOLDER_NEWS,     /* to a watcher; the word is JSON, and the call is the number of a question */
  /* From a guest; the number says whether it is. Meanwhile a queued SIGCONT has it take what has been sent to it. */
  HOLDER_SUSPENDED,
};

enum {
  KNOCK_JOB = 1 << 0,   /* it stays in the background */
  KNOCK_STAYS = 1 << 1, /* others will want to join it */
  KNOCK_ASKS = 1 << 2,  /* it can put a question to the user */
};

enum {
  DOOR_DATED = 1 << 0,   /* the sandbox was launched for a Plan of another shape */
  DOOR_COMPANY = 1 << 1, /* another call or a job is running there */
};
