// Spends its time in a function that has locals on the stack and calls nothing. On aarch64 such a
// function never saves its return address.
#include "burn.h"

__attribute__((noinline)) static void spin(void) {
    volatile long locals[100];
    for (long turn = 0; turn < 1000000; turn++) locals[turn % 100] = turn; // @spin
    (void)locals;
}

__attribute__((noinline)) static void repeat(void) {
    double until = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 0.3;
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < until) spin(); // @repeat
}

int main(void) {
    repeat(); // @main
}
