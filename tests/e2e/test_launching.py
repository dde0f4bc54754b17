"""The job behaves as it does without peakline."""

import ctypes
import os
import signal
from pathlib import Path

import pytest
from harness import (
    AGENT,
    CAPTURE,
    PEAKLINE,
    PYTHON,
    Report,
    Terminal,
    about,
    assert_same_as_bare,
    execute,
    holds,
    not_sanitized,
    only,
    peakline,
    profile,
    recorded,
    script,
    text_report,
)


@pytest.mark.parametrize(
    ("code", "status", "outcome"),
    [
        ("pass", 0, {"kind": "exited", "exit_code": 0}),
        ("import sys; sys.exit(7)", 7, {"kind": "exited", "exit_code": 7}),
        ("import sys; sys.exit(137)", 137, {"kind": "exited", "exit_code": 137}),
        ("raise ValueError", 1, {"kind": "exited", "exit_code": 1}),
        ("import os; os.abort()", -signal.SIGABRT, {"kind": "signaled", "signal": signal.SIGABRT}),
    ],
)
@pytest.mark.pitfall("a failed job's status")
def test_status_is_the_jobs(code, status, outcome):
    assert assert_same_as_bare(PYTHON, "-c", code).returncode == status
    assert Report()["outcome"] == outcome


@pytest.mark.pitfall("the job's own input")
def test_piped_script_reaches_the_job():
    code = "import os; print([os.isatty(fd) for fd in range(3)])"
    assert assert_same_as_bare(PYTHON, "-", text=code).stdout == "[False, False, False]\n"


@pytest.mark.pitfall("the job's own input")
def test_terminal_input_and_one_ctrl_c_reach_the_job():
    job = script("""
        import os, signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        print([os.isatty(fd) for fd in range(3)], os.tcgetpgrp(0) == os.getpgrp())
        print("hello", input("name? "))
        signal.sigwait([signal.SIGINT])
        print("again:", signal.sigtimedwait([signal.SIGINT], 0.3))
    """)
    for command in [PYTHON, job], recorded(PYTHON, job):
        with Terminal(*command) as terminal:
            shown = terminal.answer_and_interrupt()
        assert shown == "[True, True, True] True\nname? Ada\nhello Ada\nagain: None\n"
        assert terminal.process.returncode == 0


@pytest.mark.parametrize("form", ["file", "-m", "-c"])
@pytest.mark.pitfall("the real main module")
def test_script_is_the_real_main_module(form):
    job = script("""
        import pickle, sys
        class Point: pass
        print(sys.argv, sys.path, __name__, __spec__ and (__spec__.name, __spec__.origin))
        print(type(pickle.loads(pickle.dumps(Point()))))
    """)
    start = {"file": [job], "-m": ["-m", "job"], "-c": ["-c", Path(job).read_text()]}[form]
    result = assert_same_as_bare(PYTHON, *start, "", "two words", "--quiet", "-o", "--", "é")
    assert result.stdout.endswith("<class '__main__.Point'>\n")


def test_options_after_the_command_are_the_jobs():
    result = peakline("run", "-q", "echo", "-o", "x", "--help")
    assert (result.returncode, result.stdout) == (0, "-o x --help\n")


def test_environment_gains_only_the_agent():
    bare, under = (set(run("env", "-0").stdout.split("\0")) for run in (execute, profile))
    assert {entry.partition("=")[0] for entry in bare ^ under} == {"LD_PRELOAD", "PEAKLINE_SESSION"}


def test_emptied_environment_stays_empty():
    assert profile("env", "-i", "env").stdout == ""


@pytest.mark.parametrize("given", [[], ["A=1", "LD_PRELOAD=libm.so.6"]])
def test_emptied_environment_is_also_clean_where_go_reads_it(given):
    report = profile("env", "-i", *given, "cat", "/proc/self/environ")
    assert list(filter(None, report.stdout.split("\0"))) == given
    assert report.root["followed"]


def test_job_inherits_the_same_descriptors():
    with open("extra", "w") as extra:
        assert_same_as_bare("ls", "/proc/self/fd", pass_fds=[extra.fileno()])


def test_job_inherits_ignored_and_blocked_signals():
    def prepare():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        # Under make, glibc's own signal 33 is ignored. The timers take it, as a first thread would.
        rt_sigaction = {"x86_64": 13, "aarch64": 134}[os.uname().machine]
        default = ctypes.create_string_buffer(32)
        ctypes.CDLL(None).syscall(rt_sigaction, 33, default, None, ctypes.c_long(8))

    assert_same_as_bare("grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status", preexec_fn=prepare)


def test_closed_standard_descriptors_stay_closed():
    check = "test ! -e /proc/$$/fd/0 -a ! -e /proc/$$/fd/1 -a ! -e /proc/$$/fd/2"
    profile("sh", "-c", check, preexec_fn=lambda: os.closerange(0, 3))


@not_sanitized
@pytest.mark.pitfall("the user's preload")
def test_users_preload_is_kept(build):
    marker = build("marker.c", "libmarker.so")
    report = profile("printenv", "LD_PRELOAD", env={"LD_PRELOAD": marker})
    assert report.stdout.endswith(f"marker in printenv\n{AGENT}:{marker}\n")
    assert report.root["followed"]


@pytest.mark.pitfall("the user's preload")
def test_preload_set_inside_the_job_is_kept(build):
    marker = build("marker.c", "libmarker.so")
    report = profile("env", f"LD_PRELOAD={marker}", build("hold.c", "hold"))
    assert report.stdout == "marker in hold\nheld\n"
    assert report.allocated("hold") == about(64, within=0)


@not_sanitized
@pytest.mark.pitfall("the user's preload")
def test_nested_run_loads_the_agent_once():
    job = script("""
        block = b"x" * (40 << 20)  # @hold
        maps = [line.split() for line in open("/proc/self/maps")]
        print(sum("libpeakline-agent" in row[-1] and "x" in row[1] for row in maps))
    """)
    report = profile(PEAKLINE, "run", "-q", "-o", "inner.peak", "--", PYTHON, job)
    assert report.stdout == "1\n"
    assert Report(capture="inner.peak").site("hold")["bytes"] == about(40)


@pytest.mark.parametrize("role", ["command", "child"])
@pytest.mark.pitfall("a static program")
def test_static_program_runs_and_is_explained(build, role):
    program = build("hold.c", "hold", "-static")
    command = [program] if role == "command" else ["sh", "-c", f"{program}; true"]
    report = profile(*command, until=lambda report: report.peak == about(65, within=2))
    assert report.stdout == "held\n"
    process = only(process for process in report["processes"] if not process["followed"])
    assert "statically linked" in process["not_followed_because"]
    assert report.cpu["remainder"]["not_followed"] == about(64)
    assert f"no allocation data for process {process['pid']}" in text_report()


def test_slight_static_helper_is_listed_without_a_note(build):
    Path("helper.c").write_text("int main(void) { return 0; }\n")
    helper = build(str(Path("helper.c").resolve()), "helper", "-static")
    report = profile("sh", "-c", f"{helper}; true")
    assert only(process for process in report["processes"] if not process["followed"])
    assert "no allocation data" not in text_report()


@pytest.mark.pitfall("a container without ptrace")
def test_no_process_needs_to_read_another(build):
    job = script("""
        import time
        block = b"x" * (80 << 20)  # @hold
        until = time.thread_time() + 0.2
        while time.thread_time() < until: sum(range(10000))  # @burn
    """)
    # LeakSanitizer itself uses ptrace.
    command = build("confine.c", "confine"), *recorded(PYTHON, job)
    result = execute(*command, env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert (result.returncode, result.stderr) == (0, "")
    assert holds("hold", 80)(Report())
    assert Report().cpu_s("burn") == pytest.approx(0.2, abs=0.05)


@pytest.mark.parametrize(
    ("command", "status", "reason"),
    [
        ("no-such-command", 127, "command not found"),
        ("./missing", 127, "No such file or directory"),
        ("./orphan", 127, "its interpreter was not found"),
        ("./plain", 126, "Permission denied"),
        ("./folder", 126, "Is a directory"),
        ("./damaged", 126, "Exec format error"),
        ("damaged", 126, "Exec format error"),
    ],
)
def test_command_that_cannot_start(command, status, reason):
    Path(script("#!/no/such/interpreter\n", "orphan")).chmod(0o755)
    Path("plain").touch()
    Path("folder").mkdir()
    Path("damaged").write_bytes(Path("/bin/true").read_bytes()[:100])
    Path("damaged").chmod(0o755)
    result = execute(*recorded(command), env={"PATH": "/usr/bin:/bin:."})
    assert (result.returncode, result.stderr) == (status, f"peakline: {command}: {reason}\n")
    assert not Path(CAPTURE).exists()


def test_script_without_an_interpreter_line_runs_in_the_shell():
    Path(script('echo "$1"; exit 3\n\0payload', "bare")).chmod(0o755)
    assert profile("./bare", "hello", status=3).stdout == "hello\n"


def test_summary_goes_to_stderr():
    result = peakline("run", "--", PYTHON, script('print(len(b"x" * (50 << 20)))'))
    assert result.stdout == f"{50 << 20}\n"
    assert "job.py:1" in result.stderr
    assert result.stderr.endswith("More: peakline report job.peak\n")
