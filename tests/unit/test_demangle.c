#include "symbols/demangle.h"
#include "unit.h"

static void expect_name(const char *linker_name, const char *expected) {
    PL_AUTO_FREE char *name = pl_demangle(linker_name);
    assert_string_equal(name, expected);
}

TEST(c_names_lose_only_their_suffixes) {
    expect_name("main", "main");
    expect_name("grow.part.0.cold", "grow");
    expect_name("memcpy@@GLIBC_2.14", "memcpy");
    expect_name("_Znot_mangled", "_Znot_mangled");
    expect_name("", "");
}

TEST(cpp_names_lose_parameters_and_template_arguments) {
    expect_name("_ZN3c109alloc_cpuEm", "c10::alloc_cpu");
    expect_name("_ZN3c109alloc_cpuEm.cold", "c10::alloc_cpu");
    expect_name("_ZNSt6vectorIiSaIiEE7reserveEm", "std::vector::reserve");
}

TEST(operators_keep_their_brackets) {
    expect_name("_Znwm", "operator new");
    expect_name("_ZN3BoxIiElsEi", "Box::operator<<");
    expect_name("_ZN3BoxIiEptEv", "Box::operator->");
    expect_name("_ZN3BoxIiEgeEi", "Box::operator>=");
}

TEST(a_name_that_only_ends_in_operator_is_not_one) {
    expect_name("_ZN15binary_operatorIiE5applyEv", "binary_operator::apply");
}

TEST(rust_names_lose_their_hash) {
    expect_name("_ZN5alloc7raw_vec11finish_grow17h0123456789abcdefE",
                "alloc::raw_vec::finish_grow");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(c_names_lose_only_their_suffixes),
        cmocka_unit_test(cpp_names_lose_parameters_and_template_arguments),
        cmocka_unit_test(operators_keep_their_brackets),
        cmocka_unit_test(a_name_that_only_ends_in_operator_is_not_one),
        cmocka_unit_test(rust_names_lose_their_hash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
