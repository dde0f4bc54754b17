// However a trace is cut into blocks and spread over threads, its report is the same.
#include "reported.h"
#include "unit.h"

// Some names and arguments look like the place between two events, where blocks are cut.
static char *make_trace(uint64_t *seed, size_t events) {
    static const char *const categories[] = {"cpu_op",          "kernel",          "cuda_runtime",
                                             "python_function", "user_annotation", "gpu_memcpy"};
    static const char *const names[] = {"aten::mm",   "ProfilerStep#3",           "ncclAllReduce",
                                        "a.py(3): f", "\\\"}, {\\\"ph\\\": \\\\", "caf\\u00e9"};
    static const char *const extras[] = {
        "1", "[{\"a\": 1}, {\"ph\": \"X\", \"ts\": 1, \"dur\": 9}, {\"name\": \"]\"}]", "1,024"};
    PRINTED(trace);
    fputs("{\"schemaVersion\": 1, \"traceEvents\": [", trace.stream);
    for (size_t i = 0; i < events; i++) {
        unsigned time = (unsigned)random_below(seed, 5000),
                 number = (unsigned)random_below(seed, 8);
        fputs(i ? (i % 3 ? ",\n  " : ",") : "", trace.stream);
        if (!random_below(seed, 4))
            fprintf(trace.stream,
                    "{\"ph\": \"i\", \"name\": \"[memory]\", \"pid\": 1, \"tid\": 1, \"ts\": %u, "
                    "\"args\": {\"Device Type\": 0, \"Addr\": %u, \"Bytes\": %d}}",
                    time, number, number % 3 ? 512 : -512);
        else
            fprintf(trace.stream,
                    "{\"ph\": \"X\", \"cat\": \"%s\", \"name\": \"%s\", \"pid\": 1, \"tid\": 1, "
                    "\"ts\": %u.250, \"dur\": %u, \"args\": {\"x\": %s, \"correlation\": %u}}",
                    categories[random_below(seed, PL_COUNT(categories))],
                    names[random_below(seed, PL_COUNT(names))], time, number * 70,
                    extras[random_below(seed, PL_COUNT(extras))], number);
    }
    fputs("], \"more\": [{\"a\": 1}, {\"ph\": \"X\"}], \"distributedInfo\": {\"rank\": 7}}",
          trace.stream);
    return pl_format("%s", printed_text(&trace));
}

static char *report_in_blocks(const char *trace, size_t length, size_t block_bytes,
                              size_t threads) {
    struct pl_read_options options = pl_read_options_usual();
    options.block_bytes = block_bytes;
    options.threads = threads;
    return reported(trace, length, options);
}

static void expect_same_in_blocks(const char *trace, size_t length, size_t block_bytes,
                                  size_t threads) {
    PL_AUTO_FREE char *whole = report_in_blocks(trace, length, length + 1, 1);
    PL_AUTO_FREE char *pieced = report_in_blocks(trace, length, block_bytes, threads);
    assert_string_equal(pieced, whole);
}

TEST(every_block_size_gives_one_report) {
    uint64_t seed = 1;
    PL_AUTO_FREE char *trace = make_trace(&seed, 24);
    PL_AUTO_FREE char *whole = report_in_blocks(trace, strlen(trace), PL_MIB, 1);
    assert_non_null(strstr(whole, "\"events\":24,"));
    assert_non_null(strstr(whole, "\"damage\":[]"));
    assert_non_null(strstr(whole, "\"rank\":7"));
    for (size_t block_bytes = 1; block_bytes < 700; block_bytes++)
        expect_same_in_blocks(trace, strlen(trace), block_bytes, 1 + block_bytes % 4);
}

TEST(so_does_a_damaged_trace) {
    static const char strays[] = "\"\\{}[],\n\x01\xff";
    uint64_t seed = 2;
    for (int round = 0; round < 1500; round++) {
        PL_AUTO_FREE char *trace = make_trace(&seed, 12);
        size_t length = strlen(trace);
        for (uint64_t count = random_below(&seed, 4); count--;)
            trace[random_below(&seed, length)] = strays[random_below(&seed, sizeof strays)];
        if (round % 3 == 0) length = 1 + random_below(&seed, length);
        expect_same_in_blocks(trace, length, 1 + random_below(&seed, 400), 1 + (size_t)round % 3);
    }
}

int main(void) {
    pl_vector_choose();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_block_size_gives_one_report),
        cmocka_unit_test(so_does_a_damaged_trace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
