"""End-to-end tests inside a guest, for what differs from one kernel or processor to another.

Debian 12's kernel has no PAGEMAP_SCAN. Tests of how long things take are left out.
"""

import shlex

from guest import Guest
from harness import CHECKOUT, PEAKLINE

RESIDENT = """
    mappings unmapping_the_middle_leaves_both_ends
    mappings mapping_that_grows_and_moves
    mappings reserved_addresses_are_not_memory
    mappings mapped_file_is_beside_the_peak
    mappings pages_that_were_only_read_are_not_memory
    resident pages_copied_after_a_fork_are_charged_to_the_allocating_line
    resident shared_anonymous_mapping_counts_once
    resident pages_given_back_with_madvise
"""
AGENT = """
    native_stacks c_program
    native_stacks inlined_library_code_is_charged_to_the_users_line
    native_stacks time_in_a_leaf_function_keeps_its_callers
    loader blocks_from_before_the_agent_started
    loader glibc_allocator
    loader dlopen_searches_the_callers_runpath
    python_stacks large_blocks_and_small_objects
    python_stacks python_and_native_frames_interleave
    process_tree childs_allocation_lands_on_the_child
    process_tree exec_releases_what_the_process_held
    launching static_program_runs_and_is_explained
    sampling native_code_is_undisturbed[small_signal_stack]
    sampling native_code_is_undisturbed[credentials]
    sampling waits_last_their_full_time
    sampling every_exception_reaches_its_handler
    sampling sandbox_that_forbids_recording_ends_it[harsh_sandbox]
    time time_in_generated_code_goes_to_its_caller
    attach
"""


def node(file, name=None):
    return f"{CHECKOUT}/tests/e2e/test_{file}.py" + (f"::test_{name}" if name else "")


def assert_pass_in_guest(tests, tmp_path):
    nodes = [node(*line.split()) for line in tests.strip().splitlines()]
    command = ["env", f"PEAKLINE={PEAKLINE}", "PEAKLINE_SLOWDOWN=10", "python3", "-m", "pytest"]
    command += ["-v", "--tb=short", "-p", "no:cacheprovider", f"--basetemp={tmp_path}/work", *nodes]
    with Guest(tmp_path, memory_mib=6144) as guest:
        status, text = guest.run(shlex.join(command), timeout_s=3600)
    assert status == 0, text


def test_resident_bytes(tmp_path):
    assert_pass_in_guest(RESIDENT, tmp_path)


def test_agent(tmp_path):
    assert_pass_in_guest(AGENT, tmp_path)
