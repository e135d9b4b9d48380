/* What passes between a workspace's recorder and its guests. It is reached as the holder of a name is; see
 * sandbox/lasting/protocol.h.
 *
 *   guest                        recorder
 *   HOLDER_HELLO          ->
 *   RECORDER_BEGIN        ->     records what has changed so far
 *                         <-     RECORDER_PROGRESS ...
 *                         <-     RECORDER_DONE, or RECORDER_FAILED
 *   RECORDER_END          ->     records what has changed since, as the guest's
 *                         <-     the same
 *
 * If a guest goes without a word, its changes are recorded once its lifeline has ended. */
#pragma once

#include "sandbox/lasting/protocol.h"

enum recorder_frame {
  RECORDER_BEGIN = HOLDER_HELLO + 1, /* the number has BEGIN_ flags; words: see below; may come with the lifeline */
  RECORDER_END,                      /* the number is 1 if the call did not get to its end */
  RECORDER_SAVED,                    /* the word is a file that the user has just saved; there is no answer */
  RECORDER_LANDMARKS, /* the answer has the marked directories, as many as its number, and then the unknown ones */
  RECORDER_PROGRESS,  /* the word is for people */
  RECORDER_DONE,      /* words: for a beginning, what is not covered; for an end, see below. Any may be empty */
  RECORDER_FAILED,    /* the word says why; the number is EEXIST if another recorder has the workspace */
};

enum {
  BEGIN_CONFINED = 1 << 0, /* what changes is a command's work */
  BEGIN_LOOKS = 1 << 1,    /* it changes nothing, and needs no end */
  BEGIN_THOROUGH = 1 << 2, /* nothing that was or was not heard is relied on */
  BEGIN_RESUMES = 1 << 3,  /* it had begun with a recorder that has gone */
  BEGIN_NAMES = 1 << 4,    /* what is not covered is named, */
  BEGIN_REMINDS = 1 << 5,  /* even if it has been before */
};

enum begin_word {
  WORD_WORKSPACE,
  WORD_CAUSE,
  WORD_ENTRY,      /* the number of one to continue, or 0 */
  WORD_STEPS_FROM, /* in milliseconds: from when on each pause ends an entry; -1 for never */
  WORD_HOLDER,     /* a process for whose sake the recorder stays, or 0 */
  WORD_IDLE,       /* and for how many seconds */
  WORD_DAYS,
  WORD_SIZE,
  WORD_INDEX,
  WORD_PREFIX,
  WORD_MASKED_COUNT,  /* that many paths come last */
  WORD_EXCLUDE_COUNT, /* that many patterns follow, and then the hidden paths */
  BEGIN_WORD_COUNT,
};

enum end_word { WORD_ID, WORD_SUMMARY, WORD_MUCH /* "1" if it deleted much */, WORD_LOST, END_WORD_COUNT };
