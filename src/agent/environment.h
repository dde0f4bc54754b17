// Keeps the agent in the environment of the programs that the job starts. Only pl_environment_hide
// allocates, so the rest may run after vfork.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Not getenv, which bash replaces with one that reads its own variables.
const char *pl_environment_get(char *const *environment, const char *name);
// The path of the agent if it is first in LD_PRELOAD, as a length; otherwise 0.
size_t pl_environment_agent_length(char *const *environment);

// The room that pl_environment_adapt needs; 0 if the environment will do as it is. `agent` is NULL
// for a program that must not get the agent.
size_t pl_environment_room(char *const *environment, const char *agent);
char **pl_environment_adapt(char *const *environment, const char *agent, const char *session,
                            void *room);

// Takes out what pl_environment_adapt put into an environment that the job had cleared.
void pl_environment_hide(void);
