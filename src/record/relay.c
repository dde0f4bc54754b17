#include "record/relay.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "record/procfs.h"
#include "record/signal_set.h"

// Schedulers signal each process of a job in turn, so the witness's copy can come a little later.
#define WITNESS_WAIT_NS (20 * PL_MS)
#define TERMINAL_RECHECK_NS (100 * PL_MS)
enum { ANSWER_WAIT_MS = 1000 };

static void close_unless_kept(int fd, const int *kept, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (kept[i] == fd) return;
    close(fd);
}

// Listing them takes /proc and a spare descriptor, so ours and the standard ones do without.
void pl_close_all_but(const int *kept, size_t count) {
    int highest = STDERR_FILENO;
    for (size_t i = 0; i < count; i++) highest = (int)pl_higher(highest, kept[i]);
    for (int fd = 0; fd <= highest; fd++) close_unless_kept(fd, kept, count);
    PL_AUTO_ARRAY int *fds = pl_proc_list(getpid(), "fd");
    PL_EACH (fd, fds) close_unless_kept(*fd, kept, count);
}

void pl_relay_init(struct pl_relay *relay) {
    *relay = (struct pl_relay){.witness_fd = -1, .terminal = -1};
    struct stat output;
    if (getpgrp() == getpid() && (fstat(STDOUT_FILENO, &output) || !S_ISFIFO(output.st_mode)))
        relay->terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &relay->job_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &relay->job_child_action);
}

void pl_relay_restore(const struct pl_relay *relay) {
    sigaction(SIGCHLD, &relay->job_child_action, NULL);
    sigprocmask(SIG_SETMASK, &relay->job_mask, NULL);
}

static _Noreturn void testify(int fd) {
    pl_close_all_but(&fd, 1);
    for (siginfo_t asked, got; read(fd, &asked, sizeof asked) == sizeof asked;) {
        sigset_t set = pl_signal_set_of(asked.si_signo);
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

static bool was_sent_to_group(const struct pl_relay *relay, const siginfo_t *info) {
    bool seen = false;
    struct pollfd answer = {relay->witness_fd, POLLIN, 0};
    while (recv(answer.fd, &seen, sizeof seen, MSG_DONTWAIT) > 0) seen = false; // A late one.
    if (send(answer.fd, info, sizeof *info, MSG_NOSIGNAL | MSG_DONTWAIT) < 0 ||
        poll(&answer, 1, ANSWER_WAIT_MS) <= 0 || read(answer.fd, &seen, sizeof seen) <= 0)
        seen = info->si_code == SI_KERNEL; // The terminal signals groups.
    return seen;
}

static void raise_unhandled(int number) {
    sigset_t set = pl_signal_set_of(number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

// Bare, the job would lead the group that we lead, and setpgid(0, 0) would change nothing. Here it
// makes a new group, which has to get what ours gets. `timeout` does this.
static bool leads_group_in_our_place(int job) {
    return getpgrp() == getpid() && getpgid(job) == job;
}

// Not in a pipeline, whose other commands may need the terminal too.
static void lend_terminal(const struct pl_relay *relay, int job) {
    if (relay->terminal >= 0 && leads_group_in_our_place(job) &&
        tcgetpgrp(relay->terminal) == getpgrp() && !tcsetpgrp(relay->terminal, job))
        kill(-job, SIGCONT); // It may have tried to read already.
}

static void forward(const struct pl_relay *relay, int job, const siginfo_t *info) {
    if (info->si_signo == SIGTERM && info->si_pid != job && relay->recorder > 0)
        kill(relay->recorder, SIGTERM);
    if (was_sent_to_group(relay, info)) {
        if (leads_group_in_our_place(job)) kill(-job, info->si_signo);
    } else if (info->si_code == SI_QUEUE) sigqueue(job, info->si_signo, info->si_value);
    else if (info->si_code > 0 || info->si_pid != job) kill(job, info->si_signo); // Not its own.
}

static bool is_terminal_stop(int number) {
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

static int relay_until_end(const struct pl_relay *relay, int job, struct rusage *usage) {
    sigset_t all;
    sigfillset(&all);
    const struct timespec recheck = {0, TERMINAL_RECHECK_NS};
    for (int asked_to_stop = 0, stopped_by = 0;;) {
        for (int status; wait4(job, &status, WNOHANG | WUNTRACED | WCONTINUED, usage) == job;) {
            if (WIFEXITED(status) || WIFSIGNALED(status)) return status;
            stopped_by = WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
        }
        // A shell notices Ctrl-Z only when we stop as well. A stop aimed at the job alone is not
        // copied, since nobody would continue us.
        if (stopped_by == SIGTSTP && tcgetpgrp(relay->terminal) == job) asked_to_stop = SIGTSTP;
        if (stopped_by && asked_to_stop) raise_unhandled(asked_to_stop);
        siginfo_t info;
        int number = sigtimedwait(&all, &info, relay->terminal >= 0 ? &recheck : NULL);
        if (number == SIGCONT) asked_to_stop = stopped_by = 0;
        else if (is_terminal_stop(number)) asked_to_stop = number;
        if (number > 0 && !(number == SIGCHLD && info.si_code > 0)) forward(relay, job, &info);
        if (!asked_to_stop) lend_terminal(relay, job);
    }
}

int pl_relay_wait(struct pl_relay *relay, int job, struct rusage *usage) {
    int status = relay_until_end(relay, job, usage);
    if (relay->witness > 0 && !kill(relay->witness, SIGKILL)) waitpid(relay->witness, NULL, 0);
    return status;
}

void pl_relay_exit(int wait_status) {
    if (WIFEXITED(wait_status)) exit(WEXITSTATUS(wait_status));
    prctl(PR_SET_DUMPABLE, 0); // Our core would overwrite the job's.
    raise_unhandled(WTERMSIG(wait_status));
    _exit(128 + WTERMSIG(wait_status));
}
