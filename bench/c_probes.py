"""Compiles the C programs in probes/ against the build that is being measured."""

import subprocess
from pathlib import Path

from settings import BENCH, Settings

from tools import PEAKLINE_PROGRAM

BUILD = Path(PEAKLINE_PROGRAM).resolve().parents[1]
LIBRARY = [f"-I{BENCH.parent}/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lpeakline"]
CORE = [f"-I{BENCH.parent}/src", "-D_GNU_SOURCE", f"{BUILD}/libpeakline-core.a"]
CORE += ["-lzstd", "-lxxhash", "-lutf8proc", "-lm"]
WITH_PACKAGE = ["env", f"PYTHONPATH={BUILD}/python"]


def compile_probe(name: str, flags: list[str], settings: Settings) -> Path:
    program, source = settings.scratch / name, BENCH / f"probes/{name}.c"
    subprocess.run(["cc", "-O2", "-pthread", "-o", program, source, *flags], check=True)
    return program
