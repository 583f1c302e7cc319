"""A program within the limits runs, and one past a limit is refused with its name."""

import subprocess
import sys

import pytest
from runs import output, refusal

HUGE = 1 << 56


def module(body, computations=""):
    """The optimiser cannot see that `one` is 1."""
    return f"""
        sum {{ a = f32[] parameter(0)  b = f32[] parameter(1)  c = f32[] add(a, b) }}
        less {{ a = f32[] parameter(0)  b = f32[] parameter(1)  c = pred[] compare(a, b), direction=LT }}
        small {{ a = f32[] parameter(0)  b = f32[] constant(2)  c = pred[] compare(a, b), direction=LT }}
        f0 {{ a = f32[] parameter(0)  b = f32[] add(a, a) }}
        {computations}
        ENTRY main {{
          zero = f32[] constant(0)
          seen = f32[] constant(1)
          one = f32[] opt-barrier(seen)
          {body}
        }}
    """


def listed(items):
    return ",".join(map(str, items))


def ones(name, *dims):
    shape = f"f32[{listed(dims)}]"
    return f"{name}.0 = {shape} broadcast(one), dimensions={{}}\n{name} = {shape} opt-barrier({name}.0)\n"


def tower(height, body):
    """Functions `f1` to `fN` of `a`, in each of which `BELOW` names the one before."""
    levels = (
        f"f{n + 1} {{ a = f32[] parameter(0) {body} }}".replace("BELOW", f"f{n}") for n in range(height)
    )
    return "\n".join(levels)


def nested_loops(depth):
    return module(
        f"y = f32[] call(one), to_apply=f{depth}",
        tower(depth, "b = f32[] while(a), condition=small, body=BELOW"),
    )


def of_rank(rank):
    dims, axes = [2, *[1] * (rank - 3), 30, 20], range(rank)
    return module(f"""{ones("x", *dims)}
        t = f32[{listed(dims[::-1])}] transpose(x), dimensions={{{listed(axes[::-1])}}}
        y = f32[2] reduce(t, zero), dimensions={{{listed(axes[:-1])}}}, to_apply=sum""")


def test_the_deepest_and_the_highest_rank_run():
    assert output(nested_loops(1020)) == "arr_0: tensor<f32> = 2.0\n"
    assert output(of_rank(256)) == "arr_0: tensor<2xf32> =\n[600.0, 600.0]\n"


def test_the_deepest_program_compiles_on_a_thread_with_a_small_stack(tmp_path):
    (tmp_path / "deep.hlo").write_text(nested_loops(1020))
    script = """if True:
        import threading, wootz
        threading.stack_size(256 << 10)
        threading.Thread(target=lambda: print(wootz.load("deep.hlo")()[0])).start()
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True, timeout=200) == "2.0\n"


TWICE = "b = f32[] call(a), to_apply=BELOW  c = f32[] call(b), to_apply=BELOW"
SORTS = "".join(
    f"s{n} = f32[{HUGE}] sort({f's{n - 1}' if n else 'x'}), dimensions={{0}}, to_apply=less\n"
    for n in range(40)
)
SUMS = "".join(f"t{n} = f32[{HUGE}] add(s{39 - n}, {f't{n - 1}' if n else 'x'})\n" for n in range(40))
REFUSED = {
    "nesting": (nested_loops(5000), "nest more than 1024 deep"),
    "recursion": (
        module("y = f32[] call(one), to_apply=f1", tower(1, TWICE.replace("BELOW", "f1"))),
        "recursion",
    ),
    "rank": (of_rank(257), "a tensor has 257 axes, but the limit is 256"),
    "ops": (module("y = f32[] map(one), to_apply=f60", tower(60, TWICE)), "more than 2097152 ops"),
    "elements": (module(ones("x", 1 << 32, 1 << 32)), "more than 2^56 elements"),
    "size": (module(ones("x", 1 << 64)), "not an integer in the range"),
    "padding": (
        module(f"{ones('x', 5)} y = f32[5] pad(x, zero), padding=0_0_{1 << 62}"),
        "spans more than 2^56 elements",
    ),
    "padded window": (
        module(f"""{ones("x", 1, 1)} y = f32[2,2] reduce-window(x, zero), to_apply=sum,
                   window={{size={1 << 40}x{1 << 40} pad={1 << 40}_0x{1 << 40}_0}}"""),
        "more than 2^56 elements",
    ),
    "transform": (
        module(f"{ones('x', HUGE)} y = c64[{HUGE // 2 + 1}] fft(x), fft_type=RFFT, fft_length={{{HUGE}}}"),
        "the limit is 2^31",
    ),
    "many buffers": (module(ones("x", HUGE) + SORTS + SUMS), "more than 2^62 bytes of working memory"),
    "one buffer": (
        module(f"""{ones("x", 1, 1, HUGE)} {ones("k", 1, 1, HUGE // 2)}
                   y = f32[1,1,{HUGE // 2 + 1}] convolution(x, k), dim_labels=bf0_oi0->bf0"""),
        "more than 2^62 bytes of working memory",
    ),
    "result": (module(ones("x", 1 << 45)), f"out of memory: {4 << 45} bytes"),
    "constant result": (module(f"x = f32[{1 << 45}] iota(), iota_dimension=0"), "out of memory"),
}


@pytest.mark.parametrize("limit", REFUSED)
def test_past_a_limit(limit):
    program, message = REFUSED[limit]
    assert message in refusal(program)
