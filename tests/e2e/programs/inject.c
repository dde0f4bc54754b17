// inject LOG WHO NUMBER FIRST LAST FAULT COMMAND...
//
// Runs the command, and meets some of the system calls that peakline makes with a fault.
//   WHO     launcher, recorder, witness, epilogue, agent or any
//   NUMBER  the system call, or -1 for all
//   FIRST   and LAST count that party's calls of it, from 1
//   FAULT   an errno, or `hang`, `kill` or `stop` for the process that makes the call
// LOG gets a line for each such call: who, the number, and whether it met the fault.
//
// The loader's calls are left alone, since no program survives their failure. Of the job's mmap and
// madvise only the agent's are touched; for other calls the job must not make any of its own.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LOG = 1, WHO, NUMBER, FIRST, LAST, FAULT, COMMAND, BROKEN = 99 };

static char **arguments;
static _Atomic int listener = -1, launcher, stuck[64], stuck_count;
static _Atomic bool has_ended;

static long argument(int place) { return strtol(arguments[place], NULL, 10); }

static FILE *open_proc(unsigned pid, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/%s", pid, name);
    return fopen(path, "re");
}

static bool is_in_loader(const struct seccomp_notif *call) {
    FILE *maps = open_proc(call->pid, "maps");
    bool found = false;
    for (char line[512], *rest; maps && !found && fgets(line, sizeof line, maps);)
        found = strtoull(line, &rest, 16) <= call->data.instruction_pointer &&
                call->data.instruction_pointer < strtoull(rest + 1, NULL, 16) &&
                strstr(line, "/ld-linux");
    if (maps) fclose(maps);
    return found;
}

static int process_of(unsigned thread) {
    FILE *status = open_proc(thread, "status");
    int pid = (int)thread;
    for (char line[512]; status && fgets(line, sizeof line, status);)
        if (!strncmp(line, "Tgid:", 5)) pid = (int)strtol(line + 5, NULL, 10);
    if (status) fclose(status);
    return pid;
}

static bool is_jobs_own(const struct seccomp_data *call) {
    if (call->nr == SYS_madvise)
        return call->args[2] != MADV_DONTFORK && call->args[2] != MADV_WIPEONFORK;
    return call->nr == SYS_mmap && (int)call->args[4] < 0 && call->args[1] > 4096;
}

// NULL for a call that is not peakline's. A child of the launcher is nobody until it has a name.
static const char *party_of(const struct seccomp_notif *call) {
    static const char *const names[][2] = {{"peakline-record\n", "recorder"},
                                           {"signal-witness\n", "witness"},
                                           {"peakline-report\n", "epilogue"},
                                           {"inject\n", NULL}};
    char name[32] = "";
    FILE *file = open_proc(call->pid, "comm");
    bool is_read = file && fgets(name, sizeof name, file);
    if (file) fclose(file);
    if (!is_read || is_in_loader(call)) return NULL;
    if (!strcmp(name, "peakline\n")) {
        while (!launcher) sched_yield();
        return (int)call->pid == launcher ? "launcher" : NULL;
    }
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (!strcmp(name, names[i][0])) return names[i][1];
    return is_jobs_own(&call->data) ? NULL : "agent";
}

static void answer(const struct seccomp_notif *call, FILE *log) {
    static long count;
    const char *party = party_of(call), *fault = "";
    if (party && (!strcmp(party, arguments[WHO]) || !strcmp(arguments[WHO], "any"))) {
        if (++count >= argument(FIRST) && count <= argument(LAST)) fault = arguments[FAULT];
        fprintf(log, "%s %d %d\n", party, call->data.nr, *fault != 0);
        fflush(log);
    }
    bool hangs = !strcmp(fault, "hang"), stops = !strcmp(fault, "stop");
    if ((hangs || stops) && stuck_count < 64) stuck[stuck_count++] = process_of(call->pid);
    if (stops || !strcmp(fault, "kill")) kill((int)call->pid, stops ? SIGSTOP : SIGKILL);
    struct seccomp_notif_resp reply = {.id = call->id, .error = -(int)strtol(fault, NULL, 10)};
    if (!reply.error) reply.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    if (!hangs) ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
}

// The filter binds this thread and what it starts. The main thread stays free to answer.
static void *run_command(void *status) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (unsigned)argument(NUMBER), 0, argument(NUMBER) >= 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                            &(struct sock_fprog){sizeof rules / sizeof *rules, rules});
    int pid = listener < 0 ? -1 : _Fork(); // fork would hold the locks that the answers need.
    if (pid < 0) _exit(BROKEN);
    if (!pid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execvp(arguments[COMMAND], arguments + COMMAND);
        _exit(BROKEN);
    }
    launcher = pid;
    waitpid(pid, status, 0);
    for (int i = 0; i < stuck_count; i++)
        if (!waitpid(stuck[i], NULL, WNOHANG)) kill(stuck[i], SIGKILL);
    while (wait(NULL) > 0) { // Whatever else the command left behind has to end by itself.
    }
    has_ended = true;
    return NULL;
}

int main(int argc, char **argv) {
    arguments = argv;
    FILE *log = argc > COMMAND ? fopen(argv[LOG], "we") : NULL;
    pthread_t thread;
    int status = 0;
    if (!log || prctl(PR_SET_CHILD_SUBREAPER, 1) ||
        pthread_create(&thread, NULL, run_command, &status))
        return BROKEN;
    while (!has_ended) {
        struct seccomp_notif call = {0};
        struct pollfd waiting = {listener, POLLIN, 0};
        if (poll(&waiting, 1, waiting.fd < 0 ? 1 : 20) > 0 && waiting.revents & POLLIN &&
            !ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call))
            answer(&call, log);
    }
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}
