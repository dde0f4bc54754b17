// A small job with one of everything: a thread, shared memory, a forked child and a started one.
// It prints "done" and exits with 7. It opens and reads nothing, so such calls are the agent's.
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "fill.h"

static void *volatile kept[2];

static void *work(void *unused) {
    kept[0] = malloc(8 * MIB); // @thread
    fill(kept[0], 8 * MIB);
    // No clock is read: on a busy machine that can end each turn on the CPU just before a tick.
    for (volatile int turn = 0; turn < 200000000; turn++) continue; // @burn
    return unused;
}

// Holds its block until the parent has seen it stop, and has let it go on.
static _Noreturn void hold(void *block) {
    fill(block, 16 * MIB);
    raise(SIGSTOP);
    _exit(3);
}

static int start(char *program) {
    int pid = fork();
    if (!pid && program) _exit(execl(program, program, "child", NULL));
    if (!pid) hold(malloc(16 * MIB)); // @forked
    if (waitpid(pid, NULL, WUNTRACED) != pid) exit(1);
    return pid;
}

int main(int argc, char **argv) {
    if (argc > 1) hold(malloc(16 * MIB)); // @started
    int children[] = {start(NULL), start(argv[0])};
    int flags = MAP_SHARED | MAP_ANONYMOUS;
    fill(mmap(NULL, 8 * MIB, PROT_READ | PROT_WRITE, flags, -1, 0), 8 * MIB); // @shared
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL)) return 1;
    kept[1] = malloc(32 * MIB); // @root
    fill(kept[1], 32 * MIB);
    usleep(400000);
    for (int i = 0, status; i < 2; i++)
        if (kill(children[i], SIGCONT) || waitpid(children[i], &status, 0) < 0 || status != 3 << 8)
            return 1;
    return write(STDOUT_FILENO, "done\n", 5) == 5 ? 7 : 1;
}
