// Does things that a profiler's signal is known to break. Prints "done" if none broke.
#include <aio.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <atomic>
#include <cstdio>
#include <functional>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "burn.h"
#include "fill.h"

namespace {

void require(bool holds, const char *what) {
    if (holds) return;
    perror(what);
    _exit(1);
}

void in_threads(int count, double cpu_s, const std::function<void(int)> &turn) {
    std::vector<std::thread> threads(count);
    for (int i = 0; i < count; i++)
        threads[i] = std::thread([&, i] {
            while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < cpu_s) turn(i);
        });
    for (auto &thread : threads) thread.join();
}

void wait_2_ms(const char *name, const std::function<int()> &call) {
    BURN(0.001);
    double start = seconds_on(CLOCK_MONOTONIC);
    require(call() == 0 && seconds_on(CLOCK_MONOTONIC) - start >= 0.002, name);
}

void waits() {
    std::atomic<bool> over{false};
    std::thread busy([&] {
        while (!over) BURN(0.001);
    });
    int poller = epoll_create1(0);
    for (int round = 0; round < 40; round++) {
        timeval brief{0, 2000};
        timespec nap{0, 2000000};
        epoll_event event;
        wait_2_ms("poll", [&] { return poll(nullptr, 0, 2); });
        wait_2_ms("select", [&] { return select(0, nullptr, nullptr, nullptr, &brief); });
        wait_2_ms("epoll_wait", [&] { return epoll_wait(poller, &event, 1, 2); });
        wait_2_ms("nanosleep", [&] { return nanosleep(&nap, nullptr); });
    }
    over = true;
    busy.join();
}

// Reading this device stops at the first pending signal.
void long_read() {
    std::vector<char> buffer(64 * MIB);
    FILE *device = fopen("/dev/urandom", "r");
    require(read(fileno(device), buffer.data(), buffer.size()) == (ssize_t)buffer.size(), "read");
    fclose(device);
}

void slow_fork() {
    const size_t bytes = 2048 * MIB;
    void *pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, bytes, MADV_NOHUGEPAGE);
    fill(pages, bytes);
    int status = 1;
    pid_t child = fork();
    if (!child) _exit(0);
    require(waitpid(child, &status, 0) == child && !status, "fork");
}

void loader() {
    in_threads(3, 0.03, [](int which) {
        void *addresses[32];
        if (which == 0) dlclose(dlopen("./libplugin.so", RTLD_NOW));
        else if (which == 1) backtrace(addresses, 32);
        else dl_iterate_phdr([](dl_phdr_info *, size_t, void *) { return 0; }, nullptr);
    });
}

void exceptions() {
    in_threads(8, 0.05, [](int which) {
        bool caught = false;
        try {
            if (which % 2) throw std::runtime_error("thrown");
            static volatile size_t too_much = (size_t)1 << 60;
            operator delete(fill(operator new(too_much), 1));
        } catch (const std::bad_alloc &) {
            caught = which % 2 == 0;
        } catch (const std::runtime_error &) {
            caught = which % 2;
        }
        require(caught, "an exception missed its handler");
    });
}

// Every signal is taken over, reset, blocked and awaited; none may turn up.
void signals() {
    for (int number = 1; number <= SIGRTMAX; number++) signal(number, [](int) { _exit(2); });
    BURN(0.05);
    const unsigned long default_action[4] = {0};
    for (int number = 1; number <= SIGRTMAX; number++)
        syscall(SYS_rt_sigaction, number, default_action, nullptr, 8);
    BURN(0.05);
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, nullptr);
    BURN(0.2); // @blocked
    timespec now{};
    require(sigtimedwait(&all, nullptr, &now) < 0, "a signal was pending");
}

// The C library tells each thread of this with the signal that the timers use too.
void credentials() {
    in_threads(4, 0.05, [](int) { require(setuid(getuid()) == 0, "setuid"); });
}

void small_signal_stack() {
    for (size_t bytes : {16384, 8192, 2048}) {
        char *pages = (char *)mmap(nullptr, 32768, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        mprotect(pages, 4096, PROT_NONE);
        stack_t stack{pages + 4096, 0, bytes};
        sigaltstack(&stack, nullptr);
        BURN(0.05);
    }
}

void *sleep_long(void *) {
    unsigned left = sleep(1000); // @cancelled
    return left ? nullptr : MAP_FAILED;
}

void cancellation() {
    pthread_t thread;
    pthread_create(&thread, nullptr, sleep_long, nullptr);
    usleep(200000);
    void *result = nullptr;
    pthread_cancel(thread);
    pthread_join(thread, &result);
    require(result == PTHREAD_CANCELED, "pthread_cancel");
    usleep(1000000);
}

void small_thread_stack() {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
    pthread_t thread;
    auto crowd = [](void *) -> void * {
        char used[7000];
        fill(used, sizeof used);
        BURN(0.1);
        return nullptr;
    };
    require(pthread_create(&thread, &attributes, crowd, nullptr) == 0, "pthread_create");
    pthread_join(thread, nullptr);
    BURN(0.05);
}

void lost_mutex() {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_t mutex;
    pthread_mutex_init(&mutex, &attributes);
    std::thread([&] { pthread_mutex_lock(&mutex); }).join();
    require(pthread_mutex_lock(&mutex) == EOWNERDEAD, "the owner's death");
    pthread_mutex_unlock(&mutex);
    for (int i = 0; i < 2; i++)
        require(pthread_mutex_lock(&mutex) == ENOTRECOVERABLE, "the lost mutex");
    BURN(0.05);
}

void locks() {
    std::mutex mutex;
    std::shared_mutex shared;
    mutex.lock();
    shared.lock();
    std::thread waiter([&] {
        mutex.lock();         // @mutex
        shared.lock_shared(); // @reader
    });
    usleep(400000);
    mutex.unlock();
    usleep(400000);
    shared.unlock();
    waiter.join();
}

void library_thread() {
    char byte;
    aiocb request{};
    request.aio_fildes = open("/dev/zero", O_RDONLY);
    request.aio_buf = &byte;
    request.aio_nbytes = 1;
    require(aio_read(&request) == 0, "aio_read");
    BURN(0.2); // @after_aio
    while (aio_error(&request) == EINPROGRESS) usleep(1000);
}

void forbid(unsigned number, unsigned flags) {
    sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                           BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
                           BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                           BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    sock_fprog filter{4, rules};
    require(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
                !syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter),
            "seccomp");
}

void mild_sandbox() {
    forbid(SYS_reboot, 0);
    BURN(0.2); // @sandboxed
}

void harsh_sandbox() {
    std::thread busy([] { BURN(0.1); });
    for (unsigned number : {SYS_timer_create, SYS_timer_delete, SYS_rt_sigreturn})
        forbid(number, SECCOMP_FILTER_FLAG_TSYNC);
    in_threads(2, 0.03, [](int) { free(fill(malloc(4 * MIB), 4 * MIB)); });
    busy.join();
    if (!fork()) execlp("echo", "echo", "done", nullptr);
    wait(nullptr);
    _exit(0);
}

void strict_sandbox() {
    require(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT), "prctl");
    for (volatile int turn = 0; turn < 50000000; turn++) {
    }
    syscall(SYS_exit, write(STDOUT_FILENO, "done\n", 5) != 5);
}

} // namespace

int main(int argc, char **argv) {
    const std::map<std::string, void (*)()> cases = {{"waits", waits},
                                                     {"long_read", long_read},
                                                     {"slow_fork", slow_fork},
                                                     {"loader", loader},
                                                     {"exceptions", exceptions},
                                                     {"signals", signals},
                                                     {"credentials", credentials},
                                                     {"small_signal_stack", small_signal_stack},
                                                     {"cancellation", cancellation},
                                                     {"small_thread_stack", small_thread_stack},
                                                     {"lost_mutex", lost_mutex},
                                                     {"locks", locks},
                                                     {"library_thread", library_thread},
                                                     {"mild_sandbox", mild_sandbox},
                                                     {"harsh_sandbox", harsh_sandbox},
                                                     {"strict_sandbox", strict_sandbox}};
    if (argc != 2) return 2;
    cases.find(argv[1])->second();
    puts("done");
}
