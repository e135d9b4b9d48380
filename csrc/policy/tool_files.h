/* The config files in which tools keep secrets beside their settings. */
#pragma once

#include "redact/formats.h"

struct tool_file { // NOLINT(clang-analyzer-optin.performance.Padding): in the order that rows read best
  enum format format;
  /* Entries like those of hidden_paths. One that ends in a slash stands for each file in that directory. */
  const char *const *places;
  /* For a backend that cannot mount a copy: the variable that leads the tool to one. It names the copy; or if there is
   * a `name`, the directory that has the copy under that name. With an `option`, it is a list of options. */
  const char *variable, *name, *option;
  const char *rejection; /* what the tool says when a server refuses it, if that may not name the server; or NULL */
  const char *store;     /* the credential store around it, or NULL */
  const char *const *harmless; /* what else that store holds */
  bool has_samples;            /* it is installed with made-up passwords in its comments */
  bool gains_logins;           /* logging in rewrites the file in place */
  bool read_by_yarn;
  bool takes_logins; /* logging in makes the file */
};

extern const struct tool_file tool_files[]; /* up to one with no places */
