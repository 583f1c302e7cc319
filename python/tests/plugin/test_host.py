"""The plugin as a plain library, in a C++ host that is built against PJRT's own header."""

import importlib.util
import os
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
PLUGIN = os.environ.get("WOOTZ_PLUGIN", HERE.parents[2] / "target/debug/libwootz_plugin.so")

# The start of each line. 3 is INVALID_ARGUMENT, and 12 is UNIMPLEMENTED.
EXPECTED = """\
1 4 9 16 25 36
1 16 4 25 9 36
LoadedExecutable_Execute: 3: argument 0: the buffer has been deleted or donated
LoadedExecutable_Execute: 3: the program takes 1 arguments, but was given 0
LoadedExecutable_Execute: 3: argument 0: expected a tensor<2x3xf32>, found a tensor<3x2xf32>
Client_BufferFromHostBuffer: 3: the shape [-1] has a negative size
Buffer_ToHostBuffer: 3: the layout [1, 1] does not order the axes of a tensor<2x3xf32>
Buffer_ToHostBuffer: 3: a tensor<2x3xf32> does not fit in 23 bytes
Client_Compile: 3: <program>:1:17: expected
Client_Compile: 12: Wootz takes StableHLO, in the format `mlir`, not `hlo`
Client_Compile: 3: the program needs 4 devices, and the client has 1
Client_LookupDevice: 3: there is no device 1
Buffer_IsDeleted: 3: PJRT_Buffer_IsDeleted was given a null handle
Client_DmaMap: 12: Wootz does not implement PJRT_Client_DmaMap
""".splitlines()


def test_a_host_with_no_python_runs_text_and_gets_errors_for_its_mistakes(tmp_path):
    headers = Path(importlib.util.find_spec("tensorflow").origin).with_name("include")
    flags = ["-std=c++20", "-fpermissive", "-w", "-I", headers]
    subprocess.run(["c++", *flags, HERE / "host.cc", "-o", tmp_path / "host", "-ldl"], check=True)
    lines = subprocess.check_output([tmp_path / "host", PLUGIN], text=True).splitlines()
    assert [line[: len(start)] for line, start in zip(lines, EXPECTED, strict=True)] == EXPECTED
