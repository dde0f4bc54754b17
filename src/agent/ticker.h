// Samples CPU time. Each thread has a timer on its own CPU clock, whose signal comes at the
// kernel's tick and only as the thread returns to user mode: so it cuts no system call short.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum pl_ticker_state { PL_TICKER_NONE, PL_TICKER_RUNNING, PL_TICKER_BARRED };

// A thread's own. Zeroed means that it has no timer yet.
struct pl_ticker {
    uint8_t state;
    bool has_sampled;
    uint8_t slow_samples;      // In a row.
    uint32_t slot, generation; // Its timer's place in the list, while it is that of this number.
    int64_t period_ns, until_sample_ns; // Counted in ticks.
    int64_t user_ns;                    // At the last tick.
    int64_t reported_ns;                // On the thread's exact clock.
    const void *last_call;              // The bytecode of an undecided call at the last sample.
};

// For the process and the calling thread. Other threads that exist already join when they allocate.
void pl_ticker_start(void);
// Deletes every thread's timer. It may be started again.
void pl_ticker_stop(void);

// Gives the calling thread a timer if it has none. A new thread's earlier time is still reported.
void pl_ticker_join(bool is_new_thread);
// For a thread that must get no more signals.
void pl_ticker_leave(void);
// The C library puts its own handler on our signal when the process gets its second thread.
void pl_ticker_keep_signal(void);
bool pl_ticker_owns_signal(long number);
