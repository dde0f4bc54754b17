"""C and C++ programs get source lines, with no frame pointers."""

from harness import MIB, about, holds, profile, tag_of, text_report


def test_c_program(build):
    report = profile(build("hold.c", "hold", "-fomit-frame-pointer"))
    site = report.site("hold")
    assert (site["function"], site["bytes"], site["resident_bytes"]) == (
        "main",
        64 * MIB,
        about(64),
    )
    assert site["source"].startswith("void *block = malloc(")


def test_inlined_library_code_is_charged_to_the_users_line(build):
    report = profile(build("vector.cpp", "vector"), until=holds("resize", 32))
    assert report.site("construct")["bytes"] == 48 * MIB
    site = report.site("resize")
    assert site["bytes"] == 32 * MIB
    assert site["function"].startswith("model::Table::grow")
    assert [tag_of(frame) for frame in site["stack"] if tag_of(frame)] == ["resize", "call"]


def test_program_without_debug_information_gives_function_names(build):
    profile(build("hold.c", "hold", "-g0"))
    assert "main (hold)" in text_report()


def test_stripped_system_program_is_not_charged_to_the_c_library():
    report = profile("dd", "if=/dev/zero", "of=/dev/null", "bs=64M", "count=1")
    assert report.sites[0]["module"].endswith(("/dd", "/coreutils"))


def test_stripped_program_gives_offsets(build):
    program = build("hold.c", "hold", "-s")
    site = profile(program).sites[0]
    assert (site["module"], site["bytes"]) == (program, 64 * MIB)
    assert site["offset"] > 0


def test_time_in_a_leaf_function_keeps_its_callers(build):
    rows = profile(build("leaf.c", "leaf"))["stacks"]
    stacks = [[tag_of(frame) for frame in row["stack"][:3]] for row in rows]
    assert next(stack for stack in stacks if stack[0] == "spin") == ["spin", "repeat", "main"]
