"""Signals reach the job exactly once, and its death is passed on."""

import os
import resource
import signal

import pytest
from harness import (
    PYTHON,
    TIMEOUT_S,
    Process,
    Report,
    Terminal,
    await_report,
    eventually,
    profile,
    recorded,
    script,
    state,
)

# A standard signal that is sent twice can merge into one, so a real-time one is tried as well.
COUNTER = """
    import signal, sys
    number = int(sys.argv[1])
    signal.pthread_sigmask(signal.SIG_BLOCK, [number])
    print("ready", flush=True)
    signal.sigwait([number])
    count = 1
    while signal.sigtimedwait([number], 0.3):
        count += 1
    print(count)
"""


@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL", "SIGSEGV", "SIGINT", "SIGPIPE", "SIGRTMIN"])
def test_death_by_a_signal_is_passed_on(name):
    def prepare():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    number = getattr(signal, name)
    report = profile("sh", "-c", f"kill -{number:d} $$", status=-number, preexec_fn=prepare)
    assert report["outcome"] == {"kind": "signaled", "signal": number}


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["peakline", "group"])
@pytest.mark.parametrize("name", ["SIGTERM", "SIGUSR1", "SIGRTMIN"])
def test_signal_reaches_the_job_once(name, send):
    number = getattr(signal, name)
    with Process(recorded(PYTHON, script(COUNTER), int(number))) as process:
        assert process.read_line() == "ready"
        await_report(lambda report: report["processes"])
        send(process.pid, number)
        result = process.finish()
    assert (result.returncode, result.stdout) == (0, "1\n")


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["peakline", "group"])
def test_unhandled_sigterm_ends_the_job_and_keeps_the_capture(send):
    with Process(recorded("sh", "-c", "echo ready; read line")) as process:
        assert process.read_line() == "ready"
        await_report(lambda report: report["processes"])
        send(process.pid, signal.SIGTERM)
        assert process.wait(TIMEOUT_S) == -signal.SIGTERM
    report = Report()
    assert report["outcome"] == {"kind": "signaled", "signal": signal.SIGTERM}
    assert report.damage == []


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["peakline", "group"])
def test_signal_reaches_a_job_in_its_own_group_once(send):
    job = script("    import os; os.setpgid(0, 0)" + COUNTER)
    with Process(recorded(PYTHON, job, int(signal.SIGRTMIN))) as process:
        assert process.read_line() == "ready"
        await_report(lambda report: report["processes"])
        send(process.pid, signal.SIGRTMIN)
        result = process.finish()
    assert (result.returncode, result.stdout) == (0, "1\n")


def test_job_under_timeout_gets_its_input_and_one_ctrl_c():
    # timeout makes a process group. It also repeats a SIGINT to its child, bare or not.
    job = script("""
        import os, signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        print("hello", input("name? "))
        senders = [signal.sigwaitinfo([signal.SIGINT]).si_pid]
        while again := signal.sigtimedwait([signal.SIGINT], 0.3):
            senders.append(again.si_pid)
        print("senders:", [pid or "terminal" for pid in senders if pid != os.getppid()])
    """)
    with Terminal(*recorded("timeout", TIMEOUT_S, PYTHON, job)) as terminal:
        shown = terminal.answer_and_interrupt()
    assert shown == "name? Ada\nhello Ada\nsenders: ['terminal']\n"
    assert terminal.process.returncode == 0


def test_ctrl_z_stops_the_job_and_fg_continues_it():
    job = script("""
        import os
        print("pids", os.getpid(), os.getppid(), "ready")
        print("got", input())
        raise SystemExit(5)
    """)
    shell = 'set -m; "$@"; echo "stopped $?"; read line; fg >/dev/null; echo "ended $?"'
    with Terminal("bash", "-c", shell, "bash", *recorded(PYTHON, job)) as terminal:
        terminal.expect("ready")
        pids = [int(word) for word in terminal.shown.split()[1:3]]
        await_report(lambda report: report["processes"])
        terminal.type("\x1a")
        terminal.expect(f"stopped {128 + signal.SIGTSTP}")
        assert [state(pid) for pid in pids] == ["T", "T"]
        terminal.type("\n")
        eventually(lambda: state(pids[0]) != "T")
        terminal.type("more\n")
        assert terminal.finish().endswith("got more\nended 5\n")
    assert Report()["outcome"] == {"kind": "exited", "exit_code": 5}


def test_job_that_is_stopped_alone_can_be_continued_alone():
    with Process(recorded("sh", "-c", "echo $$; kill -STOP $$; echo continued")) as process:
        pid = int(process.read_line())
        eventually(lambda: state(pid) == "T")
        os.kill(pid, signal.SIGCONT)
        result = process.finish()
    assert (result.returncode, result.stdout) == (0, "continued\n")
