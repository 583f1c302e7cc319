"""A program that is already linked, under later builds of its shared library."""

from pathlib import Path

import numpy as np
import pytest
from libraries import PROGRAMS, build, flags, link, run

SHARED = ["-L.", "-lf", "-Wl,-rpath,$ORIGIN"]
SIDE = 64
MATRIX = f"tensor<{SIDE}x{SIDE}xf32>"

# Prints what each way of calling gives for a matrix of ones, and checks that none strays outside its block.
CALLS = r"""
    #include "check.h"
    #include "f.h"
    static struct { WOOTZ_ALIGNED char block[F_BLOCK_BYTES]; char fence[1 << 16]; } memory;
    static void report(int status, const void *y) {
      if (status) puts(f_message(status)); else printf("%.9g\n", ((const float *)y)[70]);
      for (size_t i = 0; i < sizeof memory.fence; i++) CHECK(memory.fence[i] == 0);
    }
    int main(void) {
      void *buffers[F_NUM_BUFFERS];
      const int laid = f_lay_out(memory.block, buffers);
      float *x = (float *)buffers[0], *y = (float *)buffers[1];
      for (int i = 0; i < F_ARG0_COUNT; i++) x[i] = 1;
      report(f(x, y, buffers[F_NUM_BUFFERS - 1]), y);
      y[70] = 0;
      const int status = f_run(buffers, NULL);
      CHECK((laid == WOOTZ_WRONG_LIBRARY) == (status == WOOTZ_WRONG_LIBRARY));
      report(status, y);
    #ifdef __cplusplus
      Net net;
      net.set_arg0_data(x);
      net.Run();
      report(net.status(), net.result0_data());
    #endif
      return 0;
    }"""


def network(layers, *options, message=None):
    """Builds a chain of products, whose constants and scratch grow with it. Gives one of its results."""
    rng, value, lines = np.random.default_rng(layers), np.ones((SIDE, SIDE), np.float32), []
    for layer in range(layers):
        weights = rng.random((SIDE, SIDE), np.float32) / 32
        value = value @ weights
        lines += [
            f'%w{layer} = stablehlo.constant dense<"0x{weights.tobytes().hex()}"> : {MATRIX}',
            f"%x{layer + 1} = stablehlo.dot_general %x{layer}, %w{layer}, contracting_dims = [1] x [0]"
            f" : ({MATRIX}, {MATRIX}) -> {MATRIX}",
        ]
    if message:
        lines += [
            "%no = stablehlo.constant dense<false> : tensor<i1>",
            f'stablehlo.custom_call @wootz.check(%no) {{mhlo.backend_config = {{message = "{message}"}}}}'
            " : (tensor<i1>) -> ()",
        ]
    body = "\n".join([*lines, f"return %x{layers} : {MATRIX}"])
    build(f'func.func @main(%x0: {MATRIX} loc("x")) -> {MATRIX} {{\n{body}\n}}', "--cpp-class=Net", *options)
    return value.flat[70]


def printed(*program):
    return run(*program).stdout.decode().splitlines()


@pytest.mark.parametrize("first", [0, 3])
def test_other_weights_constants_scratch_and_checks(first):
    network(first)
    program = link(CALLS, *SHARED, cxx=True)
    for layers in (0, 1, 4):
        expected = network(layers)
        assert list(map(float, printed(*program))) == pytest.approx([expected] * 3, rel=1e-5)
    network(1, message="a new check")
    assert [line.rpartition(": ")[2] for line in printed(*program)] == ["a new check"] * 3


@pytest.mark.parametrize(
    "target, system", [("aarch64", "aarch64-linux-gnu"), ("armv7", "arm-linux-gnueabihf")]
)
def test_more_scratch_on_arm(target, system):
    network(0, *flags(target))
    Path("main.c").write_text(CALLS)
    run(f"{system}-gcc", "-I.", f"-I{PROGRAMS}", "main.c", *SHARED)
    expected = network(3, *flags(target))
    lines = printed(f"qemu-{system.split('-')[0]}", "-L", f"/usr/{system}", "./a.out")
    assert list(map(float, lines)) == pytest.approx([expected] * 2, rel=1e-5)


@pytest.mark.parametrize(
    "signature",
    [
        '(%x: tensor<128x64xf32> loc("x")) -> tensor<128x64xf32>',
        '(%x: tensor<64x64xi32> loc("x")) -> tensor<64x64xi32>',
        f'(%x: {MATRIX} loc("another")) -> {MATRIX}',
        f'(%x: {MATRIX} loc("x"), %y: {MATRIX}) -> {MATRIX}',
    ],
)
def test_other_arguments_or_results_give_a_status(signature):
    network(1)
    program = link(CALLS, *SHARED, cxx=True)
    build(f"func.func @main{signature} {{ return %x : {signature.split('-> ')[1]} }}")
    assert (
        printed(*program) == ["the library has other arguments or results than the program was built for"] * 3
    )


def test_counters_are_filled_only_if_there_are_enough():
    network(2, "--profile")
    source = r"""
        #include "check.h"
        #include "f.h"
        static WOOTZ_ALIGNED char block[F_BLOCK_BYTES];
        static wootz_counter counters[F_NUM_COUNTERS + 1];
        int main(void) {
          void *buffers[F_NUM_BUFFERS];
          wootz_run_options options = {.counters = counters};
          CHECK(f_lay_out(block, buffers) == 0 && f_run(buffers, &options) == 0);
          CHECK(counters[F_NUM_COUNTERS].calls == 0);
          printf("%d ", (int)counters[0].calls);
          for (int i = 0; i < F_NUM_COUNTERS; i++) CHECK(!counters[i].calls || *f_library()->kernels[i]);
          puts(*f_library()->kernels[F_NUM_COUNTERS - 1] ? "named" : "spare");
        }"""
    program = link(source, *SHARED)
    for layers, expected in [(2, "1 named"), (1, "1 spare"), (5, "0 named")]:
        network(layers, "--profile")
        assert printed(*program) == [expected]


def test_a_signature_keeps_the_hash_that_linked_programs_hold():
    build("""func.func @main(%x: tensor<2x3xf32> {tf.aliasing_output = 0 : i32} loc("x")) -> tensor<2x3xf32> {
      return %x : tensor<2x3xf32>
    }""")
    assert "signature == 0x2804117bc5121974u" in Path("f.h").read_text()
