#include "agent/environment.h"
#include "ring/session.h"
#include "unit.h"

#define AGENT "/lib/" PL_AGENT_NAME
#define SESSION PL_SESSION_VARIABLE "=1:2:3"

// The room is exactly what was asked for, so that AddressSanitizer sees any overrun.
static void expect_adapted(char *const *environment, const char *agent, const char *expected) {
    size_t room_bytes = pl_environment_room(environment, agent);
    assert_int_not_equal(room_bytes, 0);
    PL_AUTO_FREE void *room = pl_realloc(NULL, room_bytes);
    char **adapted = pl_environment_adapt(environment, agent, "1:2:3", room);
    PRINTED(out);
    for (char **entry = adapted; *entry; entry++) fprintf(out.stream, "%s;", *entry);
    assert_string_equal(printed_text(&out), expected);
    assert_int_equal(pl_environment_room(adapted, agent), 0);
}

TEST(a_name_must_match_whole) {
    char *environment[] = {"PATHS=a", "PATH", "PATH=b", NULL};
    assert_string_equal(pl_environment_get(environment, "PATH"), "b");
    assert_null(pl_environment_get(environment, "PAT"));
}

TEST(a_cleared_environment_gets_the_agent_back_in_hiding) {
    expect_adapted(NULL, AGENT, "LD_PRELOAD=" AGENT ";" SESSION ";" PL_HIDE_VARIABLE "=1;");
}

TEST(the_agent_moves_ahead_of_the_jobs_own_libraries) {
    expect_adapted((char *[]){"LD_PRELOAD=a.so:" AGENT, SESSION, NULL}, AGENT,
                   SESSION ";LD_PRELOAD=" AGENT ":a.so;");
}

TEST(a_program_that_cannot_take_the_agent_sees_no_trace_of_it) {
    expect_adapted((char *[]){"LD_PRELOAD=" AGENT, SESSION, "A=1", NULL}, NULL, "A=1;");
    expect_adapted((char *[]){"LD_PRELOAD=" AGENT ":a.so", SESSION, NULL}, NULL,
                   "LD_PRELOAD=a.so;");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_must_match_whole),
        cmocka_unit_test(a_cleared_environment_gets_the_agent_back_in_hiding),
        cmocka_unit_test(the_agent_moves_ahead_of_the_jobs_own_libraries),
        cmocka_unit_test(a_program_that_cannot_take_the_agent_sees_no_trace_of_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
