#include "agent/environment.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "ring/session.h"

#define PRELOAD "LD_PRELOAD"
enum { ADDED_ENTRIES = 4 };

static const char *value_of(const char *entry, const char *name) {
    size_t length = strlen(name);
    return !strncmp(entry, name, length) && entry[length] == '=' ? entry + length + 1 : NULL;
}

const char *pl_environment_get(char *const *environment, const char *name) {
    for (; environment && *environment; environment++) {
        const char *value = value_of(*environment, name);
        if (value) return value;
    }
    return NULL;
}

size_t pl_environment_agent_length(char *const *environment) {
    const char *preload = pl_environment_get(environment, PRELOAD);
    size_t length = preload ? strcspn(preload, ": ") : 0, name_length = strlen(PL_AGENT_NAME);
    bool first = length >= name_length &&
                 !memcmp(preload + length - name_length, PL_AGENT_NAME, name_length);
    return first ? length : 0;
}

static size_t count_entries(char *const *environment) {
    size_t count = 0;
    while (environment && environment[count]) count++;
    return count;
}

static bool mentions_agent(const char *preload) {
    return preload && strstr(preload, PL_AGENT_NAME);
}

static size_t room_for(char *const *environment, const char *agent) {
    const char *preload = pl_environment_get(environment, PRELOAD);
    return (count_entries(environment) + ADDED_ENTRIES) * sizeof(char *) + sizeof PRELOAD + 2 +
           (preload ? strlen(preload) : 0) + (agent ? strlen(agent) : 0) +
           sizeof PL_SESSION_VARIABLE + PL_SESSION_BYTES;
}

size_t pl_environment_room(char *const *environment, const char *agent) {
    bool suits = agent ? pl_environment_agent_length(environment) &&
                             pl_environment_get(environment, PL_SESSION_VARIABLE)
                       : !mentions_agent(pl_environment_get(environment, PRELOAD));
    return suits ? 0 : room_for(environment, agent);
}

char **pl_environment_adapt(char *const *environment, const char *agent, const char *session,
                            void *room) {
    size_t count = count_entries(environment);
    char **adapted = room, **next = adapted, *text = (char *)(adapted + count + ADDED_ENTRIES);
    const char *preload = pl_environment_get(environment, PRELOAD);
    for (size_t i = 0; i < count; i++) {
        bool ours = value_of(environment[i], PL_HIDE_VARIABLE) ||
                    (!agent && value_of(environment[i], PL_SESSION_VARIABLE));
        if (!ours && !value_of(environment[i], PRELOAD)) *next++ = environment[i];
    }
    char *libraries = stpcpy(text, PRELOAD "=");
    pl_preload_format(agent, preload, libraries);
    if (*libraries) *next++ = text;
    bool has_session = pl_environment_get(environment, PL_SESSION_VARIABLE);
    if (agent && !has_session) {
        *next = libraries + strlen(libraries) + 1;
        stpcpy(stpcpy(*next++, PL_SESSION_VARIABLE "="), session);
    }
    if (agent && !(has_session && mentions_agent(preload))) *next++ = PL_HIDE_VARIABLE "=1";
    *next = NULL;
    return adapted;
}

// Go's runtime and /proc/PID/environ read the text that the program started with.
static void erase_from_original(char *const *original) {
    for (; *original; original++) {
        char *preload = (char *)value_of(*original, PRELOAD);
        const char *kept = pl_environment_get(environ, PRELOAD);
        if (mentions_agent(preload) && kept) strncpy(preload, kept, strlen(preload));
        else if (mentions_agent(preload) || value_of(*original, PL_SESSION_VARIABLE) ||
                 value_of(*original, PL_HIDE_VARIABLE))
            memset(*original, 0, strlen(*original));
    }
}

void pl_environment_hide(void) {
    if (!pl_environment_get(environ, PL_HIDE_VARIABLE)) return;
    // A copy, because some runtimes find the auxiliary vector by walking past the original.
    char *const *original = environ;
    void *room = malloc(room_for(original, NULL));
    if (!room) return;
    environ = pl_environment_adapt(original, NULL, NULL, room);
    erase_from_original(original);
}
