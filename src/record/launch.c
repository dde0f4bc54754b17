#include "record/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "capture/format.h"
#include "record/child.h"
#include "record/recorder.h"
#include "record/relay.h"
#include "record/signal_set.h"
#include "ring/session.h"

enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127, BACKLOG = 4096, WARNING_WAIT_MS = 1000 };

struct launcher {
    const struct pl_launch *launch;
    struct pl_relay relay;
    struct pl_session session;
    struct pl_recording recording;
    char *agent;
    int agent_folder_fd;
};

static struct pl_error *find_agent(struct launcher *launcher) {
    PL_AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    if (!program) return pl_error_system("/proc/self/exe");
    PL_AUTO_FREE char *beside =
        pl_format("%.*s../lib", (int)(pl_path_name(program) - program), program);
    PL_AUTO_FREE char *folder = realpath(beside, NULL);
    PL_AUTO_FREE char *path = pl_format("%s/" PL_AGENT_NAME, folder ? folder : beside);
    if (access(path, R_OK)) return pl_error_system(path);
    if (!strpbrk(path, ": $")) launcher->agent = pl_format("%s", path);
    else { // LD_PRELOAD has no way to quote these.
        launcher->agent_folder_fd = open(beside, O_PATH | O_CLOEXEC);
        launcher->agent =
            pl_format("/proc/%d/fd/%d/" PL_AGENT_NAME, getpid(), launcher->agent_folder_fd);
    }
    return NULL;
}

static struct pl_error *open_session(struct launcher *launcher) {
    struct pl_session *session = &launcher->session;
    if (getrandom(session, sizeof *session, 0) != sizeof *session)
        return pl_error_system("getrandom");
    session->uid = geteuid();
    session->skips_gpus = launcher->launch && launcher->launch->skips_gpus;
    struct sockaddr_un address;
    socklen_t address_bytes = pl_session_address(session, &address);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    launcher->recording.listener = fd;
    launcher->recording.secret = session->secret;
    if (fd < 0 || bind(fd, (const struct sockaddr *)&address, address_bytes) || listen(fd, BACKLOG))
        return pl_error_system("the recorder's socket");
    return NULL;
}

static void add_agent_to_environment(const struct launcher *launcher) {
    const char *preload = getenv("LD_PRELOAD");
    PL_AUTO_FREE char *libraries =
        pl_zalloc(strlen(launcher->agent) + (preload ? strlen(preload) : 0) + 2, 1);
    pl_preload_format(launcher->agent, preload, libraries);
    char session[PL_SESSION_BYTES];
    pl_session_format(&launcher->session, session);
    setenv("LD_PRELOAD", libraries, true);
    setenv(PL_SESSION_VARIABLE, session, true);
}

// A shell's test: a NUL in the first line.
static bool is_binary(const char *path) {
    PL_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char head[80];
    ssize_t length = fd < 0 ? 0 : read(fd, head, sizeof head);
    return length > 0 && memchr(head, 0, (size_t)length) && !strchr(head, '\n');
}

// Returns the errno of the failure. execvp alone would hand a damaged program, or one for another
// machine type, to /bin/sh as a script.
static int execute(char *const *command) {
    char room[PL_PROGRAM_PATH_BYTES];
    const char *path = pl_program_find(command[0], room);
    if (path && execv(path, command) && errno == ENOEXEC && is_binary(path)) return ENOEXEC;
    execvp(command[0], command);
    return errno;
}

// Returns 0, or the errno of the failure. The pid is then positive only if it was the exec's.
static int start_job(struct launcher *launcher, bool with_agent) {
    char *const *command = launcher->launch->command;
    int fds[2], failure = 0;
    if (pipe2(fds, O_CLOEXEC)) return errno;
    launcher->recording.start_ns = pl_now_ns();
    int pid = launcher->recording.pid = fork();
    if (!pid) {
        if (with_agent) add_agent_to_environment(launcher);
        pl_relay_restore(&launcher->relay);
        failure = execute(command);
        _exit(write(fds[1], &failure, sizeof failure) < 0);
    }
    if (pid < 0) failure = errno;
    close(fds[1]);
    if (pid > 0 && read(fds[0], &failure, sizeof failure) > 0) waitpid(pid, NULL, 0);
    close(fds[0]);
    return failure;
}

// For what a shell would have understood, or an interpreter.
static const char *hint_for(const char *program) {
    if (strchr(program, '=')) return "put variables first: NAME=VALUE peakline run -- COMMAND";
    if (strchr(program, ' ') && access(program, F_OK))
        return "leave the command unquoted, or give it to a shell: peakline run -- sh -c '...'";
    return pl_argument_is_script(program)
               ? "name the interpreter too: peakline run -- python train.py"
               : NULL;
}

static struct pl_launch_result explain_failure(const char *program, int failure) {
    const char *reason = strerror(failure);
    if (failure == ENOENT && !strchr(program, '/')) reason = "command not found";
    else if (failure == ENOENT && !access(program, F_OK)) reason = "its interpreter was not found";
    PL_AUTO_FREE char *inside = pl_format("%s/.", program);
    if (failure == EACCES && !access(inside, F_OK)) reason = strerror(EISDIR);
    return (struct pl_launch_result){
        .wait_status = W_EXITCODE(failure == ENOENT ? NOT_FOUND : CANNOT_EXECUTE, 0),
        .error = pl_error_hint(pl_error_create("%s: %s", program, reason), hint_for(program))};
}

// A mapped symbol file may be cut short, or its disk may fail. It then reads as zeros.
static void blank_out_page(int number, siginfo_t *info, void *context) {
    (void)context;
    uintptr_t page_bytes = getauxval(AT_PAGESZ);
    void *page = (void *)((uintptr_t)info->si_addr & -page_bytes);
    int flags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS;
    if (info->si_code != BUS_ADRERR ||
        mmap(page, page_bytes, PROT_READ | PROT_WRITE, flags, -1, 0) == MAP_FAILED)
        signal(number, SIG_DFL);
}

static void stand_apart(void) {
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = blank_out_page, .sa_flags = SA_SIGINFO},
              NULL);
    sigset_t bus = pl_signal_set_of(SIGBUS);
    sigprocmask(SIG_UNBLOCK, &bus, NULL);
    // Out of the job's process group, so that it outlives a kill of the group and sees the end.
    setsid();
    prctl(PR_SET_NAME, "peakline-record");
    // Growing tables reuse each other's pages, instead of faulting in new ones.
    mallopt(M_MMAP_THRESHOLD, 8 * PL_MIB);
    mallopt(M_TRIM_THRESHOLD, 16 * PL_MIB);
    struct rlimit files;
    if (!getrlimit(RLIMIT_NOFILE, &files))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static _Noreturn void become_recorder(struct pl_recording *recording) {
    stand_apart();
    int kept[] = {recording->capture_fd, recording->listener, recording->launcher_fd};
    pl_close_all_but(kept, PL_COUNT(kept));
    for (int fd; (fd = open("/dev/null", O_RDWR)) >= 0 && fd < STDERR_FILENO;) {
    }
    struct pl_error *error = pl_recorder_run(recording);
    // A file server may say only now that it had no room.
    if (close(recording->capture_fd) && !error) error = pl_error_system("writing the capture");
    if (error) send(recording->launcher_fd, error->message, strlen(error->message), MSG_NOSIGNAL);
    pl_error_destroy(error);
    exit(0);
}

static int start_recorder(struct pl_recording *recording, int *fd) {
    int fds[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds)) return -1;
    recording->launcher_fd = fds[1];
    *fd = fds[0];
    int pid = fork();
    if (!pid) become_recorder(recording);
    return pid;
}

static struct pl_error *finish_recording(int recorder, int fd, struct pl_job_end end,
                                         bool *is_stuck) {
    send(fd, &end, sizeof end, MSG_NOSIGNAL);
    shutdown(fd, SHUT_WR); // If that did not get through, this tells it not to wait.
    int status;
    if ((*is_stuck = !pl_child_await(recorder, &status)))
        return pl_error_create(
            "the recorder has not finished; the capture holds what it has saved so far");
    char message[512] = "";
    ssize_t length = recv(fd, message, sizeof message - 1, MSG_DONTWAIT);
    if (length > 0) return pl_error_create("the capture is incomplete: %s", message);
    if (!status) return NULL;
    return pl_error_create("the recorder died (%s); the capture holds the job only up to then",
                           WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "out of memory");
}

// Closing a file that is open for writing waits for its server, even as a process exits.
static void give_up_writing(int fd) {
    PL_AUTO_FREE char *path = pl_format("/proc/self/fd/%d", fd);
    PL_AUTO_CLOSE int reading_fd = open(path, O_RDONLY | O_CLOEXEC);
    if (reading_fd >= 0) dup3(reading_fd, fd, O_CLOEXEC);
}

struct pl_launch_result pl_launch_run(const struct pl_launch *launch) {
    struct launcher launcher = {.launch = launch,
                                .recording = {.command = launch->command,
                                              .capture_fd = launch->capture_fd,
                                              .listener = -1,
                                              .cgroup = launch->cgroup,
                                              .selection = launch->selection},
                                .agent_folder_fd = -1};
    pl_relay_init(&launcher.relay);
    struct pl_error *trouble = open_session(&launcher);
    if (!trouble) trouble = find_agent(&launcher);
    if (trouble) pl_error_prefix(trouble, "no allocations were recorded");
    launcher.recording.kind = trouble
                                  ? PL_PROGRAM_OUT_OF_REACH
                                  : pl_program_classify(launch->command[0], true, launcher.agent);
    int failure = start_job(&launcher, pl_program_tolerates_agent(launcher.recording.kind));
    free(launcher.agent);
    if (failure) {
        pl_error_destroy(trouble);
        if (launcher.recording.pid <= 0) {
            pl_relay_restore(&launcher.relay);
            errno = failure;
            return (struct pl_launch_result){.fate = PL_NO_ROOM_TO_RECORD,
                                             .error = pl_error_system("starting a process")};
        }
        return explain_failure(launch->command[0], failure);
    }
    pl_relay_start(&launcher.relay, launch->own_arguments, launch->command);
    bool is_reset = pl_capture_reset(launch->capture_fd);
    int recorder_fd = -1,
        recorder = is_reset ? start_recorder(&launcher.recording, &recorder_fd) : -1;
    launcher.relay.recorder = recorder;
    if (recorder < 0) {
        struct pl_error *cause =
            pl_error_system(is_reset ? "starting the recorder" : "emptying the capture");
        pl_error_destroy(trouble);
        trouble = pl_error_prefix(cause, "nothing was recorded");
    }

    // Holding the job's pipes open would hide their end from whoever is at the other side.
    int kept[] = {
        STDERR_FILENO,           launch->capture_fd,      recorder_fd, launcher.relay.witness_fd,
        launcher.relay.terminal, launcher.agent_folder_fd};
    pl_close_all_but(kept, PL_COUNT(kept));
    give_up_writing(launch->capture_fd);
    struct rusage usage = {0};
    int status = pl_relay_wait(&launcher.relay, launcher.recording.pid, &usage);
    struct pl_job_end end = {status, (uint64_t)usage.ru_maxrss * PL_KIB, pl_usage_cpu_ns(&usage)};
    bool is_stuck = false;
    struct pl_error *late =
        recorder > 0 ? finish_recording(recorder, recorder_fd, end, &is_stuck) : NULL;
    if (trouble) pl_error_destroy(late);
    return (struct pl_launch_result){recorder < 0 || is_stuck ? PL_RAN_WITHOUT_CAPTURE : PL_RAN,
                                     status, trouble ? trouble : late};
}

struct pl_launch_result pl_launch_in_place(char *const *command, struct pl_error *reason) {
    // The warning must not hold the job up, nor end it.
    struct sigaction ignore = {.sa_handler = SIG_IGN}, on_closed_pipe, on_full_file;
    sigaction(SIGPIPE, &ignore, &on_closed_pipe);
    sigaction(SIGXFSZ, &ignore, &on_full_file);
    pl_error_prefix(reason, "running the job without recording it");
    if (poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, WARNING_WAIT_MS))
        pl_error_report(reason);
    else pl_error_destroy(reason);
    sigaction(SIGPIPE, &on_closed_pipe, NULL);
    sigaction(SIGXFSZ, &on_full_file, NULL);
    return explain_failure(*command, execute(command));
}

struct pl_error *pl_launch_attend(int pid, const char *name, int capture_fd) {
    struct launcher launcher = {.recording = {.pid = pid,
                                              .attended_name = name,
                                              .capture_fd = capture_fd,
                                              .launcher_fd = STDIN_FILENO}};
    struct pl_error *error = open_session(&launcher);
    if (error) return error;
    // The process may wait for all its children, so the recorder must not be one.
    int recorder = fork();
    if (recorder) return recorder < 0 ? pl_error_system("starting the recorder") : NULL;
    stand_apart();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (!pl_capture_reset(capture_fd)) return pl_error_system("emptying the capture");
    char session[PL_SESSION_BYTES];
    pl_session_format(&launcher.session, session);
    launcher.recording.start_ns = pl_now_ns();
    dprintf(STDOUT_FILENO, "%s\n", session);
    return pl_recorder_run(&launcher.recording);
}
