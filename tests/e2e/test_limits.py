"""The limit in force, and the evidence for an out-of-memory kill. The cgroups are plain folders."""

import os
import resource
import signal
from pathlib import Path

import pytest
from harness import (
    GIB,
    MIB,
    PYTHON,
    Process,
    Report,
    about,
    await_report,
    children,
    holds,
    not_sanitized,
    only,
    peakline,
    profile,
    recorded,
    script,
    tag_of,
    text_report,
)

HOLDER = """
    import os, sys
    block = b"x" * (200 << 20)  # @hold
    print(os.getpid(), flush=True)
    sys.stdin.read()
"""


class Cgroup:
    def __init__(self, version):
        self.version = version
        self.folder = Path("cgroup/slice/job")
        self.folder.mkdir(parents=True)
        self.options = ["--cgroup", self.folder]
        self.set_limit(GIB)
        self.set_kills(3)  # Of earlier jobs.

    def set_limit(self, size, folder=None):
        name, unlimited = {
            1: ("memory.limit_in_bytes", 9223372036854771712),
            2: ("memory.max", "max"),
        }[self.version]
        ((folder or self.folder) / name).write_text(f"{size or unlimited}\n")

    def set_kills(self, count):
        name, text = {
            1: ("memory.oom_control", f"oom_kill_disable 0\nunder_oom 0\noom_kill {count}\n"),
            2: ("memory.events", f"low 0\nmax 9\noom 7\noom_kill {count}\noom_group_kill 0\n"),
        }[self.version]
        Path("next").write_text(text)
        Path("next").replace(self.folder / name)


@pytest.fixture(params=[1, 2], ids=["v1", "v2"])
def cgroup(request):
    return Cgroup(request.param)


def end_holder(cgroup, number, kills=3, source=HOLDER):
    with Process(recorded(PYTHON, script(source), options=cgroup.options)) as process:
        pid = int(process.read_line())
        await_report(holds("hold", 200))
        cgroup.set_kills(kills)
        os.kill(pid, number)
        return process.finish().returncode, pid, Report()


def limit_of(report):
    return report.cpu["limit_bytes"], report.cpu["limit_source"]


def test_cgroup_limit(cgroup):
    assert limit_of(profile("true", options=cgroup.options)) == (GIB, "cgroup")
    assert "of the 1.00 GiB limit (cgroup)" in text_report()


@pytest.mark.parametrize("own", [GIB, None])
def test_lower_limit_on_an_ancestor(cgroup, own):
    cgroup.set_limit(own)
    cgroup.set_limit(512 * MIB, Path("cgroup"))
    assert limit_of(profile("true", options=cgroup.options)) == (512 * MIB, "cgroup")


def test_ram_is_the_limit_without_another(cgroup):
    cgroup.set_limit(None)
    ram = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert limit_of(profile("true", options=cgroup.options)) == (ram, "RAM")


def test_kill_with_the_kernels_evidence(cgroup):
    status, pid, report = end_holder(cgroup, signal.SIGKILL, kills=4)
    assert status == -signal.SIGKILL
    assert report["outcome"] == {"kind": "oom_killed", "signal": signal.SIGKILL}
    finding = only(report["findings"])
    assert (finding["severity"], finding["title"]) == (
        "critical",
        f"Process {pid} ran out of memory",
    )
    assert "job.py:2" in finding["evidence"]


def test_killed_worker_of_a_job_that_succeeds(cgroup):
    source = """
        import os, signal
        if not os.fork():
            block = b"x" * (200 << 20)  # @hold
            print(os.getpid(), flush=True)
            signal.pause()
        os.wait()
    """
    status, pid, report = end_holder(cgroup, signal.SIGKILL, kills=4, source=source)
    assert (status, report["outcome"]["kind"]) == (0, "exited")
    assert report.process(pid)["outcome"]["kind"] == "oom_killed"
    assert report.titles == [f"Process {pid} ran out of memory"]


@pytest.mark.parametrize(("number", "kills"), [(signal.SIGKILL, 3), (signal.SIGTERM, 4)])
def test_other_deaths_are_not_blamed_on_memory(cgroup, number, kills):
    _, _, report = end_holder(cgroup, number, kills)
    assert report["outcome"] == {"kind": "signaled", "signal": number}
    assert report["findings"] == []


def test_kill_near_the_limit_without_evidence(cgroup):
    cgroup.set_limit(220 * MIB)
    _, pid, report = end_holder(cgroup, signal.SIGKILL)
    assert report["outcome"]["kind"] == "signaled"
    assert report.titles == [f"Process {pid} was probably out of memory"]


def test_capture_that_stops_near_the_limit(cgroup):
    cgroup.set_limit(220 * MIB)
    with Process(recorded(PYTHON, script(HOLDER), options=cgroup.options)) as process:
        pid = int(process.read_line())
        await_report(holds("hold", 200))
        os.kill(children(process.pid)["peakline-record"], signal.SIGKILL)
    report = Report()
    assert report["outcome"] == {"kind": "unknown"}
    assert report.titles == [f"Process {pid} was probably out of memory"]


def test_missing_cgroup_is_refused():
    result = peakline("run", "--cgroup", "missing", "true")
    assert (result.returncode, result.stderr) == (
        2,
        "peakline: missing: No such file or directory\n",
    )


def assert_refused_at_512_mib(report):
    assert limit_of(report) == (512 * MIB, "RLIMIT_AS")
    refusal = only(report["refused"])
    assert (tag_of(refusal), refusal["bytes"]) == ("refused", about(400))
    assert report.resident("hold") == about(200)


@not_sanitized
def test_inherited_address_space_limit():
    def prepare():
        resource.setrlimit(resource.RLIMIT_AS, (512 * MIB, 512 * MIB))

    job = script("""
        block = b"x" * (200 << 20)  # @hold
        more = b"x" * (400 << 20)  # @refused
    """)
    assert_refused_at_512_mib(profile(PYTHON, job, status=1, preexec_fn=prepare))


def test_address_space_limit_that_the_job_sets():
    job = script("""
        import resource
        block = b"x" * (200 << 20)  # @hold
        resource.setrlimit(resource.RLIMIT_AS, (512 << 20, 512 << 20))
        more = b"x" * (400 << 20)  # @refused
    """)
    assert_refused_at_512_mib(profile(PYTHON, job, status=1))


def test_childs_address_space_limit_is_not_the_jobs(cgroup):
    job = script("""
        import os, resource
        if not os.fork():
            resource.setrlimit(resource.RLIMIT_AS, (512 << 20, 512 << 20))
            more = b"x" * (600 << 20)  # @refused
        os.wait()
    """)
    report = profile(PYTHON, job, options=cgroup.options)
    assert limit_of(report) == (GIB, "cgroup")
    refusal = only(report["refused"])
    assert (tag_of(refusal), refusal["bytes"]) == ("refused", about(600))


def test_kill_goes_to_the_largest_of_those_that_died_together(cgroup):
    source = """
        import os, signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        if not (idle := os.fork()):
            signal.pause()
        if not os.fork():
            block = b"x" * (200 << 20)  # @hold
            print(os.getpid(), flush=True)
            signal.pause()
        signal.sigwait([signal.SIGCHLD])
        os.kill(idle, signal.SIGKILL)
        os.waitpid(idle, 0), os.wait()
    """
    cgroup.set_limit(220 * MIB)
    _, pid, report = end_holder(cgroup, signal.SIGKILL, kills=4, source=source)
    assert report.titles == [f"Process {pid} ran out of memory"]
    kinds = {row["pid"]: row["outcome"]["kind"] for row in report["processes"]}
    assert (kinds.pop(pid), sorted(kinds.values())) == ("oom_killed", ["exited", "signaled"])


def test_kill_is_counted_in_the_nearest_ancestor_with_the_controller(cgroup):
    (cgroup.folder / "leaf").mkdir()
    cgroup.options = ["--cgroup", cgroup.folder / "leaf"]
    assert end_holder(cgroup, signal.SIGKILL, kills=4)[2]["outcome"]["kind"] == "oom_killed"
