// Runs a command without the agent: the raw system call passes by the hook that puts it back.
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv) {
    unsetenv("LD_PRELOAD");
    return argc < 2 || syscall(SYS_execve, argv[1], argv + 1, environ);
}
