// The set of one signal, for masks and waits.
#pragma once

#include <signal.h>

static inline sigset_t pl_signal_set_of(int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}
