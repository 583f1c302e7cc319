"""Wootz in processes that live long, fork, or are killed. Each test starts processes of its own."""

import os
import platform
import resource
import signal
import struct
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

LONG = os.environ.get("WOOTZ_LONG") == "1"

# Every element of the result is `size * number * x`, if all those of the input are `x`.
PROGRAM = """
ENTRY main {{
  x = f32[{size},{size}] parameter(0)
  number = f32[] constant({number})
  y = f32[{size},{size}] broadcast(number), dimensions={{}}
  ROOT z = f32[{size},{size}] dot(x, y), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
}}
"""

PRELUDE = f"""
import os, numpy as np, wootz

def load(size, number):
    with open(f"{{os.getpid()}}.hlo", "w") as file:
        file.write({PROGRAM!r}.format(size=size, number=number))
    return wootz.load(file.name)

def check(model, size, number, x=1):
    assert (model(np.full((size, size), x, np.float32))[0] == size * number * x).all()
"""


def run(script):
    """What the script prints. It must succeed."""
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    environment = os.environ | {"WOOTZ_THREADS": "4", "OPENBLAS_NUM_THREADS": "1"}
    process = subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=3000 if LONG else 200
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


def growth(step, count):
    """What a process gains over `count` runs of the statement `step`, after as many as it takes to settle."""
    script = f"""
        import ctypes
        class Heap(ctypes.Structure):
            _fields_ = [("counts", ctypes.c_size_t * 10)]
        mallinfo = ctypes.CDLL(None).mallinfo2
        mallinfo.restype = Heap

        def usage():
            counts = mallinfo().counts
            code = [line.split()[0].split("-") for line in open("/proc/self/maps") if " r-x" in line]
            return np.array([
                counts[4] + counts[7],
                int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGESIZE"),
                sum(int(end, 16) - int(start, 16) for start, end in code),
                len(os.listdir("/proc/self/fd")),
            ])

        model, x = load(20, 3), np.ones((20, 20), np.float32)
        for count in [{count} // 5, {count}]:
            before = usage()
            for number in range(count):
                {step}
        print(*(usage() - before))
    """
    gained = dict(zip(["heap", "resident", "code", "files"], map(int, run(script).split())))
    print(f"after {count} steps: {gained}")
    return gained


def test_compiling_and_dropping_takes_no_more_memory():
    cycles = 5000 if LONG else 200
    gained = growth("check(load(20, number), 20, number)", cycles)
    # The allocator's caches fill slowly, and each thread has its own.
    assert gained["heap"] < 128 << 10 and gained["resident"] < 8 << 20
    assert gained["code"] == gained["files"] == 0


def test_calls_take_no_more_memory():
    gained = growth("model(x)", 1_000_000 if LONG else 30_000)
    assert gained["heap"] < 64 << 10 and gained["resident"] < 1 << 20
    assert gained["code"] == gained["files"] == 0


COUNTER = """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_INT32 } } }
node { name: "count" op: "VarHandleOp" attr { key: "dtype" value { type: DT_INT32 } } }
node { name: "add" op: "AssignAddVariableOp" input: ["count", "x"]
       attr { key: "dtype" value { type: DT_INT32 } } }
node { name: "read" op: "ReadVariableOp" input: ["count", "^add"]
       attr { key: "dtype" value { type: DT_INT32 } } }
"""
COUNTER_CONFIG = """
feed { id { node_name: "x" } shape { dim { size: 200000 } } }
fetch { id { node_name: "read" } }
variable { node_name: "count" shape { dim { size: 200000 } } type: DT_INT32 }
"""


def test_eight_threads_share_executables_and_variables(tmp_path):
    (tmp_path / "counter.pbtxt").write_text(COUNTER)
    (tmp_path / "config.pbtxt").write_text(COUNTER_CONFIG)
    script = f"""
        from concurrent.futures import ThreadPoolExecutor
        product, counter = load(200, 2), wootz.load("counter.pbtxt", config="config.pbtxt")
        ones, rounds = np.ones(200000, np.int32), {5000 if LONG else 100}
        counter.variables[0] = 0 * ones

        def whole(counts):
            assert counts.min() == counts.max()
            return counts[0]

        def work(thread):
            seen = []
            for _ in range(rounds):
                check(product, 200, 2, x=thread)
                seen.append(whole(counter(ones)[0]))
                assert whole(counter.variables[0]) >= seen[-1]
            return seen

        with ThreadPoolExecutor(8) as pool:
            seen = np.concatenate(list(pool.map(work, range(8))))
        print(sorted(seen) == list(range(1, 8 * rounds + 1)), product.cache_statistics().misses)
    """
    assert run(script) == "True 1\n"


def test_a_child_of_fork_runs_and_compiles_on_threads_of_its_own():
    script = """
        import multiprocessing
        inherited = load(400, 2)
        check(inherited, 400, 2)

        def work(number):
            check(inherited, 400, 2, x=number)
            check(load(300, number), 300, number)
            return len(os.listdir("/proc/self/task"))

        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(min(pool.map_async(work, range(4)).get(150)))
        check(inherited, 400, 2, x=5)
    """
    assert int(run(script)) >= 4


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the filter has the system call numbers of x86-64")
def test_no_page_is_ever_writable_and_executable():
    script = """
        import ctypes, mmap, struct
        LOAD, AND, IF_EQUAL, RETURN = 0x20, 0x54, 0x15, 0x06
        MMAP, MPROTECT, BOTH = 9, 10, mmap.PROT_WRITE | mmap.PROT_EXEC
        # A seccomp filter, by which the system denies this process any such page.
        steps = [
            (LOAD, 0, 0, 0), (IF_EQUAL, 1, 0, MMAP), (IF_EQUAL, 0, 4, MPROTECT),
            (LOAD, 0, 0, 32), (AND, 0, 0, BOTH), (IF_EQUAL, 0, 1, BOTH),
            (RETURN, 0, 0, 0x0005_0001), (RETURN, 0, 0, 0x7FFF_0000),
        ]
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
        NO_NEW_PRIVILEGES, SECCOMP, FILTER = 38, 22, 2
        prctl = ctypes.CDLL(None).prctl
        prctl(NO_NEW_PRIVILEGES, *map(ctypes.c_long, [1, 0, 0, 0]))
        prctl(SECCOMP, FILTER, struct.pack("HP", len(steps), ctypes.addressof(code)))
        try:
            mmap.mmap(-1, 4096, prot=BOTH)
        except PermissionError:
            check(load(400, 2), 400, 2)
            print("ran")
    """
    if run(script) != "ran\n":
        pytest.skip("this system has no seccomp filters")


def start(number, **options):
    command = [os.environ["WOOTZ_COMMAND"], "run", f"{number}.hlo"]
    environment = os.environ | {"WOOTZ_CACHE": "shared cache"}
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True, **options)


def write_program(folder, number, length=2000):
    """The sum of a constant that is too large to be kept in the cache."""
    (folder / f"{number}.hlo").write_text(f"""
        sum {{ a = s32[] parameter(0)  b = s32[] parameter(1)  ROOT c = s32[] add(a, b) }}
        ENTRY main {{
          table = s32[{length}] constant({{{", ".join(map(str, range(number, number + length)))}}})
          hidden = s32[{length}] opt-barrier(table)
          zero = s32[] constant(0)
          ROOT total = s32[] reduce(hidden, zero), dimensions={{0}}, to_apply=sum
        }}
    """)


def assert_right(process, number, length=2000):
    output = process.communicate(timeout=200)[0]
    assert (process.returncode, int(output.split()[-1])) == (
        0,
        np.arange(number, number + length).astype(np.int32).sum(dtype=np.int32),
    )


def test_a_process_that_dies_within_a_write_to_the_cache_spoils_nothing(tmp_path):
    write_program(tmp_path, 1)
    cuts = [0, 1, 100, 400]
    for cut in cuts:

        def limit(cut=cut):
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (cut, cut))

        with start(1, preexec_fn=limit) as process:
            assert process.wait(200) == -signal.SIGXFSZ
    assert sorted(path.stat().st_size for path in (tmp_path / "shared cache").iterdir()) == cuts
    assert_right(start(1), 1)
    # This one can write nothing, and so lives only by finding the entry.
    assert_right(start(1, preexec_fn=limit), 1)


def test_the_cache_holds_no_table_of_the_users(tmp_path):
    write_program(tmp_path, 7)
    assert_right(start(7), 7)
    [entry] = (tmp_path / "shared cache").iterdir()
    assert struct.pack("4i", 7, 8, 9, 10) not in entry.read_bytes() and entry.stat().st_size < 4_000


def test_a_program_that_is_mostly_data_is_not_cached(tmp_path):
    write_program(tmp_path, 7, length=4_000_000)
    assert_right(start(7), 7, length=4_000_000)
    assert not list(tmp_path.glob("shared cache/*"))


def test_processes_share_a_cache_while_others_are_killed(tmp_path):
    programs = range(60 if LONG else 4)
    for number in programs:
        write_program(tmp_path, number)
    began = time.monotonic()
    assert_right(start(0), 0)
    lifetime = time.monotonic() - began

    def work(worker):
        for number in programs:
            with start(number) as victim:
                time.sleep(lifetime * ((worker + 4 * number) % 15 + 1) / 8)
                victim.kill()
            assert_right(start(number), number)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    entries = [path for path in (tmp_path / "shared cache").iterdir() if not path.name.startswith(".")]
    assert len(entries) == len(programs)
