"""Compiles some of this project's C files with `make -j4`: three short processes for each."""

import subprocess
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2] / "src"

objects = [f"{path.stem}.o" for path in (SOURCE / "analyze").glob("*.c")]
settings = [f"VPATH={SOURCE / 'analyze'}", f"CFLAGS=-O2 -g -D_GNU_SOURCE -I{SOURCE}"]
with tempfile.TemporaryDirectory() as folder:
    subprocess.run(["make", "--silent", "-j4", "-C", folder, *settings, *objects], check=True)
