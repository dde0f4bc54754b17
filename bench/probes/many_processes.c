// Starts 1,000 empty programs, one after another.
#include <spawn.h>
#include <sys/wait.h>

int main(int count, char **arguments, char **environment) {
    for (int turn = 0; count == 1 && turn < 1000; turn++) {
        pid_t child;
        if (posix_spawn(&child, *arguments, 0, 0, (char *[]){*arguments, "child", 0}, environment))
            return 1;
        waitpid(child, 0, 0);
    }
    return 0;
}
