"""CMake and pkg-config find a library, and CMake rebuilds it."""

import os
import shutil
from pathlib import Path

from libraries import COMMAND, ROOT, build, run

NEGATE = """
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %y = stablehlo.negate %x : tensor<f32>
  return %y : tensor<f32>
}"""
CALLER = """
#include "f.h"
static WOOTZ_ALIGNED char scratch[F_SCRATCH_BYTES];
int main(void) {
  float x = 2, y;
  return f(&x, &y, scratch) || y != -2;
}"""


def test_a_library_that_has_moved_is_found_by_cmake_and_pkg_config():
    build(NEGATE, "--out=first")
    folder = Path("first").rename("second").resolve()
    Path("main.c").write_text(CALLER)
    Path("CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.19)
        project(user C)
        find_package(f REQUIRED)
        foreach(kind static shared)
          add_executable(${kind} main.c)
          target_link_libraries(${kind} f::${kind})
        endforeach()""")
    run("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={folder}")
    run("cmake", "--build", "build")
    for kind in ["static", "shared"]:
        run(f"build/{kind}")
        assert (b"libf.so" in run("readelf", "--dynamic", f"build/{kind}").stdout) == (kind == "shared")

    found = {**os.environ, "PKG_CONFIG_PATH": str(folder), "LD_LIBRARY_PATH": str(folder)}
    run("sh", "-c", 'eval "cc main.c $(pkg-config --cflags --libs f)" && ./a.out', env=found)


def test_the_cmake_example_is_rebuilt_when_its_model_changes_and_only_then():
    for folder in ["cmake", "rust"]:
        shutil.copytree(
            ROOT / "examples/export" / folder, folder, ignore=shutil.ignore_patterns("target", "build")
        )
    run("cmake", "-S", "cmake", "-B", "build", f"-DWOOTZ_COMMAND={COMMAND}")
    assert b"Compiling ../rust/least_squares.mlir" in run("cmake", "--build", "build").stdout
    assert run("build/fit").stdout == b"thrown from 1.0 m at 12.0 m/s, under 9.8 m/s^2\n"
    assert b"Compiling" not in run("cmake", "--build", "build").stdout

    model = Path("rust/least_squares.mlir")
    model.write_text(
        model.read_text().replace("return %x", "%y = stablehlo.add %x, %x : tensor<3xf64> return %y")
    )
    run("cmake", "--build", "build")
    assert run("build/fit").stdout == b"thrown from 2.0 m at 24.0 m/s, under 19.6 m/s^2\n"


def test_cmake_builds_for_its_toolchains_target_with_the_options_that_it_is_given():
    Path("f.mlir").write_text(NEGATE.replace("f32", "?xf32").replace(">)", '> loc("x"))'))
    Path("Wootz.cmake").write_bytes(run(COMMAND, "cmake").stdout)
    Path("main.c").write_text(CALLER.replace("f(&x", "f(1, &x"))
    Path("CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.19)
        project(user C)
        include(Wootz.cmake)
        wootz_add_library(f MODEL f.mlir OPTIONS --shape x=N --bound N=4)
        add_executable(main main.c)
        target_link_libraries(main f)""")
    toolchain = ["SYSTEM_NAME=Linux", "SYSTEM_PROCESSOR=armv7l", "C_COMPILER=arm-linux-gnueabihf-gcc"]
    run("cmake", "-B", "build", f"-DWOOTZ_COMMAND={COMMAND}", *(f"-DCMAKE_{each}" for each in toolchain))
    run("cmake", "--build", "build")
    run("qemu-arm", "-L", "/usr/arm-linux-gnueabihf", "build/main")
