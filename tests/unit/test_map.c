#include "base/map.h"
#include "unit.h"

TEST(an_empty_map_has_nothing) {
    struct pl_map map = {0};
    assert_int_equal(pl_map_get(&map, 0), PL_ABSENT);
    assert_int_equal(pl_map_take(&map, 0), PL_ABSENT);
}

TEST(extreme_keys_and_indices_are_ordinary) {
    PL_AUTO_MAP struct pl_map map = {0};
    pl_map_put(&map, 0, 0);
    pl_map_put(&map, UINT64_MAX, PL_ABSENT - 1);
    assert_int_equal(pl_map_get(&map, 0), 0);
    assert_int_equal(pl_map_get(&map, UINT64_MAX), PL_ABSENT - 1);
}

TEST(a_copy_is_independent) {
    PL_AUTO_MAP struct pl_map map = {0};
    pl_map_put(&map, 7, 1);
    PL_AUTO_MAP struct pl_map copy = pl_map_copy(&map);
    pl_map_put(&map, 7, 2);
    assert_int_equal(pl_map_take(&copy, 7), 1);
    assert_int_equal(pl_map_get(&map, 7), 2);
}

static void compare_with_array(size_t keys, uint64_t seed) {
    PL_AUTO_MAP struct pl_map map = {0};
    PL_AUTO_FREE uint32_t *expected = pl_zalloc(keys, sizeof *expected);
    for (size_t i = 0; i < keys; i++) expected[i] = PL_ABSENT;
    uint64_t base = random_below(&seed, UINT32_MAX);
    size_t count = 0;
    for (uint32_t turn = 0; turn < 100 * keys; turn++) {
        size_t i = random_below(&seed, keys);
        count -= expected[i] != PL_ABSENT;
        if (random_below(&seed, 3)) {
            pl_map_put(&map, base + i * 4096, expected[i] = turn);
            count++;
        } else {
            assert_int_equal(pl_map_take(&map, base + i * 4096), expected[i]);
            expected[i] = PL_ABSENT;
        }
        assert_int_equal(map.count, count);
    }
    for (size_t i = 0; i < keys; i++)
        assert_int_equal(pl_map_get(&map, base + i * 4096), expected[i]);
}

// In small tables, runs often wrap around the end, which is where removal goes wrong.
TEST(small_maps_agree_with_an_array) {
    for (uint64_t seed = 0; seed < 200; seed++) compare_with_array(10, seed);
}

TEST(a_growing_map_agrees_with_an_array) { compare_with_array(3000, 1); }

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_map_has_nothing),
        cmocka_unit_test(extreme_keys_and_indices_are_ordinary),
        cmocka_unit_test(a_copy_is_independent),
        cmocka_unit_test(small_maps_agree_with_an_array),
        cmocka_unit_test(a_growing_map_agrees_with_an_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
