"""Builds libraries, and C and C++ programs that use them, in the current folder."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[3]
PROGRAMS = Path(__file__).with_name("programs")
COMMAND = os.environ.get("WOOTZ_COMMAND", ROOT / "target/debug/wootz")
LONG = os.environ.get("WOOTZ_LONG") == "1"
STRICT = ["-Wall", "-Wextra", "-Werror"]

TARGETS = {
    "x86-64": {"target": "x86_64-linux-gnu", "cpu": "baseline"},
    "x86-64-v3": {"target": "x86_64-linux-gnu"},
    "x86-64-v4": {"target": "x86_64-linux-gnu", "cpu": "x86-64-v4"},
    "native": {"cpu": "native"},
    "aarch64": {"target": "aarch64-linux-gnu"},
    "armv7": {"target": "armv7-linux-gnueabihf"},
}


def run(*command, status=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, timeout=600, **options)
    assert done.returncode == status, (done.stdout[-2000:] + done.stderr[-4000:]).decode(errors="replace")
    return done


def shared(path):
    path = ROOT.parent / "shared" / path
    if not path.exists():
        assert os.environ.get("WOOTZ_REQUIRE_SUITES") != "1", f"{path} is absent"
        pytest.skip(f"{path} is absent")
    return path


def flags(target):
    return [f"--{name}={value}" for name, value in TARGETS[target].items()]


def build(model, *options, name="f", status=0, **more):
    """`model` is a path, or StableHLO text."""
    if isinstance(model, str):
        Path(f"{name}.mlir").write_text(model)
        model = f"{name}.mlir"
    return run(COMMAND, "build", model, "--name", name, *options, status=status, **more)


def refusal(model, *options, **more):
    """The one error of a build that leaves nothing behind."""
    message = build(model, "--out", "refused", *options, status=1, **more).stderr.decode()
    assert message.startswith("error: ") and message.count("\n") == 1 and not Path("refused").exists()
    return message


def link(source, *arguments, target="native", cxx=False):
    """Compiles a path or a text, and gives the command that runs it."""
    if isinstance(source, str):
        path = Path("main.cc" if cxx else "main.c")
        path.write_text(source)
        source = path
    if target == "aarch64":
        compiler, emulator = ["aarch64-linux-gnu-gcc", "-static"], ["qemu-aarch64", "-cpu", "cortex-a53"]
    elif target == "armv7":
        compiler, emulator = ["arm-linux-gnueabihf-gcc"], ["qemu-arm", "-L", "/usr/arm-linux-gnueabihf"]
    else:
        compiler, emulator = ["g++" if source.suffix == ".cc" else "gcc"], []
    run(*compiler, *STRICT, "-I.", f"-I{PROGRAMS}", source, *arguments, "-o", "main")
    return [*emulator, "./main"]


def split(data, likes):
    """Arrays of the types and shapes of `likes`, which must take all of `data`."""
    arrays, offset = [], 0
    for like in map(np.asarray, likes):
        arrays.append(np.frombuffer(data, like.dtype, like.size, offset).reshape(like.shape))
        offset += like.nbytes
    assert offset == len(data)
    return arrays


def joined(arrays):
    return b"".join(np.asarray(array).tobytes() for array in arrays)


def plain_call(arguments, likes, target="native"):
    """The results of libf.a, which has as many as `likes` and of their types."""
    pointers = ",".join(f"buffers[{index}]" for index in range(len(arguments) + len(likes) + 1))
    program = link(PROGRAMS / "plain_call.c", f"-DPOINTERS={pointers}", "libf.a", target=target)
    return split(run(*program, input=joined(arguments)).stdout, likes)


def undefined(library):
    symbols = run("readelf", "--wide", "--symbols", library).stdout.decode()
    return {line.split()[7] for line in symbols.splitlines() if " UND " in line and len(line.split()) > 7}


def assert_near(results, expected, tolerance):
    """The measure of the benchmark suite."""
    for found, wanted in zip(results, map(np.asarray, expected), strict=True):
        if wanted.dtype.kind in "fc":
            np.testing.assert_allclose(found, wanted, tolerance, tolerance * np.abs(wanted).mean())
        else:
            np.testing.assert_array_equal(found, wanted)
