/* Revealing a program together with what it needs: where its links and its interpreter lead, and its installation. */
#pragma once

#include "plan/plan.h"

/* An executable file. Anything else is left alone. */
void reveal_program(struct plan *plan, const char *path);
/* An entry of PATH, with each program in it. */
void reveal_programs_in(struct plan *plan, const char *path);
/* A directory of libraries or the like, unless it is a whole project. */
void reveal_directory(struct plan *plan, const char *path, const char *reason);
/* What the entries of a directory link to, as dotfile managers and c_rehash arrange. */
void reveal_link_targets(struct plan *plan, const char *directory, const char *reason);
/* The interpreter of a virtual environment. A command may have made that link, so it can only choose among the Python
 * installations that no command can write. */
void reveal_python_of(struct plan *plan, const struct node *environment);
/* Whether the system's package manager fills it, with nothing that leads out of the system's directories. */
bool is_packaged_directory(const struct node *directory);
/* Whether it lies in a clone such as ~/.nvm or ~/.oh-my-zsh, and so is not the user's own text. */
bool is_in_tools_clone(const struct plan *plan, const struct node *node);
/* Whether it lies in one of the user's repositories, below the top. */
bool is_part_of_a_project(const struct plan *plan, const struct node *node);
bool is_executable_file(const struct walk *walk);
