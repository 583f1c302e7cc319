"""Libraries for other processors and systems, called through their headers and modules."""

import functools
import http.server
import json
import os
import re
import runpy
import shutil
import sys
import threading
from pathlib import Path

import jax
import keras
import numpy as np
import pytest
from libraries import (
    LONG,
    PROGRAMS,
    ROOT,
    STRICT,
    assert_near,
    build,
    joined,
    plain_call,
    refusal,
    run,
    split,
    undefined,
)

import wootz

EXAMPLES = ROOT / "examples/export"
SYSTEMS = ROOT / "tests/emulator/src/systems"
CORTEX_M4 = ["arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mfloat-abi=hard", "-Os", "-ffreestanding", "-nostdlib"]
BOARD = ["qemu-system-arm", "-M", "mps2-an386", "-display", "none", "-no-reboot"]
ARMV7, THUMB, WASM, WINDOWS = "armv7-linux-gnueabihf", "thumbv7em-none-eabihf", "wasm32", "x86_64-windows"
needs_wine = pytest.mark.skipif(not LONG, reason="it needs Wine, which only `make test-long` installs")
RUNNABLE = pytest.mark.parametrize("target", [ARMV7, THUMB, WASM, pytest.param(WINDOWS, marks=needs_wine)])

controller = runpy.run_path(str(EXAMPLES / "controller/export.py"))["controller"]
POLE = [np.float32([0.1, -0.2, 0.3, 0.05]), np.float32(0.7)]

NOISE = """
ENTRY main {
  low = f32[] constant(0)
  high = f32[] constant(1)
  ROOT draws = f32[4] rng(low, high), distribution=rng_uniform
}"""


def freestanding(arguments, results):
    """The compiler's arguments for a caller of the library `f`."""
    pointers = ",".join(f"buffers[{index}]" for index in range(len(arguments) + results + 1))
    given = ",".join(map(str, joined(arguments) + b"\0"))
    return [*STRICT, "-I.", f"-DPOINTERS={pointers}", f"-DARGUMENTS={given}", PROGRAMS / "freestanding.c"]


def on_windows(*sources, **imports):
    imports = {"kernel32": "ExitProcess GetStdHandle WriteFile", **imports}
    for library, names in imports.items():
        Path(f"{library}.def").write_text("\n".join([f"LIBRARY {library}.dll", "EXPORTS", *names.split()]))
        run("llvm-dlltool-22", "-m", "i386:x86-64", "-d", f"{library}.def", "-l", f"{library}.lib")
    clang = ["clang-22", "--target=x86_64-pc-windows-msvc", "-O2", "-ffreestanding", "-funwind-tables"]
    link = ["-nostdlib", "-fuse-ld=lld", "-Wl,/entry:start,/subsystem:console,/WX", "-o", "main.exe"]
    run(*clang, *link, "-I.", *sources, SYSTEMS / "windows.c", "f.lib", *(f"{name}.lib" for name in imports))
    return run("wine", "main.exe").stdout


def in_node(script):
    """What the script prints as JSON. It has the library `f`."""
    start = 'import assert from "node:assert/strict";\nimport { load, WootzError } from "./f.mjs";\n'
    Path("main.mjs").write_text(start + script)
    return json.loads(run("node", "main.mjs").stdout or "null")


def results_on(target, arguments, likes):
    if target == ARMV7:
        return plain_call(arguments, likes, "armv7")
    if target == WINDOWS:
        return split(on_windows(*freestanding(arguments, len(likes))), likes)
    if target == THUMB:
        memory = "-Wl,-e,start,-Ttext=0x21000000,--section-start=.vectors=0"
        run(*CORTEX_M4, memory, *freestanding(arguments, len(likes)), SYSTEMS / "bare.c", "libf.a", "-lgcc")
        return split(run(*BOARD, "-nodefaults", "-semihosting", "-kernel", "a.out").stdout, likes)
    given = json.dumps([array.ravel().tolist() for array in arguments])
    results = in_node(f"""
        const results = Object.values((await load()).run(...{given}));
        console.log(JSON.stringify(results.map((each) => each.length ? Array.from(each) : each)));""")
    return [np.reshape(found, np.shape(like)) for found, like in zip(results, likes, strict=True)]


@RUNNABLE
def test_the_controller_gives_the_force_that_jax_does(target):
    wootz.export(controller, *POLE, name="f", out=".", target=target)
    expected = [jax.jit(controller)(*POLE)["force"]]
    assert_near(results_on(target, POLE, expected), expected, 1e-4)


@functools.cache
def classifier():
    keras.utils.set_random_seed(0)
    layers = [
        keras.Input((12, 12, 3)),
        keras.layers.Conv2D(8, 3, activation="relu"),
        keras.layers.BatchNormalization(),
        keras.layers.MaxPooling2D(),
        keras.layers.DepthwiseConv2D(3, activation="swish"),
        keras.layers.Flatten(),
        keras.layers.Dense(64, activation="tanh"),
        keras.layers.Dense(5, activation="softmax"),
    ]
    return keras.Sequential(layers)


@RUNNABLE
def test_a_keras_model_gives_what_keras_does(target):
    image = np.random.default_rng(0).normal(size=(1, 12, 12, 3)).astype(np.float32)
    wootz.export(classifier(), image, name="f", out=".", target=target)
    expected = [classifier()(image).numpy()]
    assert_near(results_on(target, [image], expected), expected, 1e-5)
    if target == THUMB:
        flash, data, zeros = map(int, run("arm-none-eabi-size", "libf.a").stdout.splitlines()[1].split()[:3])
        assert flash > 4 * 72 * 64 and data + zeros == 0
        assert int(re.search(r"F_SCRATCH_BYTES (\d+)", Path("f.h").read_text())[1]) < 16 << 10


def test_a_processor_that_lacks_operations_imports_only_its_compilers_helpers():
    def awkward(x, n):
        y = jax.numpy.sqrt(x) * x + jax.numpy.floor(x) / jax.numpy.sin(x)
        return y.astype(np.float16), y.astype(np.int64) // n, n.astype(np.float32) % 3

    arguments = [np.linspace(0.5, 1e6, 7), np.arange(1, 8) << np.arange(7)]
    with jax.enable_x64():
        wootz.export(awkward, *arguments, name="f", out=".", target=THUMB)
        expected = jax.jit(awkward)(*(x * 1 for x in arguments))
    assert {"__aeabi_dmul", "__aeabi_ldivmod"} < undefined("libf.a")
    assert all(name.startswith("__aeabi_") for name in undefined("libf.a"))
    for found, wanted in zip(results_on(THUMB, arguments, expected), expected, strict=True):
        np.testing.assert_array_equal(found, wanted)


def test_the_firmware_example_balances_in_32_kb_of_flash_and_4_kb_of_ram():
    run(sys.executable, EXAMPLES / "controller/export.py", ".", THUMB)
    sources = [EXAMPLES / "firmware/main.c", "libcontroller.a", "-lgcc"]
    run(*CORTEX_M4, *STRICT, "-Wl,--fatal-warnings", "-T", EXAMPLES / "firmware/board.ld", "-I.", *sources)
    code, data, zeros = map(int, run("arm-none-eabi-size", "a.out").stdout.splitlines()[1].split()[:3])
    assert code + data < 32_000 and data + zeros < 4_000
    printed = run(*BOARD, "-serial", "file:serial", "-kernel", "a.out") and Path("serial").read_text()
    numbers = [abs(float(number)) for number in re.findall(r"-?\d\.\d+", printed)]
    assert len(numbers) == 22 and numbers[:2] == [0, 0.4] and max(numbers[-2:]) < 0.005


@pytest.mark.skipif(not LONG, reason="it starts Chromium, so only `make test-long` runs it")
def test_the_web_example_balances_in_a_browser():
    shutil.copy(EXAMPLES / "web/index.html", ".")
    wootz.export(controller, *POLE, name="controller", out="out", target=WASM)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        flags = "headless disable-gpu disable-quic no-first-run disable-sync disable-background-networking"
        flags += " disable-component-update user-data-dir=profile virtual-time-budget=20000 dump-dom"
        # Chromium does not start as root with its sandbox.
        flags += " no-sandbox" * (os.geteuid() == 0)
        page = run(
            "chromium", *(f"--{flag}" for flag in flags.split()), f"http://127.0.0.1:{server.server_port}"
        )
        server.shutdown()
    report = re.search(r"([\d.]+) s: position -?([\d.]+) m, angle -?([\d.]+) rad", page.stdout.decode())
    seconds, position, angle = map(float, report.groups())
    assert seconds > 10 and max(position, angle) < 0.005


@pytest.mark.parametrize(
    "target, triple",
    [
        ("aarch64-apple-darwin", "arm64-apple-macos11"),
        ("x86_64-apple-darwin", "x86_64-apple-macos11"),
        ("aarch64-apple-ios", "arm64-apple-ios14"),
        ("aarch64-apple-ios-sim", "arm64-apple-ios14-simulator"),
        ("aarch64-linux-android", "aarch64-linux-android24"),
        ("armv7-linux-androideabi", "armv7a-linux-androideabi24"),
        ("x86_64-linux-android", "x86_64-linux-android24"),
        (WINDOWS, "x86_64-pc-windows-msvc"),
        (WINDOWS, "x86_64-w64-mingw32"),
        (WASM, "wasm32"),
    ],
)
def test_a_caller_links_with_lld_and_nothing_else(target, triple):
    # The sort's tables make a frame of several pages.
    build(
        jax.jit(lambda x: jax.numpy.sort(x.T @ x, None)).lower(np.ones((2, 64), "f")).as_text(),
        "--target",
        target,
    )
    archive = "f.lib" if target == WINDOWS else "libf.a"
    Path("put.c").write_text("void put(const void *bytes, __SIZE_TYPE__ count) { (void)bytes, (void)count; }")
    kind = {
        "apple": ["-dynamiclib", "-mlinker-version=900", "-Wl,-fatal_warnings"],
        "android": ["-shared", "-fPIC", "-Wl,--no-undefined,--fatal-warnings,-z,text"],
        "msvc": ["-Wl,/entry:run_all,/subsystem:console,/WX"],
        "mingw": ["-Wl,-e,run_all"],
        "wasm": ["-Wl,-e,run_all,--fatal-warnings"],
    }
    flags = next(flags for name, flags in kind.items() if name in triple)
    clang = ["clang-22", f"--target={triple}", "-O1", "-ffreestanding", "-fno-stack-protector", "-nostdlib"]
    run(
        *clang,
        "-fuse-ld=lld",
        *flags,
        *freestanding([np.ones((2, 64), "f")], 1),
        "put.c",
        archive,
        "-o",
        "all.out",
    )

    code = run("llvm-objdump-22", "--disassemble", "--no-show-raw-insn", archive).stdout.decode()
    if target.startswith("aarch64"):
        assert re.search(r"\bx17\b", code) and not re.search(r"\b[xw]18\b", code)
    if target == WINDOWS:
        tables = run("llvm-readobj-22", "--unwind", archive).stdout.decode()
        assert re.search(r"call.*<wootz\.probe>", code) and "SAVE_XMM128" in tables


@needs_wine
def test_windows_walks_the_stack_through_a_library():
    build(
        """
        func.func @main(%x: tensor<f32>) -> tensor<f32> {
          %y = stablehlo.custom_call @look(%x) : (tensor<f32>) -> tensor<f32>
          return %y : tensor<f32>
        }""",
        f"--target={WINDOWS}",
    )
    Path("main.c").write_text("""
        #include "f.h"
        void put(const void *, size_t);
        unsigned short RtlCaptureStackBackTrace(unsigned long, unsigned long, void **, void *);
        static void *caller, *frames[32];
        void look(void *out, const void **in, wootz_call *call) {
          for (int i = RtlCaptureStackBackTrace(0, 32, frames, 0); i--;) {
            if (frames[i] == caller) put("found", 5);
          }
        }
        void run_all(void) {
          static WOOTZ_ALIGNED float x, y, scratch[F_SCRATCH_BYTES];
          caller = __builtin_return_address(0);
          put(f(&x, &y, scratch) ? "!" : ".", 1);
        }""")
    assert on_windows("main.c", ntdll="RtlCaptureStackBackTrace") == b"found."


@needs_wine
def test_windows_gives_a_library_its_seeds():
    build(NOISE, f"--target={WINDOWS}")
    draws = [on_windows(*freestanding([], 1), msvcrt="rand_s") for _ in range(2)]
    assert len(set(np.frombuffer(b"".join(draws), np.float32))) == 8


def test_where_there_is_no_system_the_user_gives_the_seeds():
    assert b"C functions of yours: wootz_random_bytes\n" in build(NOISE, f"--target={THUMB}").stdout
    assert [name for name in undefined("libf.a") if "aeabi" not in name] == ["wootz_random_bytes"]
    build(NOISE, f"--target={WASM}")
    script = (
        "const f = await load(); console.log(JSON.stringify([0, 1].flatMap(() => [...f.run().result0])));"
    )
    assert len({*in_node(script), *in_node(script)}) == 16


def test_a_program_that_outgrows_its_pointers_is_refused():
    program = "func.func @main(%x: T) -> T { %y = stablehlo.negate %x : T return %y : T }"
    program = program.replace("T", "tensor<300000000xf32>")
    for target in [ARMV7, THUMB, WASM]:
        assert re.search("take 2288 MiB, but .* under 2048 MiB", refusal(program, f"--target={target}"))
    build(program, "--target=aarch64-apple-darwin")


def test_a_static_target_takes_no_linker_and_warns_of_none():
    assert build(NOISE, f"--target={WINDOWS}").stderr == b""
    assert "x86-64-v3 Windows is static" in refusal(NOISE, f"--target={WINDOWS}", "--linker=cc")


def test_the_module_has_entries_sizes_and_variables():
    import tensorflow as tf

    total = tf.Variable([1.0, 2.0, 3.0], name="total")

    def add(x):
        tf.debugging.assert_non_negative(x, message="only gains count")
        total.assign_add(tf.reduce_sum(x, 0))
        return {"centred": x - tf.reduce_mean(x, 0), "rows": tf.shape(x, tf.int64)[0]}

    def then(flags):
        return {"picked": tf.where(flags, total, 0.0)}

    entries = {"add": (add, tf.TensorSpec([None, 3])), "then": (then, tf.TensorSpec([3], tf.bool))}
    wootz.export(entries, name="f", out=".", target=WASM, shapes={"x": "Nx3"}, bounds={"N": 40})
    in_node("""
        const [f, other] = [await load(), await load()];
        const floats = (...all) => Float32Array.from(all);
        assert.deepEqual(f.add(2, [1, 2, 3, 3, 6, 9]), { centred: floats(-1, -2, -3, 1, 2, 3), rows: 2n });
        assert.equal(f.add(37, Array(111).fill(1)).centred.length, 111);
        assert.deepEqual(f.then_2([true, false, 7]).picked, floats(42, 0, 52));
        assert.throws(() => f.add(1, [1, -1, 1]), WootzError);
        assert.throws(() => f.add(1, [1, -1, 1]), { status: 256, message: /gains/ });
        assert.deepEqual([f.variables.total, other.variables.total], [floats(42, 47, 52), floats(1, 2, 3)]);
        f.variables.total.fill(5);
        assert.deepEqual(f.then_2([1, 1, 0]).picked, floats(5, 5, 0));
        assert.throws(() => f.add(41, Array(123).fill(0)), /N must be a whole number from 0 to 40, not 41/);
        assert.throws(() => f.add(2, [1, 2, 3]), /x must have 6 numbers, not 3/);
        assert.throws(() => f.add([1, 2, 3]), /add takes 2 arguments, not 1/);""")
    declared = " ".join(re.sub(r"/\*.*?\*/", "", Path("f.d.mts").read_text()).split())
    assert (
        '"add"( size_N: number, arg_x: ArrayLike<number>, ): { "centred": Float32Array; "rows": bigint;'
        in declared
    )


def test_the_module_serves_custom_calls_and_refuses_another_library():
    program = """
        func.func @main(%x: tensor<3xi32>, %y: tensor<f64>) -> (tensor<3xi32>, tensor<complex<f32>>) {
          %z:2 = stablehlo.custom_call @mix(%x, %y)
              : (tensor<3xi32>, tensor<f64>) -> (tensor<3xi32>, tensor<complex<f32>>)
          %sum = stablehlo.add %z#0, %x : tensor<3xi32>
          return %sum, %z#1 : tensor<3xi32>, tensor<complex<f32>>
        }"""
    build(program, f"--target={WASM}")
    build(program.replace("3x", "4x"), f"--target={WASM}", "--out=other")
    in_node("""
        function mix([x, [y]], [scaled, number]) {
          if (y < 0) throw new Error("negative");
          scaled.set(x.map((each) => each * y));
          number.set([y, -y]);
        }
        const f = await load({ customCalls: { mix } });
        for (let turn = 0; turn < 1000; turn++) assert.throws(() => f.run([1, 2, 3], -1), /negative/);
        const expected = { result0: Int32Array.of(11, 22, 33), result1: Float32Array.of(10, -10) };
        assert.deepEqual(f.run([1, 2, 3], 10), expected);
        await assert.rejects(load(), /must have the function mix/);
        const source = new URL("other/f.wasm", import.meta.url);
        await assert.rejects(load({ source, customCalls: { mix } }), { status: 7 });""")
