"""The kernel's own out-of-memory kills, in a guest. Its log says which processes it killed."""

import re
import shlex
import signal
from pathlib import Path

import pytest
from guest import Guest
from harness import MIB, Report, about, only, recorded, script, tag_of, tagged

LIMIT = 256 * MIB
OOM_KILLED = {"kind": "oom_killed", "signal": signal.SIGKILL}
SIGKILLED = {"kind": "signaled", "signal": signal.SIGKILL}

DEVOUR = """
        import os, signal, sys, time
        def devour():
            print(os.getpid(), flush=True)
            held = [b"x" * (32 << 20)]  # @hold
            while True:
                held.append(b"x" * (4 << 20))  # @devour
"""


class Machine:
    """A guest, and the cgroups of one test in it."""

    def __init__(self, guest, version, name):
        self.guest, self.version = guest, version
        self.top = f"/sys/fs/cgroup{'/memory' if version == 1 else ''}/{name}"
        guest.output(f"mkdir {self.top}; dmesg -c")

    def group(self, path, limit=None, has_controller=True):
        folder = f"{self.top}/{path}"
        commands = [f"mkdir {folder}"]
        if self.version == 2 and has_controller:
            commands += [f"echo +memory >{folder}/../cgroup.subtree_control"]
        if limit:
            name = {1: "memory.limit_in_bytes", 2: "memory.max"}[self.version]
            commands += [f"echo {limit} >{folder}/{name}"]
        self.guest.output("\n".join(commands))
        return folder

    def profile(self, folder, *command):
        """The report also has the launcher's `status`, the job's `words` and the `victims`."""
        words = shlex.join(map(str, recorded(*command)))
        status, errors = self.guest.run(f"echo 0 >{folder}/cgroup.procs; exec {words} >stdout")
        report = Report()
        report.status, report.errors = status, errors
        report.words = Path("stdout").read_text().split()
        kills = re.findall(r"Killed process (\d+) \((.*?)\)", self.guest.output("dmesg"))
        report.victims = {int(pid): name for pid, name in kills}
        return report


@pytest.fixture(scope="module", params=[1, 2], ids=["v1", "v2"])
def booted(request, tmp_path_factory):
    mounts = {
        1: "mount -t tmpfs none .; mkdir $PWD/memory; mount -t cgroup -o memory none $PWD/memory",
        2: "mount -t cgroup2 none .; echo +memory >$PWD/cgroup.subtree_control",
    }
    shared = tmp_path_factory.getbasetemp()
    with Guest(shared, memory_mib=768) as guest, pytest.MonkeyPatch.context() as patch:
        patch.chdir(shared)
        guest.output(f"cd /sys/fs/cgroup; {mounts[request.param]}")
        yield guest, request.param


@pytest.fixture
def machine(booted, tmp_path):
    return Machine(*booted, tmp_path.name)


only_v2 = pytest.mark.parametrize("booted", [2], ids=["v2"], indirect=True)


@pytest.fixture
def devour(build):
    return build(str(Path(__file__).parent / "programs/devour.c"), "devour")


def python(source):
    return "python3", script(DEVOUR + source)


def assert_devoured(report, limit=LIMIT, source="cgroup"):
    pid = int(report.words[0])
    assert list(report.victims) == [pid]
    assert (report.cpu["limit_bytes"], report.cpu["limit_source"]) == (limit, source)
    killed = [row for row in report["processes"] if row["outcome"] == OOM_KILLED]
    assert only(killed)["pid"] == pid
    largest = only(killed)["at_end"][0]
    assert tag_of(largest) == "devour"
    assert only(tagged(only(killed)["at_end"], "hold"))["resident_bytes"] == about(32, within=2)
    assert 0.85 * limit < report.peak <= limit
    finding = report["findings"][0]
    assert finding["title"] == f"Process {pid} ran out of memory"
    assert f"{Path(largest['file']).name}:{largest['line']}" in finding["evidence"]
    assert report.damage == []


def test_c_job(machine, devour):
    report = machine.profile(machine.group("job", LIMIT), devour)
    assert (report.status, report["outcome"]) == (128 + signal.SIGKILL, OOM_KILLED)
    assert_devoured(report)


def test_python_job(machine):
    report = machine.profile(machine.group("job", LIMIT), *python("        devour()"))
    assert (report.status, report["outcome"]) == (128 + signal.SIGKILL, OOM_KILLED)
    assert_devoured(report)


def test_one_block_that_is_larger_than_the_limit(machine):
    job = script('block = b"x" * (500 << 20)  # @block')
    report = machine.profile(machine.group("job", LIMIT), "python3", job)
    assert report["outcome"] == OOM_KILLED
    assert report.site("block")["bytes"] == about(500)
    assert 0.85 * LIMIT < report.resident("block") < LIMIT


def test_worker_whose_parent_lives(machine):
    job = python("""
        if not os.fork():
            devour()
        os.wait()
    """)
    report = machine.profile(machine.group("job", LIMIT), *job)
    assert (report.status, report["outcome"]) == (0, {"kind": "exited", "exit_code": 0})
    assert_devoured(report)


def test_worker_whose_parent_then_kills_the_others(machine):
    job = python("""
        def start(work):
            return os.fork() or work()
        workers = [start(signal.pause) for _ in range(3)]
        workers.append(start(devour))
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        signal.sigwait([signal.SIGCHLD])
        for pid in workers: os.kill(pid, signal.SIGKILL)
        for pid in workers: os.waitpid(pid, 0)
    """)
    report = machine.profile(machine.group("job", LIMIT), *job)
    assert_devoured(report)
    assert sum(row["outcome"] == SIGKILLED for row in report["processes"]) == 3
    assert [title for title in report.titles if "out of memory" in title] == report.titles[:1]


@pytest.mark.parametrize("has_controller", [True, False])
def test_limit_on_an_ancestor(machine, devour, has_controller):
    machine.group("slice", LIMIT)
    folder = machine.group("slice/job", has_controller=has_controller)
    assert_devoured(machine.profile(folder, devour))


@pytest.mark.parametrize("role", ["job", "worker"])
def test_process_that_moves_to_a_cgroup_of_its_own(machine, devour, role):
    """As under `systemd-run --scope` or `cgexec`."""
    scope = machine.group("scope", LIMIT)
    moving = f"echo 0 >{scope}/cgroup.procs; exec {devour}"
    commands = moving if role == "job" else f"({moving}); true"
    report = machine.profile(machine.group("shell"), "sh", "-c", commands)
    if role == "job":
        assert_devoured(report)
    assert report.process(only(report.victims))["outcome"] == OOM_KILLED


def test_machine_that_runs_out(machine, devour):
    ram_kib = int(machine.guest.output("grep MemTotal /proc/meminfo").split()[1])
    assert_devoured(machine.profile(machine.group("job"), devour), ram_kib << 10, "RAM")


@only_v2
def test_kill_of_the_whole_group(machine, devour):
    folder = machine.group("job", LIMIT)
    machine.guest.output(f"echo 1 >{folder}/memory.oom.group")
    report = machine.profile(folder, devour)
    assert "peakline-record" in report.victims.values()
    assert report["outcome"] == {"kind": "unknown"}
    assert report.titles[0] == f"Process {report.words[0]} was probably out of memory"
    assert tag_of(report.sites[0]) == "devour"


HOLDER = """
        block = b"x" * (226 << 20)  # @block
        print(os.getpid(), flush=True)
"""


def test_plain_sigkill_near_the_limit(machine):
    job = python(HOLDER + "        time.sleep(1); os.kill(os.getpid(), signal.SIGKILL)")
    report = machine.profile(machine.group("job", LIMIT), *job)
    assert (report.victims, report["outcome"]) == ({}, SIGKILLED)
    assert not [title for title in report.titles if "ran out of memory" in title]


@pytest.mark.parametrize("has_controller", [True, False])
def test_plain_sigkill_as_another_job_runs_out(machine, devour, has_controller):
    machine.group("slice", 2 * LIMIT)
    folder = machine.group("slice/job", has_controller=has_controller)
    neighbour = machine.group("neighbour", LIMIT // 4)
    machine.guest.output(f"""
        mkfifo /tmp/go$$ /tmp/done$$; echo $$ >name
        (read go </tmp/go$$; sh -c 'echo 0 >{neighbour}/cgroup.procs; exec {devour}' || true
         echo >/tmp/done$$) >/dev/null 2>&1 &
    """)
    commands = "echo >/tmp/go$(cat name); read done </tmp/done$(cat name); kill -9 $$"
    report = machine.profile(folder, "sh", "-c", commands)
    assert (list(report.victims.values()), report["outcome"]) == (["devour"], SIGKILLED)


def test_recorder_is_not_the_victim_among_many_small_workers(machine):
    job = python("""
        for _ in range(40):
            if not os.fork():
                block = b"x" * (8 << 20)  # @small
                signal.pause()
            time.sleep(0.1)
        time.sleep(1)
    """)
    folder = machine.group("job", LIMIT)
    report = machine.profile(folder, *job)
    machine.guest.run(f"kill -9 $(cat {folder}/cgroup.procs)")
    assert set(report.victims.values()) == {"python3"}
    assert tag_of(report.sites[0]) == "small"
    killed = {row["pid"] for row in report["processes"] if row["outcome"] == OOM_KILLED}
    assert killed == set(report.victims)


def test_tmpfs_file_that_fills_the_limit(machine):
    """No process is large, so the kernel could choose any."""
    job = python("""
        with open("/dev/shm/spool", "wb", 0) as spool:
            while True:
                spool.write(bytes(1 << 20))  # @spool
    """)
    report = machine.profile(machine.group("job", LIMIT), *job)
    machine.guest.output("rm /dev/shm/spool")
    assert (list(report.victims.values()), report["outcome"]) == (["python3"], OOM_KILLED)
    assert 0.85 * LIMIT < report.peak <= LIMIT
