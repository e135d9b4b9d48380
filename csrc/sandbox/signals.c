#include "sandbox/signals.h"

#include "sandbox/inheritance.h"
#include "sandbox/lasting/protocol.h"

#include <unistd.h>

enum {
  SHORT_COMMAND_MS = 5, /* which is over before it has cost two forks */
  LOOK_AGAIN_MS = 50,   /* fg sends no signal to a job that is running */
  ANSWER_WAIT_MS = GRACE_MS + 2000,
};

static const int usual_signals[] = {SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH, SIGTSTP, SIGCONT};
static const int rare_signals[] = {SIGALRM, SIGVTALRM, SIGPROF, SIGURG, SIGIO, SIGABRT, SIGXCPU,
#ifdef SIGPWR
                                   SIGPWR
#endif
};

static void tell(const struct signals *self, enum frame_kind kind, int number) {
  control_send(self->monitor, (struct frame){kind, self->resumes, number}, NULL, NULL, 0);
}

static bool was_ignored(const struct signals *self, int signal) {
  return self->exec->inheritance && sigismember(&self->exec->inheritance->ignored, signal) == 1;
}

static void on_foreground_check(uv_timer_t *timer);

static void take_place(struct signals *self) {
  self->behind = !terminal_is_foreground(self->terminal);
  if (!terminal_attach(self->terminal)) {
    self->cancel(self->owner, SIGHUP);
  }
  tell(self, FRAME_PLACE, !self->behind);
  (void)(self->behind ? uv_timer_start(&self->foreground, on_foreground_check, LOOK_AGAIN_MS, LOOK_AGAIN_MS)
                      : uv_timer_stop(&self->foreground)); /* neither can fail */
}

static void on_foreground_check(uv_timer_t *timer) {
  struct signals *self = timer->data;
  if (terminal_is_foreground(self->terminal)) {
    terminal_detach(self->terminal);
    take_place(self);
  }
}

static void resume(struct signals *self) {
  self->asked_to_stop = false;
  self->resumes++;
  take_place(self);
  tell(self, FRAME_RESUME, 0);
}

enum awakening { NEVER_STOPPED, CONTINUED, ROUSED /* by the holder, for a moment */ };

static volatile sig_atomic_t awakening;

static void note_awakening(int signal, siginfo_t *info, void *context) {
  (void)signal, (void)context;
  awakening = info->si_code == SI_QUEUE && awakening != CONTINUED ? ROUSED : CONTINUED;
}

/* Where no shell could continue us, the kernel does not stop us, but for SIGSTOP. */
static void stop_by(int signal, bool whole_group) {
  struct sigaction stopping;
  bool replaced = sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, &stopping) == 0;
  (void)kill(whole_group ? 0 : getpid(), signal);
  (void)(replaced && sigaction(signal, &stopping, NULL)); /* they were there before */
}

/* The command stays stopped meanwhile. */
static void serve_holder(struct control *holder) {
  do {
    control_receive(holder);
  } while (holder->open && !holder->ended && holder->received > 0 && descriptor_is_ready(holder->fd, GRACE_MS));
}

/* Returns whether we did stop. A grant has to reach a call that the user has suspended in order to make it. */
static bool suspend(struct signals *self, int signal) {
  struct sigaction before;
  awakening = NEVER_STOPPED;
  if (sigaction(SIGCONT, &(struct sigaction){.sa_sigaction = note_awakening, .sa_flags = SA_SIGINFO | SA_RESTART},
                &before) != 0) {
    return false;
  }
  control_send(self->holder, (struct frame){HOLDER_SUSPENDED, .number = true}, NULL, NULL, 0);
  stop_by(signal, !self->asked_to_stop);
  bool stopped = awakening != NEVER_STOPPED;
  while (awakening == ROUSED) {
    awakening = NEVER_STOPPED;
    serve_holder(self->holder);
    if (awakening == NEVER_STOPPED && !self->ending &&
        !(self->terminal->controls && terminal_is_foreground(self->terminal))) {
      stop_by(signal, false);
    }
  }
  control_send(self->holder, (struct frame){HOLDER_SUSPENDED, .number = false}, NULL, NULL, 0);
  (void)sigaction(SIGCONT, &before, NULL); /* it was there before */
  return stopped;
}

static bool parent_controls_jobs(void) {
  return getsid(getppid()) == getsid(0) && getpgid(getppid()) != getpgrp();
}

static bool is_for_terminal(int signal) {
  return signal == SIGTTIN || signal == SIGTTOU;
}

static void go_on(struct signals *self) {
  terminal_detach(self->terminal);
  if (is_for_terminal(self->stopped_by) && !terminal_is_foreground(self->terminal)) {
    self->cancel(self->owner, SIGHUP); /* it can never have the terminal, and would ask for ever */
  }
  resume(self);
}

/* fg may have come since the command asked for the terminal. */
static bool should_stop(const struct signals *self) {
  return !self->ending && (self->asked_to_stop || (self->terminal->controls && !was_ignored(self, SIGTSTP))) &&
         !(is_for_terminal(self->stopped_by) && self->behind && terminal_is_foreground(self->terminal));
}

/* Everything inside is stopped first, since the services in this process cannot watch it meanwhile. */
static void on_stopped(struct signals *self, int signal) {
  self->stopped_by = signal;
  should_stop(self) ? tell(self, FRAME_PAUSE, PAUSED_BY_SUPERVISOR) : go_on(self);
}

/* The whole group stops, as it would have for the key, or a script around us would keep the shell waiting. */
static void on_paused(struct signals *self) {
  int signal = self->stopped_by;
  bool as_it_did = is_for_terminal(signal) || (signal == SIGSTOP && self->terminal->controls && parent_controls_jobs());
  self->before_stop(self->owner);
  terminal_detach(self->terminal);
  terminal_drop_replies(self->terminal);
  /* The SIGCONT queues behind what came while we were stopped. Without timeout's TERM, it would only stop again. */
  if (!should_stop(self) || !suspend(self, as_it_did ? signal : SIGTSTP) || raise(SIGCONT) != 0) {
    go_on(self);
  }
}

static void on_no_answer(uv_timer_t *timer) {
  struct signals *self = timer->data;
  self->give_up(self->owner);
}

static bool asks_to_end(int signal) {
  return signal == SIGTERM || signal == SIGHUP || signal == SIGINT || signal == SIGQUIT;
}

/* To the command alone if it was sent to us alone, so that one that passes signals on does not double them. */
static void pass_on(struct signals *self, int signal) {
  bool usually_to_group = asks_to_end(signal) || signal == SIGTSTP || signal == SIGWINCH;
  bool to_group = !self->exec->inheritance || bystander_had(&self->bystander, signal, usually_to_group);
  tell(self, to_group ? FRAME_SIGNAL_GROUP : FRAME_SIGNAL_COMMAND, signal);
  if (asks_to_end(signal) && self->started && !uv_is_active((uv_handle_t *)&self->answer)) {
    (void)uv_timer_start(&self->answer, on_no_answer, ANSWER_WAIT_MS, 0); /* which cannot fail */
  }
}

static void on_signal(uv_signal_t *handle, int signal) {
  struct signals *self = handle->data;
  const struct exec_spec *exec = self->exec;
  if (exec->signals == SIGNALS_IGNORED) {
    return; /* the command has had its own */
  }
  bool cancels = self->started ? !exec->inheritance && (signal == SIGTERM || signal == SIGHUP) : asks_to_end(signal);
  if (exec->signals == SIGNALS_TO_COMMAND) {
    tell(self, FRAME_SIGNAL_COMMAND, signal);
  } else if (cancels && !was_ignored(self, signal)) {
    self->cancel(self->owner, signal);
  } else if (!self->started) {
    self->asked_to_stop = signal == SIGTSTP || (self->asked_to_stop && signal != SIGCONT);
  } else if (signal == SIGCONT) {
    process_signal(&self->bystander, SIGCONT);
    terminal_detach(self->terminal);
    resume(self);
  } else if (signal != SIGWINCH || !terminal_resize(self->terminal)) {
    self->asked_to_stop |= signal == SIGTSTP;
    pass_on(self, signal);
  }
}

static int listen_for(struct signals *self, int signal) {
  int error = uv_signal_init(self->loop, &self->handles[signal]);
  self->handles[signal].data = self;
  return error ? error : uv_signal_start(&self->handles[signal], on_signal, signal);
}

int signals_listen(struct signals *self, uv_loop_t *loop) {
  int error = 0;
  self->loop = loop;
  self->behind = !terminal_is_foreground(self->terminal);
  uv_timer_t *timers[] = {&self->delay, &self->foreground, &self->answer};
  for (size_t i = 0; i < COUNT_OF(timers); i++) {
    (void)uv_timer_init(loop, timers[i]); /* which cannot fail */
    timers[i]->data = self;
  }
  for (size_t i = 0; i < COUNT_OF(usual_signals) && !error; i++) {
    error = listen_for(self, usual_signals[i]);
  }
  return error;
}

/* The command runs on without whatever cannot be had here. */
static void on_delay(uv_timer_t *timer) {
  struct signals *self = timer->data;
  if (self->exec->inheritance) {
    (void)bystander_start(&self->bystander);
    for (size_t i = 0; i < COUNT_OF(rare_signals); i++) {
      (void)listen_for(self, rare_signals[i]);
    }
#ifdef SIGRTMIN
    for (int signal = SIGRTMIN; signal <= SIGRTMAX; signal++) {
      (void)listen_for(self, signal);
    }
#endif
  }
  if (self->monitor->open) {
    (void)standby_start(&self->standby, self->monitor->fd, self->terminal);
  }
}

void signals_begin(struct signals *self) {
  self->started = true;
  if (self->exec->inheritance || self->terminal->master >= 0) {
    uv_update_time(self->loop);
    (void)uv_timer_start(&self->delay, on_delay, SHORT_COMMAND_MS, 0); /* which cannot fail */
  }
  if (self->behind || !terminal_is_foreground(self->terminal)) {
    take_place(self);
  }
  if (self->asked_to_stop) {
    tell(self, FRAME_SIGNAL_GROUP, SIGTSTP);
  }
}

void signals_hear(struct signals *self, const struct frame *frame) {
  if (frame->kind == FRAME_HEARD) {
    (void)uv_timer_stop(&self->answer); /* which cannot fail */
  } else if (frame->kind == FRAME_STOPPED && frame->call == self->resumes && self->exec->signals == SIGNALS_RELAYED) {
    on_stopped(self, frame->number);
  } else if (frame->kind == FRAME_PAUSED && frame->call == self->resumes) {
    on_paused(self);
  }
}

void signals_end(struct signals *self) {
  process_signal(&self->standby, SIGKILL); /* before it sees its pipe end */
  process_signal(&self->bystander, SIGKILL);
  process_kill(&self->standby);
  process_kill(&self->bystander);
}
