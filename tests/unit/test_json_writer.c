#include "base/json_writer.h"
#include "unit.h"

static void expect_written(const char *text, const char *written) {
    PRINTED(out);
    pl_json_string(&(struct pl_json){.out = out.stream}, NULL, text);
    assert_string_equal(printed_text(&out), written);
}

TEST(strings_are_escaped) {
    expect_written("", "\"\"");
    expect_written("a\"b\\c", "\"a\\\"b\\\\c\"");
    expect_written("\n\x1b\x7f\xc2\x9b", "\"\\u000a\\u001b\\u007f\\u009b\"");
}

TEST(strings_are_always_valid_utf8) {
    expect_written("\u00e9\U0001f600", "\"\u00e9\U0001f600\"");
    expect_written("caf\xe9", "\"caf\ufffd\"");
    expect_written("\xe6\"", "\"\ufffd\\\"\""); // The broken character must not swallow the quote.
}

TEST(commas_survive_empty_and_omitted_values) {
    PRINTED(out);
    struct pl_json json = {.out = out.stream};
    pl_json_object(&json, NULL);
    pl_json_known_count(&json, "omitted", 0);
    pl_json_array(&json, "empty");
    pl_json_end_array(&json);
    pl_json_array(&json, "values");
    pl_json_count(&json, NULL, 0);
    pl_json_count(&json, NULL, UINT64_MAX);
    pl_json_bool(&json, NULL, true);
    pl_json_seconds(&json, NULL, 1500000000);
    pl_json_end_array(&json);
    pl_json_known_string(&json, "omitted", "");
    pl_json_end_object(&json);
    assert_string_equal(printed_text(&out),
                        "{\n \"empty\":[],\n \"values\":[0,18446744073709551615,true,1.500000]}\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(strings_are_escaped),
        cmocka_unit_test(strings_are_always_valid_utf8),
        cmocka_unit_test(commas_survive_empty_and_omitted_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
