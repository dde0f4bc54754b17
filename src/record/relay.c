#include "record/relay.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "record/procfs.h"

// Schedulers signal each process of a job in turn, so the witness's copy can come a little later.
#define WITNESS_WAIT_NS (20 * PL_MS)
enum { ANSWER_WAIT_MS = 1000 };

void pl_close_all_but(const int *kept, size_t count) {
    PL_AUTO_ARRAY int *fds = pl_proc_list(getpid(), "fd");
    PL_EACH (fd, fds) {
        size_t i = 0;
        while (i < count && kept[i] != *fd) i++;
        if (i == count) close(*fd);
    }
}

void pl_relay_init(struct pl_relay *relay) {
    *relay = (struct pl_relay){.witness_fd = -1};
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &relay->job_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &relay->job_child_action);
}

void pl_relay_restore(const struct pl_relay *relay) {
    sigaction(SIGCHLD, &relay->job_child_action, NULL);
    sigprocmask(SIG_SETMASK, &relay->job_mask, NULL);
}

static sigset_t only(int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

static _Noreturn void testify(int fd) {
    pl_close_all_but(&fd, 1);
    for (siginfo_t asked, got; read(fd, &asked, sizeof asked) == sizeof asked;) {
        sigset_t set = only(asked.si_signo);
        bool seen = sigtimedwait(&set, &got, &(struct timespec){0, WITNESS_WAIT_NS}) > 0 &&
                    got.si_pid == asked.si_pid;
        if (write(fd, &seen, sizeof seen) < 0) break;
    }
    _exit(0);
}

void pl_relay_start(struct pl_relay *relay, char *const *own_arguments, char *const *command) {
    int fds[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds)) return;
    relay->witness = fork();
    if (!relay->witness) {
        // So that pkill matches the witness exactly when it matches the job.
        prctl(PR_SET_NAME, "signal-witness");
        for (; own_arguments < command; own_arguments++)
            memset(*own_arguments, ' ', strlen(*own_arguments));
        testify(fds[1]);
    }
    close(fds[1]);
    relay->witness_fd = fds[0];
}

static bool reached_job_too(const struct pl_relay *relay, int job, const siginfo_t *info) {
    bool seen = false;
    struct pollfd answer = {relay->witness_fd, POLLIN, 0};
    while (recv(answer.fd, &seen, sizeof seen, MSG_DONTWAIT) > 0) seen = false; // A late one.
    if (send(answer.fd, info, sizeof *info, MSG_NOSIGNAL) < 0 ||
        poll(&answer, 1, ANSWER_WAIT_MS) <= 0 || read(answer.fd, &seen, sizeof seen) <= 0)
        seen = info->si_code == SI_KERNEL; // The terminal signals groups.
    // A job that has left the group misses what is sent to it, unless it has taken the terminal.
    return seen && (getpgid(job) == getpgrp() || info->si_code == SI_KERNEL);
}

static void raise_unhandled(int number) {
    sigset_t set = only(number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

int pl_relay_wait(struct pl_relay *relay, int job, struct rusage *usage) {
    sigset_t all;
    sigfillset(&all);
    int status, asked_to_stop = 0;
    for (bool job_stopped = false;;) {
        while (wait4(job, &status, WNOHANG | WUNTRACED | WCONTINUED, usage) == job) {
            if (WIFEXITED(status) || WIFSIGNALED(status)) goto ended;
            job_stopped = WIFSTOPPED(status);
        }
        // A shell notices Ctrl-Z only when we stop as well. A stop aimed at the job alone is not
        // copied, since nobody would continue us.
        if (job_stopped && asked_to_stop) raise_unhandled(asked_to_stop);
        siginfo_t info;
        int number = sigwaitinfo(&all, &info);
        if (number < 0 || (number == SIGCHLD && info.si_code > 0)) continue;
        if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU) asked_to_stop = number;
        if (number == SIGCONT) asked_to_stop = 0;
        // What the job sends to its parent is not for the job.
        if (reached_job_too(relay, job, &info) || (info.si_code <= 0 && info.si_pid == job))
            continue;
        if (info.si_code == SI_QUEUE) sigqueue(job, number, info.si_value);
        else kill(job, number);
    }
ended:
    if (relay->witness > 0 && !kill(relay->witness, SIGKILL)) waitpid(relay->witness, NULL, 0);
    return status;
}

void pl_relay_exit(int wait_status) {
    if (WIFEXITED(wait_status)) exit(WEXITSTATUS(wait_status));
    prctl(PR_SET_DUMPABLE, 0); // Our core would overwrite the job's.
    raise_unhandled(WTERMSIG(wait_status));
    _exit(128 + WTERMSIG(wait_status));
}
