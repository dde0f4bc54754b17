#include "base/text.h"
#include "unit.h"

static void expect_printed(const char *text, size_t most_columns, const char *shown,
                           size_t columns) {
    PRINTED(out);
    assert_int_equal(pl_text_print(out.stream, text, most_columns), columns);
    assert_string_equal(printed_text(&out), shown);
}

TEST(decoding_steps_over_whole_characters) {
    const char *text = "a\u00e9\u65e5\U0001f600";
    const int32_t expected[] = {'a', 0xe9, 0x65e5, 0x1f600, 0, 0};
    for (size_t i = 0; i < PL_COUNT(expected); i++)
        assert_int_equal(pl_text_next(&text), expected[i]);
}

TEST(each_invalid_byte_is_replaced) {
    expect_printed("a\xffz", PL_ANY_WIDTH, "a\ufffdz", 3);
    expect_printed("\xe6\x97", PL_ANY_WIDTH, "\ufffd\ufffd", 2);           // Cut short.
    expect_printed("\xc0\xaf", PL_ANY_WIDTH, "\ufffd\ufffd", 2);           // Overlong.
    expect_printed("\xed\xa0\x80", PL_ANY_WIDTH, "\ufffd\ufffd\ufffd", 3); // A surrogate.
}

TEST(control_characters_cannot_reach_the_terminal) {
    expect_printed("\x1b[2J\n\t", PL_ANY_WIDTH, "\u241b[2J\u240a ", 6);
    expect_printed("\x7f\xc2\x9b", PL_ANY_WIDTH, "\ufffd\ufffd", 2);
    expect_printed("\xe2\x80\xae\xe2\x80\xac", PL_ANY_WIDTH, "\ufffd\ufffd", 2); // Right-to-left.
}

TEST(text_is_cut_by_columns) {
    expect_printed("abcde", 5, "abcde", 5);
    expect_printed("abcdef", 5, "abcd\u2026", 5);
    expect_printed("\u65e5\u672c\u8a9e", 4, "\u65e5\u2026", 3); // Two columns each.
    assert_int_equal(pl_text_columns("e\u0301\u65e5"), 3);
}

TEST(a_suffix_may_be_longer_than_the_text) {
    assert_true(pl_text_ends("a.py", ".py"));
    assert_false(pl_text_ends("py", ".py"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decoding_steps_over_whole_characters),
        cmocka_unit_test(each_invalid_byte_is_replaced),
        cmocka_unit_test(control_characters_cannot_reach_the_terminal),
        cmocka_unit_test(text_is_cut_by_columns),
        cmocka_unit_test(a_suffix_may_be_longer_than_the_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
