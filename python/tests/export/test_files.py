"""What `wootz build` writes, and when it writes nothing."""

import os
import subprocess
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from libraries import COMMAND, LONG, STRICT, build, flags, link, plain_call, refusal, run

NEGATE = """func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  %y = stablehlo.negate %x : tensor<3xf32>
  return %y : tensor<3xf32>
}"""


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def mlir_string(text):
    return '"' + "".join(f"\\{byte:02X}" for byte in text.encode()) + '"'


def test_names_become_distinct_identifiers_and_stay_text():
    names = ["x", "X", "x", "x_data", "data", "size", "class", "a/b:0", "a.b.0", "0", "naïve", "日本", "unix"]
    names += ['"); system("rm"); /*', "*/\n#error injected\n", "??/", "back\\", "%s\r\t"]
    parameters = ", ".join(f"%p{i}: tensor<2xi32> loc({mlir_string(name)})" for i, name in enumerate(names))
    message = '*/"\n#error injected ??/'
    build(
        f"""func.func @main({parameters}, %ok: tensor<i1>) -> (tensor<2xi32> {{jax.result_info = "size"}}) {{
          stablehlo.custom_call @wootz.check(%ok)
              {{mhlo.backend_config = {{message = {mlir_string(message)}}}}} : (tensor<i1>) -> ()
          return %p4 : tensor<2xi32>
        }}""",
        "--cpp-class=f::Model",
    )
    assert Path("f.h").read_text().isascii()
    source = r"""
        #include "check.h"
        #include "f.h"
        int main() {
          f::Model model;
          const int32_t *named[] = {model.arg_x_data(), model.arg_X_data(), model.arg_x_2_data(),
              model.arg_x_data_2_data(), &model.arg_data(size_t(0)), model.arg_size_data(),
              model.arg_class_data(), model.arg_a_b_0_data(), model.arg_a_b_0_2_data(),
              model.arg_0_data(), model.arg_na_ve_data()};
          for (int i = 0; i < 11; i++) CHECK(named[i] == model.args()[i]);
          for (int i = 0; i < model.num_args() - 1; i++) printf("%s|", model.GetArgName(i));
          CHECK(!model.Run() && model.status() == WOOTZ_FIRST_CHECK);
          printf("%s", model.error_msg().c_str());
        }"""
    printed = run(*link(source, "-trigraphs", "libf.a", cxx=True)).stdout.decode()
    assert printed == "|".join([*names, f"f.mlir:2:11: {message}"])


def test_a_header_with_every_type_is_strictly_valid():
    types = "i1 i4 i8 i16 i32 i64 ui2 ui8 ui16 ui32 ui64 f8E4M3FN bf16 f16 f32 f64 complex<f32> complex<f64>"
    parameters = ", ".join(f"%p{i}: tensor<2x1x{name}>" for i, name in enumerate(types.split()))
    build(f"func.func @main({parameters}) {{ return }}", "--cpp-class=a::b::C")
    Path("use.c").write_text('#define WOOTZ_PTHREADS\n#include "f.h"\n#include "f.h"\n')
    fussy = [*STRICT, "-pedantic", "-Wshadow", "-Wconversion", "-Wundef", "-fsyntax-only", "use.c"]
    for compiler, standard in [("gcc", "c99"), ("gcc", "gnu2x"), ("g++", "c++11"), ("g++", "c++20")]:
        run(compiler, f"-std={standard}", *fussy)


@pytest.mark.parametrize("libraries", [["libf.a", "libg.a"], ["-L.", "-lf", "-lg", "-Wl,-rpath,$ORIGIN"]])
def test_two_libraries_link_into_one_program(libraries):
    build(NEGATE)
    build(NEGATE.replace("negate", "sqrt"), name="g")
    source = """
        #include "f.h"
        #include "g.h"
        static WOOTZ_ALIGNED float x[3] = {1, 4, 9}, y[3], z[3], scratch[F_SCRATCH_BYTES + G_SCRATCH_BYTES];
        int main(void) { return g(x, y, scratch) || f(y, z, scratch) || z[2] != -3; }"""
    run(*link(source, "-Wl,--fatal-warnings", *libraries))


def test_a_library_links_with_no_c_library_and_has_one_word_of_state():
    build(NEGATE)
    run("gcc", "-nostdlib", "-static", "-Wl,--fatal-warnings,-e,f,-u,f", "libf.a", "-o", "alone")
    _, data, zeros = run("size", "libf.a").stdout.splitlines()[1].split()[:3]
    assert (data, zeros) == (b"0", b"4")
    assert run("nm", "--dynamic", "--format=just-symbols", "libf.so").stdout.split() == [
        b"f",
        b"f_run",
        b"f_wootz_call",
        b"f_wootz_facts",
    ]
    dynamic = run("readelf", "--dynamic", "libf.so").stdout
    assert b"NEEDED" not in dynamic and b"TEXTREL" not in dynamic


@pytest.mark.parametrize("target", ["x86-64-v3", "aarch64"])
def test_output_is_the_same_from_any_folder_on_any_number_of_cores(target):
    def network(x):
        for size in (48, 64, 80, 96):
            x = jnp.sort(jax.nn.softmax(jnp.tanh(x @ np.random.default_rng(size).random((x.shape[1], size)))))
        return x

    text = jax.jit(network).lower(np.zeros((40, 32), np.float32)).as_text()
    build(text, "--profile", "--out=first", *flags(target))
    Path("elsewhere").mkdir()
    Path("elsewhere/f.mlir").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    time.sleep(1)
    one_core = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]
    model = Path("elsewhere/f.mlir").resolve()
    run(*one_core, COMMAND, "build", model, "--name=f", "--profile", "--out=second/deeper", *flags(target))
    assert contents("first").keys() == {"f.h", "libf.a", "libf.so", "fConfig.cmake", "f.pc"}
    assert contents("first") == contents("second/deeper")


def test_a_failed_build_keeps_the_earlier_one():
    build(NEGATE, "--out=out")
    earlier, changed = contents("out"), NEGATE.replace("3x", "5x")
    build(NEGATE.replace("negate", "nonsense"), "--out=out", status=1)
    assert b"cannot link libf.so with false" in build(changed, "--out=out", "--linker=false", status=1).stderr
    assert contents("out") == earlier

    Path("out/libf.so").unlink()
    Path("out/libf.so").mkdir()
    assert b"cannot write out/libf.so" in build(changed, "--out=out", status=1).stderr
    Path("out/libf.so").rmdir()
    assert contents("out") == {name: earlier[name] for name in earlier.keys() - {"libf.so"}}


def test_without_a_linker_the_rest_is_written_and_no_outdated_library_stays():
    build(NEGATE, "--out=out")
    built = build(NEGATE, "--out=out", "--target=aarch64", env={"PATH": os.getcwd()})
    assert b"libf.so is not written, as there is no linker `aarch64-linux-gnu-gcc`" in built.stderr
    assert contents("out").keys() == {"f.h", "libf.a", "fConfig.cmake", "f.pc"}


@pytest.mark.parametrize(
    "option, cause",
    [
        ("--target=riscv64-linux-gnu", "the target `riscv64-linux-gnu` is not supported"),
        ("--cpu=pentium", "`pentium` is not a CPU of the target"),
        ("--cpp-class=a:b", '"a:b" cannot be the name of a class'),
        ("--feed-variables=w", "there is no variable `w` to feed: the model has none"),
        ("--freeze=absent.npz", "cannot read absent.npz"),
    ],
)
def test_a_wrong_option_is_refused(option, cause):
    assert cause in refusal(NEGATE, option)


def test_a_wrong_model_or_name_is_refused():
    assert "cannot read absent.mlir" in refusal(Path("absent.mlir"))
    assert "cannot be the name of a library" in refusal(NEGATE, name="my-model")
    assert "is a tensor<?xf32>, but a library needs every size" in refusal(NEGATE.replace("3x", "?x"))


def test_large_weights_are_frozen_in_linear_time():
    def seconds(megabytes):
        rng = np.random.default_rng(0)
        x, weights = rng.random(1024, np.float32), rng.random((4, 1024, megabytes * 64), np.float32)
        np.savez("weights.npz", **{f"arr_{i + 1}": w for i, w in enumerate(weights)})
        text = jax.jit(lambda x, *ws: sum(x @ w for w in ws)).lower(x, *weights).as_text()
        Path("f.mlir").write_text(text)
        process = subprocess.Popen([COMMAND, "build", "f.mlir", "--name=f", "--freeze=weights.npz"])
        _, process.returncode, usage = os.wait4(process.pid, 0)
        assert process.returncode == 0 and Path("libf.a").stat().st_size < 1.01 * weights.nbytes + 100_000
        expected = (x @ weights).sum(0)
        np.testing.assert_allclose(plain_call([x], [expected])[0], expected, rtol=1e-5)
        return usage.ru_utime

    small, large = (100, 400) if LONG else (16, 64)
    assert seconds(large) < 8 * seconds(small)
