"""The JSON scanner against Python's json, at every buffer boundary and on each vector path."""

import json
import os
import platform
import random
import subprocess
from decimal import Decimal

import pytest
from harness import PROGRAMS, TIMEOUT_S

SOURCES = PROGRAMS.parents[2] / "src"
UNSUPPORTED = 77
IS_ARM = platform.machine() == "aarch64"
# Runs of backslashes and brackets inside strings are what a vector scanner gets wrong.
PIECES = [*'"\\/{}[],: \n\t\x01\x7fé€😀', "\\\\", '\\"', "a", "1,2", "x" * 29, "y" * 61]


def random_text(rng):
    return "".join(rng.choices(PIECES, k=rng.choice([0, 1, 3, 8])))


def random_value(rng, depth):
    scalars, containers = ["text", "number", "word"], ["list", "object"]
    match rng.choice((scalars if depth else []) + (containers if depth < 4 else [])):
        case "text":
            return random_text(rng)
        case "number":
            return rng.choice(
                [0, rng.randrange(-(10**18), 10**18), rng.random() * 10.0 ** rng.randrange(-30, 30)]
            )
        case "word":
            return rng.choice([None, True, False])
        case "list":
            return [random_value(rng, depth + 1) for _ in range(rng.randrange(5))]
        case _:
            return {random_text(rng): random_value(rng, depth + 1) for _ in range(rng.randrange(5))}


def random_document(rng):
    return json.dumps(
        random_value(rng, 0),
        ensure_ascii=rng.random() < 0.5,
        indent=rng.choice([None, None, 1, 4, "\t"]),
        separators=rng.choice([(",", ":"), (", ", ": "), (" ,\r\n", " : ")]),
    )


def with_skips(value, position=0):
    if position % 2:
        return None
    if isinstance(value, list):
        return [with_skips(item, i) for i, item in enumerate(value, 1)]
    if isinstance(value, dict):
        return {key: with_skips(item, i) for i, (key, item) in enumerate(value.items(), 1)}
    return value


def load(text):
    return json.loads(text, parse_float=Decimal)


def compile_echo(folder, compiler, *flags):
    base = [SOURCES / "base" / name for name in ["decimal.c", "memory.c", "stream.c"]]
    scanner = [path for path in SOURCES.glob("json/*.c") if path.name != "unescape.c"]
    program = folder / "json_echo"
    sources = [PROGRAMS / "json_echo.c", *base, *scanner]
    command = [compiler, "-O2", "-D_GNU_SOURCE", f"-I{SOURCES}", *sources, *flags, "-lm"]
    subprocess.run([*command, "-o", program], check=True, timeout=TIMEOUT_S)
    return program


@pytest.fixture(scope="module")
def native_echo(tmp_path_factory):
    sanitizers = ["-fsanitize=address,undefined"] if os.environ.get("PEAKLINE_SANITIZED") else []
    extras = [SOURCES / "json/unescape.c", SOURCES / "base/text.c", "-lutf8proc", *sanitizers]
    return compile_echo(tmp_path_factory.mktemp("native"), "cc", *extras)


def expect_agreement(command, vector, count):
    rng = random.Random(vector)
    documents = [text for _ in range(count) if len(text := random_document(rng)) < 1500]
    lines = "".join(text.replace("\n", "\f") + "\n" for text in documents)
    environment = os.environ | {"PEAKLINE_VECTOR": vector}
    result = subprocess.run(
        command,
        input=lines.encode(),
        capture_output=True,
        env=environment,
        timeout=TIMEOUT_S,
        check=False,
    )
    if result.returncode == UNSUPPORTED:
        pytest.skip(f"this processor has no {vector}")
    assert (result.returncode, result.stderr) == (0, b"")
    used, *echoes = result.stdout.decode().split("\n")[:-1]
    assert used == vector
    assert [load(text) for text in echoes[::2]] == [load(text) for text in documents]
    assert [load(text) for text in echoes[1::2]] == [with_skips(load(text)) for text in documents]


@pytest.mark.parametrize("vector", ["portable", *(["neon"] if IS_ARM else ["avx2", "avx512"])])
def test_scanner_agrees_with_python(native_echo, vector):
    expect_agreement([native_echo], vector, 250)


@pytest.mark.skipif(IS_ARM, reason="NEON is tested natively")
def test_neon_agrees_with_python_under_qemu(tmp_path):
    echo = compile_echo(tmp_path, "aarch64-linux-gnu-gcc", "-static", "-DRAW_STRINGS")
    expect_agreement(["qemu-aarch64", echo], "neon", 80)
