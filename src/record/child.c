#include "record/child.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "record/signal_set.h"

enum { MOST_IDLE_SECONDS = 10, MOST_SECONDS = 30 };

// Waits are counted, rather than timed: the whole job may be suspended for hours in between.
bool pl_child_await(int pid, int *wait_status) {
    sigset_t ended = pl_signal_set_of(SIGCHLD);
    int64_t last_cpu_ns = 0;
    for (int seconds = 0, idle = 0; seconds < MOST_SECONDS && idle < MOST_IDLE_SECONDS;) {
        if (waitpid(pid, wait_status, WNOHANG | WUNTRACED) == pid) {
            if (!WIFSTOPPED(*wait_status)) return true;
            kill(pid, SIGCONT);
        }
        if (sigtimedwait(&ended, NULL, &(struct timespec){.tv_sec = 1}) > 0) continue;
        clockid_t clock;
        int64_t cpu_ns = clock_getcpuclockid(pid, &clock) ? 0 : pl_clock_ns(clock);
        idle = cpu_ns == last_cpu_ns ? idle + 1 : 0;
        last_cpu_ns = cpu_ns;
        seconds++;
    }
    return false;
}

bool pl_child_try(void (*work)(void *context), void *context) {
    int status, pid = fork();
    if (pid < 0) return pl_memory_try(work, context);
    if (!pid) {
        prctl(PR_SET_NAME, "peakline-report");
        _exit(!pl_memory_try(work, context));
    }
    if (pl_child_await(pid, &status)) return !status;
    kill(pid, SIGKILL);
    return false;
}
