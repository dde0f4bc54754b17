"""Runs programs/ordeal.c while programs/inject.c fails peakline's system calls, and judges it."""

import errno
import functools
import re
import subprocess
from pathlib import Path

from harness import CAPTURE, MIB, PEAKLINE, Report, execute, peakline, tagged

EVER = 1 << 30
HELD_MIB = {"root": 32, "forked": 16, "started": 16, "thread": 8, "shared": 8}
STATUS, OUTPUT = 7, "done\n"
SHELL_JOB = "sh", "-c", "echo done; exit 7"


@functools.cache
def call_numbers():
    """This machine's system calls by name."""
    command = ["cc", "-dM", "-E", "-include", "sys/syscall.h", "-xc", "/dev/null"]
    macros = dict(re.findall(r"#define (\w+) (\w+)\n", subprocess.check_output(command, text=True)))
    return {
        name.removeprefix("__NR_"): int(macros.get(value, value))
        for name, value in macros.items()
        if name.startswith("__NR_") and macros.get(value, value).isdigit()
    }


class Ordeal:
    def __init__(self, build):
        self.injector = build("inject.c", "inject")
        self.job = build("ordeal.c", "ordeal")

    def run(self, who, call, fault, first=1, last=EVER):
        """The result also has `calls`, which lists (who, number, whether it met the fault)."""
        Path(CAPTURE).unlink(missing_ok=True)
        number = call_numbers()[call] if call else -1
        injection = "calls", who, number, first, last, getattr(errno, fault, fault)
        result = execute(self.injector, *injection, PEAKLINE, "run", "-o", CAPTURE, self.job)
        lines = [line.split() for line in Path("calls").read_text().splitlines()]
        result.calls = [(party, int(number), met == "1") for party, number, met in lines]
        return result


def gaps_in(report):
    """What a report of the job lacks or has wrong."""
    codes = sorted(str(process["outcome"].get("exit_code")) for process in report["processes"])
    holds = {tag: abs(report.resident(tag) - mib * MIB) < 2 * MIB for tag, mib in HELD_MIB.items()}
    root = tagged(report.sites, "root")
    facts = holds | {
        "peak": abs(report.peak - sum(HELD_MIB.values()) * MIB) < 4 * MIB,
        "processes": codes == ["3", "3", "7"],
        "time": report.cpu_s("burn") > 0,
        "source": root and "malloc" in root[0].get("source", ""),
    }
    return [name for name, is_right in facts.items() if not is_right]


def assert_job_unharmed_and_gaps_told(result):
    """Returns all that was said of what is missing."""
    assert (result.returncode, result.stdout) == (STATUS, OUTPUT), result.stderr
    warnings = re.findall(r"(?m)^peakline: (.*)", result.stderr)
    if peakline("report", CAPTURE).returncode:
        assert warnings, "there is no capture, and no word of it"
        return "\n".join(warnings)
    report = Report()
    assert report.get("outcome", {}).get("exit_code", STATUS) == STATUS
    told = [*report["notices"], *(damage["what"] for damage in report.damage)]
    assert told or not gaps_in(report), f"no word in the report of {gaps_in(report)}"
    return "\n".join(told + warnings)
