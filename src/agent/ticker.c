#include "agent/ticker.h"

#include <pthread.h>
#include <signal.h>
#include <sys/single_threaded.h>
#include <sys/utsname.h>

#include "agent/channel.h"
#include "agent/gpu.h"
#include "agent/kernel.h"
#include "agent/next.h"
#include "agent/stack.h"
#include "agent/thread.h"
#include "base/clock.h"

// glibc keeps this signal for setuid and its like. It lets no program block, await or handle it,
// its own handler ignores a timer's, and Go's runtime leaves it alone.
enum { SIGNAL = 33 };

// The calling thread's clocks that advance by whole ticks; glibc has no names for them.
enum { CLOCK_ALL_TICKS = -4, CLOCK_USER_TICKS = -3 };

// Under any tick, so that each one fires and the overruns count its length.
#define TIMER_UNIT_NS (100 * PL_US)
#define PERIOD_NS (8 * PL_MS)
#define LEAST_STACK_BYTES (4 * PL_KIB)
enum { FRAMES_PER_PERIOD = 400 };

struct kernel_action {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

static _Atomic bool running;
static void (*_Atomic library_handler)(int, siginfo_t *, void *);
static pthread_key_t exit_key;
// Threads that live for less than a tick are mostly never hit. The next that is stands for them.
static _Atomic int64_t ended_threads_ns;

// Each timer's number plus one. They belong to one process: a raw fork copies only the list.
static _Atomic int timers[1 << 14];
static _Atomic uint32_t used_slots, generation;
static int timers_pid;

static bool has_timer(const struct pl_ticker *ticker) {
    return ticker->state == PL_TICKER_RUNNING && ticker->generation == generation;
}

static void delete_timer(uint32_t slot) {
    int entry = atomic_exchange(&timers[slot], 0);
    if (entry && timers_pid == getpid()) syscall(SYS_timer_delete, entry - 1);
}

static bool arm(int timer, int64_t after_ns) {
    struct itimerspec times = {{0, TIMER_UNIT_NS}, {after_ns / PL_SECOND, after_ns % PL_SECOND}};
    return !syscall(SYS_timer_settime, timer, 0, &times, NULL);
}

// Returns false if there is none to be had.
static bool create_timer(struct pl_ticker *ticker) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = SIGNAL,
                             .sigev_value.sival_ptr = &pl_thread};
    event._sigev_un._tid = gettid();
    int timer;
    if (syscall(SYS_timer_create, CLOCK_ALL_TICKS, &event, &timer)) return false;
    for (ticker->slot = 0; ticker->slot < PL_COUNT(timers); ticker->slot++) {
        int none = 0;
        if (timers[ticker->slot] ||
            !atomic_compare_exchange_strong(&timers[ticker->slot], &none, timer + 1))
            continue;
        for (uint32_t used = used_slots;
             used <= ticker->slot &&
             !atomic_compare_exchange_weak(&used_slots, &used, ticker->slot + 1);) {
        }
        ticker->state = PL_TICKER_RUNNING;
        if (arm(timer, TIMER_UNIT_NS)) return true;
        pl_ticker_leave();
        return false;
    }
    syscall(SYS_timer_delete, timer);
    return false;
}

static void delete_all_timers(void) {
    generation++;
    for (uint32_t slot = 0; slot < used_slots; slot++) delete_timer(slot);
}

// The sample stands for the points of a fixed grid that the ticks have passed, so a long system
// call gets all of its own time and none of its neighbours'. The exact clock then corrects the sum.
static int64_t take_weight(struct pl_ticker *ticker) {
    ticker->until_sample_ns = ticker->period_ns - -ticker->until_sample_ns % ticker->period_ns;
    pl_thread.clocks = (struct pl_clocks){pl_now_ns(), pl_thread_cpu_ns()};
    int64_t weight_ns = pl_higher(pl_thread.clocks.cpu_ns + ticker->until_sample_ns -
                                      ticker->period_ns - ticker->reported_ns,
                                  0);
    ticker->reported_ns += weight_ns;
    if (!ticker->has_sampled) weight_ns += atomic_exchange(&ended_threads_ns, 0);
    ticker->has_sampled = true;
    return weight_ns;
}

static bool has_room(const ucontext_t *context) {
    uintptr_t depth = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)context->uc_stack.ss_sp;
    return depth >= context->uc_stack.ss_size || depth >= LEAST_STACK_BYTES;
}

static enum pl_time_kind classify(struct pl_ticker *ticker, const struct pl_interruption *found) {
    // A call of unknown kind may be setting up a Python frame, but not for two samples in a row.
    bool lasts = found->undecided_call && found->undecided_call == ticker->last_call;
    ticker->last_call = found->undecided_call;
    return found->is_native || lasts ? PL_TIME_NATIVE : PL_TIME_PYTHON;
}

// At a memory limit, a sample has to page its own code back in. If that takes until the next one is
// due, the thread never runs again, not even far enough to be killed. A few slow ones are
// only a cold start.
static void rest_if_slow(struct pl_ticker *ticker, struct pl_clocks start) {
    enum { REST_PER_COST = 16, MOST_SLOW_SAMPLES = 4 };
    int64_t cost_ns =
        pl_now_ns() - start.wall_ns < PERIOD_NS / 2 ? 0 : pl_thread_cpu_ns() - start.cpu_ns;
    if (cost_ns < PERIOD_NS / 2) ticker->slow_samples = 0;
    else if (ticker->slow_samples < MOST_SLOW_SAMPLES) ticker->slow_samples++;
    else arm(timers[ticker->slot] - 1, cost_ns * REST_PER_COST);
}

static PL_NOINLINE void sample(struct pl_ticker *ticker, bool in_kernel,
                               const ucontext_t *context) {
    int64_t weight_ns = take_weight(ticker);
    if (!weight_ns || !pl_channel_current()) return;
    struct pl_interruption found = {.is_native = true};
    if (has_room(context)) pl_stack_capture_interrupted(context, &found);
    enum pl_time_kind kind = classify(ticker, &found);
    PL_SEND(PL_RECORD_TIME, pl_time_record, .stack = found.stack, .leaf = found.leaf,
            .leaf_function = found.leaf_function, .kind = in_kernel ? PL_TIME_SYSTEM : kind,
            .cpu_ns = weight_ns);
    pl_gpu_note_turn(found.stack, weight_ns);
    ticker->period_ns = PERIOD_NS * (1 + found.depth / FRAMES_PER_PERIOD);
    rest_if_slow(ticker, pl_thread.clocks);
}

static void on_tick(struct pl_ticker *ticker, int64_t ticks_ns, const ucontext_t *context) {
    PL_VISIT(visit);

    int64_t user_ns = pl_clock_ns(CLOCK_USER_TICKS);
    bool in_kernel = (user_ns - ticker->user_ns) * 2 < ticks_ns;
    ticker->user_ns = user_ns;
    ticker->until_sample_ns = ticker->has_sampled ? ticker->until_sample_ns - ticks_ns : 0;
    if (ticker->until_sample_ns <= 0 && visit.entered) sample(ticker, in_kernel, context);
}

static void set_action(const struct kernel_action *action, struct kernel_action *old) {
    syscall(SYS_rt_sigaction, SIGNAL, action, old, sizeof action->mask);
}

static void on_signal(int number, siginfo_t *info, void *context) {
    if (info->si_code == SI_TIMER) {
        // A Go program without cgo replaces the thread pointer, and our state is then out of reach.
        if (info->si_value.sival_ptr == &pl_thread && has_timer(&pl_thread.ticker))
            on_tick(&pl_thread.ticker, ((int64_t)info->si_overrun + 1) * TIMER_UNIT_NS, context);
    } else if (library_handler) library_handler(number, info, context);
    else { // As fatal as it would have been.
        set_action(&(struct kernel_action){0}, NULL);
        syscall(SYS_tgkill, getpid(), gettid(), number);
    }
}

#ifdef __x86_64__
// Unwinders and debuggers know a signal's frame by exactly these instructions.
void pl_return_from_signal(void) __attribute__((visibility("hidden")));
__asm__(
    ".pushsection .text\n\tnop\npl_return_from_signal:\n\tmovq $15, %rax\n\tsyscall\n.popsection");
#define RESTORER                                                                                   \
    .flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART | 0x04000000, .restorer = pl_return_from_signal
#define FIRST_SAFE_LINUX 509
#else
#define RESTORER .flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART
#define FIRST_SAFE_LINUX 516
#endif

static void take_signal(void) {
    struct kernel_action old = {0};
    set_action(NULL, &old);
    if (old.handler == on_signal) return;
    if (old.flags & SA_SIGINFO && old.handler) library_handler = old.handler;
    set_action(&(struct kernel_action){on_signal, RESTORER, .mask = UINT64_MAX}, NULL);
}

void pl_ticker_keep_signal(void) {
    if (running && !library_handler && !__libc_single_threaded) take_signal();
}

bool pl_ticker_owns_signal(long number) { return running && (int)number == SIGNAL; }

void pl_ticker_join(bool is_new_thread) {
    struct pl_ticker *ticker = &pl_thread.ticker;
    pl_ticker_keep_signal();
    if (!running || ticker->state == PL_TICKER_BARRED || has_timer(ticker) ||
        !pl_channel_current() || timers_pid != getpid())
        return;
    *ticker =
        (struct pl_ticker){PL_TICKER_BARRED, .generation = generation, .period_ns = PERIOD_NS};
    pl_thread.clocks = (struct pl_clocks){pl_now_ns(), is_new_thread ? 0 : pl_thread_cpu_ns()};
    ticker->reported_ns = pl_thread.clocks.cpu_ns;
    ticker->user_ns = is_new_thread ? 0 : pl_clock_ns(CLOCK_USER_TICKS);
    if (create_timer(ticker)) pthread_setspecific(exit_key, ticker);
    else PL_SEND(PL_RECORD_NO_TIMER, pl_record, 0);
}

void pl_ticker_leave(void) {
    struct pl_ticker *ticker = &pl_thread.ticker;
    if (has_timer(ticker)) delete_timer(ticker->slot);
    ticker->state = PL_TICKER_BARRED;
}

static void on_thread_exit(void *own_ticker) {
    PL_VISIT(visit);
    const struct pl_ticker *ticker = own_ticker;
    bool was_running = has_timer(ticker);
    pl_ticker_leave();
    if (was_running) ended_threads_ns += pl_higher(pl_thread_cpu_ns() - ticker->reported_ns, 0);
    pl_wait_abandon();
}

static void after_fork_in_child(void) {
    PL_VISIT(visit);
    if (!running) return;
    ended_threads_ns = 0;
    delete_all_timers();
    timers_pid = getpid();
    pl_ticker_join(true);
}

// Older kernels raise the signal in the middle of a system call, which then fails or starts over.
static bool kernel_defers_signal(void) {
    struct utsname system;
    char *rest;
    if (uname(&system)) return false;
    long major = strtol(system.release, &rest, 10);
    return major * 100 + (*rest ? strtol(rest + 1, NULL, 10) : 0) >= FIRST_SAFE_LINUX;
}

void pl_ticker_start(void) {
    static bool is_set_up;
    if (!is_set_up && kernel_defers_signal())
        is_set_up = !pthread_key_create(&exit_key, on_thread_exit) &&
                    !pthread_atfork(NULL, NULL, after_fork_in_child);
    if (!is_set_up) {
        PL_SEND(PL_RECORD_NO_TIMER, pl_record, 0);
        return;
    }
    take_signal();
    timers_pid = getpid();
    running = true;
    pl_ticker_join(false);
}

void pl_ticker_stop(void) {
    running = false;
    delete_all_timers();
}
