"""Several entries, sizes that a call chooses, and state in place, from C and C++."""

import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
from libraries import TARGETS, assert_near, build, link, refusal, run, undefined

import wootz

EACH_CONVENTION = pytest.mark.parametrize("target", ["native", "aarch64", "armv7"])


def check(body, *arguments, before="", target="native", cxx=False):
    source = f'#include "check.h"\n#include "f.h"\n{before}\nint main(void) {{\n{body}\nreturn 0;\n}}\n'
    return run(*link(source, *(arguments or ["libf.a"]), target=target, cxx=cxx)).stdout.decode()


def spec(shape, dtype=jnp.float32):
    return jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape), dtype)


class Tally(tf.Module):
    def __init__(self):
        self.gain, self.total = tf.Variable([2.0, 3.0]), tf.Variable([100.0, 200.0])

    @tf.function(input_signature=[tf.TensorSpec([None, 2], name="x")])
    def add(self, x):
        self.total.assign_add(tf.reduce_mean(x, 0) * self.gain)
        return {"rows": tf.shape(x)[0]}

    @tf.function(input_signature=[tf.TensorSpec([2], name="x")])
    def read(self, x):
        return {"y": self.total * x}


def test_signatures_share_scratch_and_the_variables_that_any_writes():
    model = Tally()
    tf.saved_model.save(model, "model", signatures={"add": model.add, "read-out": model.read})
    both = [Path("model"), "--signature=add", "--signature=read-out"]
    assert re.search("entry `add`: `x` .* `--shape x=8x2`.* `--shape x=Nx2 --bound N=64`", refusal(*both))
    build(*both, "--shape=x=Nx2", "--bound=N=20", "--cpp-class=Tally")
    assert undefined("libf.a") == set()
    check(
        """
        static WOOTZ_ALIGNED char scratch[F_SCRATCH_BYTES], block[F_READ_OUT_BLOCK_BYTES];
        struct { float x[19][2], total[2], ones[2], y[2]; int32_t rows; } all = {
            .total = {1, 2}, .ones = {1, 1}};
        for (int i = 0; i < 19; i++) all.x[i][0] = i, all.x[i][1] = 1;
        CHECK(F_ADD_MAX_N == 20 && F_ADD_ARG_X_DIM0 == 20 && F_READ_OUT_NUM_VARIABLES == 1);
        CHECK(f_add(19, all.x[0], all.total, &all.rows, all.total, scratch) == 0 && all.rows == 19);
        CHECK(f_add(21, all.x[0], all.total, &all.rows, all.total, scratch) == WOOTZ_BAD_SIZE);
        CHECK(f_add(SIZE_MAX, all.x[0], all.total, &all.rows, all.total, scratch) == WOOTZ_BAD_SIZE);
        CHECK(strstr(f_message(WOOTZ_BAD_SIZE), "past its bound"));
        CHECK(f_read_out(all.ones, all.total, all.y, scratch) == 0 && all.y[0] == 19 && all.y[1] == 5);

        void *buffers[F_READ_OUT_NUM_BUFFERS];
        CHECK(f_read_out_lay_out(block, buffers) == 0 && ((float *)buffers[1])[1] == 200);
        """
    )
    check(
        """
        Tally_add add;
        Tally_read_out read;
        read.set_var_total_data(add.var_total_data());
        CHECK(add.size_N() == 20 && add.arg_x_count() == 40);
        add.set_size_N(13);
        for (int i = 0; i < 13; i++) add.arg_x(i, 0) = i - 2, add.arg_x(i, 1) = 2;
        CHECK(add.arg_x_size() == 104 && add.Run() && add.Run() && add.result_rows() == 13);
        CHECK(add.result1_data() == add.var_total_data());
        read.arg_x(0) = read.arg_x(1) = 1;
        CHECK(read.Run() && read.result_y(0) == 116 && read.result_y(1) == 212);
        add.set_size_N(21);
        CHECK(!add.Run() && add.status() == WOOTZ_BAD_SIZE && add.var_total(0) == 116);
        """,
        cxx=True,
    )
    Path("use.c").write_text('#include "f.h"\n')
    for compiler, standard in [("gcc", "c99"), ("g++", "c++11")]:
        fussy = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-Wshadow", "-Wconversion", "-fsyntax-only"]
        run(compiler, f"-std={standard}", *fussy, "use.c")


def test_entries_and_sizes_keep_one_copy_of_the_weights():
    rng = np.random.default_rng(0)
    weights = [rng.standard_normal(shape, np.float32) / 16 for shape in [(256, 512), (256, 512), (256, 256)]]

    def net(x):
        x = jnp.tanh(x @ weights[0]) @ jnp.asarray(weights[1]).T
        return jax.lax.fori_loop(0, 20, lambda _, x: jnp.tanh(x @ weights[2]), x)

    entries = {
        "one": (net, spec("1, 256")),
        "many": (net, spec("N, 256")),
        "gradient": (jax.grad(lambda x: net(x).sum()), spec("16, 256")),
    }
    library = wootz.export(entries, name="f", out=".", bounds={"N": 3})
    x = rng.standard_normal((16, 256), np.float32)
    for name, rows in [("one", 1), ("many", 1), ("many", 3), ("gradient", 16)]:
        assert_near(library[name](x[:rows]), [entries[name][0](x[:rows])], 1e-4)
    sections = re.findall(r"^\.rodata\s+(\d+)", run("size", "-A", "libf.a").stdout.decode(), re.MULTILINE)
    assert 1 <= sum(map(int, sections)) / sum(each.nbytes for each in weights) < 1.02


@EACH_CONVENTION
def test_buffers_hold_only_the_rows_of_the_call(target):
    def centre(x):
        return (x - x.mean(0)).T, x[1:] - x[:-1]

    x = jax.ShapeDtypeStruct(jax.export.symbolic_shape("N, 3", constraints=["N >= 2"]), jnp.float32)
    wootz.export(centre, x, name="f", out=".", bounds={"N": 16}, **TARGETS[target])
    assert "int f(size_t N, const float *arg_x, float *result_0, float *result_1," in Path("f.h").read_text()
    check(
        """
        static WOOTZ_ALIGNED char scratch[F_SCRATCH_BYTES], block[F_BLOCK_BYTES];
        for (size_t n = 2; n <= 16; n++) {
          float *x = before_a_fence(3 * n), *centred = before_a_fence(3 * n);
          float *steps = before_a_fence(3 * n - 3);
          for (size_t i = 0; i < 3 * n; i++) x[i] = 2 * i;
          memset(scratch, 0xff, sizeof scratch);
          CHECK(f(n, x, centred, steps, scratch) == 0);
          for (size_t i = 0; i < 3 * n; i++) CHECK(centred[i] == 6.f * (i % n) - 3.f * (n - 1));
          for (size_t i = 0; i < 3 * n - 3; i++) CHECK(steps[i] == 6);
          CHECK(f(1, x, centred, steps, scratch) == WOOTZ_BAD_SIZE);
          CHECK(f(n, x, x + 3 * n - 1, steps, scratch) == WOOTZ_OVERLAP);
        }
        void *buffers[F_NUM_BUFFERS];
        CHECK(f_lay_out(block, buffers) == 0 && f_buffers[F_SIZES].role == WOOTZ_SIZES);
        size_t *sizes = buffers[F_SIZES];
        CHECK(sizes[0] == 16 && f_run(buffers, NULL) == 0);
        sizes[0] = 17;
        CHECK(f_run(buffers, NULL) == WOOTZ_BAD_SIZE);
        """,
        before="""
        #include <sys/mman.h>
        static float *before_a_fence(size_t count) {
          char *pages = mmap(NULL, 2 << 16, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
          CHECK(mprotect(pages, 1 << 16, PROT_READ | PROT_WRITE) == 0);
          return (float *)(pages + (1 << 16)) - count;
        }""",
        target=target,
    )


class Cache(tf.Module):
    def __init__(self, rows):
        self.rows = tf.Variable(tf.zeros([rows, 1024]), name="rows")

    @tf.function(input_signature=[tf.TensorSpec([], tf.int32, "at"), tf.TensorSpec([1024], name="row")])
    def write(self, at, row):
        self.rows.scatter_nd_update([[at]], [row])
        with tf.control_dependencies([tf.debugging.assert_non_negative(row[0], "a negative row")]):
            return tf.identity(at)


def test_a_write_of_one_row_touches_no_other_and_a_failed_one_touches_none():
    cache = Cache(64)
    wootz.export(cache.write, 0, np.zeros(1024, np.float32), name="f", out=".", cpp_class="Cache")
    check(
        """
        static WOOTZ_ALIGNED char scratch[F_SCRATCH_BYTES];
        static float row[1024], next[64][1024];
        auto rows = (float(*)[1024])mmap(NULL, sizeof next, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        int32_t at = 16, echo;
        CHECK(mprotect(rows[16], 16 * sizeof row, PROT_READ | PROT_WRITE) == 0);
        row[5] = 7;
        CHECK(f(&at, row, rows[0], &echo, rows[0], scratch) == 0 && rows[16][5] == 7);
        row[0] = -1, row[5] = 8;
        CHECK(f(&at, row, rows[0], &echo, rows[0], scratch) >= WOOTZ_FIRST_CHECK && rows[16][5] == 7);

        Cache cache;
        cache.set_var_rows_data(rows[0]);
        cache.arg_at() = 17, cache.arg_row(3) = 9;
        CHECK(cache.Run() && rows[17][3] == 9);

        /* With a result of its own, the argument is only read. */
        row[0] = 0;
        CHECK(mprotect(rows, sizeof next, PROT_READ) == 0);
        CHECK(f(&at, row, rows[0], &echo, next[0], scratch) == 0 && next[16][5] == 8 && next[17][3] == 9);
        """,
        before="#include <sys/mman.h>",
        cxx=True,
    )


@pytest.mark.parametrize("length", [100, 5000])
def test_a_cancelled_loop_leaves_its_donated_state_as_it_was(length):
    def mark(state, other, trips):
        return jax.lax.fori_loop(0, trips, lambda i, s: s.at[i % length].add(1), state), other + 1

    zeros = np.zeros(length, np.float32)
    wootz.export(jax.jit(mark, donate_argnums=(0, 1)), zeros, zeros, 0, name="f", out=".")
    check(
        """
        static WOOTZ_ALIGNED char scratch[F_SCRATCH_BYTES];
        static float state[F_ARG0_COUNT], other[F_ARG0_COUNT], next[F_ARG0_COUNT];
        int32_t trips = 3;
        uint32_t cancel = 1;
        wootz_run_options options = {.cancel = &cancel};
        void *buffers[] = {state, other, &trips, state, next, scratch};
        CHECK(f_run(buffers, &options) == WOOTZ_CANCELLED && state[0] == 0);
        cancel = 0;
        CHECK(f_run(buffers, &options) == 0 && state[2] == 1 && state[3] == 0);
        CHECK(other[9] == 0 && next[9] == 1);
        buffers[4] = other, cancel = 1;
        CHECK(f_run(buffers, &options) == WOOTZ_CANCELLED && state[0] == 1 && other[9] == 0);
        """
    )


def test_each_entry_has_its_own_checks_custom_calls_and_counters():
    def function(name, target):
        return f"""func.func @{name}(%ok: tensor<i1>, %x: tensor<512xf32>) -> tensor<512xf32> {{
          stablehlo.custom_call @wootz.check(%ok) {{mhlo.backend_config = {{message = "from {name}"}}}}
              : (tensor<i1>) -> ()
          %y = stablehlo.custom_call @{target}(%x) : (tensor<512xf32>) -> tensor<512xf32>
          %z = stablehlo.add %y, %y : tensor<512xf32>
          return %z : tensor<512xf32>
        }}"""

    build(function("a", "one") + function("b", "two"), "--function=a", "--function=b", "--profile")
    check(
        """
        static WOOTZ_ALIGNED char scratch[F_SCRATCH_BYTES];
        static float x[512], y[512];
        bool yes = true, no = false;
        CHECK(f_a(&yes, x, y, scratch) == 0 && y[0] == 2 && f_b(&yes, x, y, scratch) == 0 && y[0] == 4);
        CHECK(strstr(f_message(f_a(&no, x, y, scratch)), "from a"));
        CHECK(strstr(f_b_message(f_b(&no, x, y, scratch)), "from b"));
        wootz_counter counters[F_B_NUM_COUNTERS] = {{0}};
        wootz_run_options options = {.counters = counters};
        CHECK(f_b_run((void *[]){&yes, x, y, scratch}, &options) == 0 && counters[0].calls == 1);
        """,
        before="""
        void one(void *out) { memset(out, 0, 2048), *(float *)out = 1; }
        void two(void *out) { memset(out, 0, 2048), *(float *)out = 2; }""",
    )


OPEN = """
func.func @main(%x: tensor<?x?xf32> loc("x")) -> tensor<?x?xf32> { return %x : tensor<?x?xf32> }
func.func @main_run(%x: tensor<2xf32>) -> tensor<2xf32> { return %x : tensor<2xf32> }"""


@pytest.mark.parametrize(
    "options, cause",
    [
        ("--shape=x=Nx3", "a size that has a bound.*--bound N=64"),
        ("--shape=x=2x3 --bound=N=4", "`N` has a bound, but no input has that size"),
        ("--shape=y=Nx3 --bound=N=4", "there is no input `y`"),
        ("--shape=x=N --bound=N=4", r"cannot give `x` the shape N: it is a tensor<\?x\?xf32>"),
        ("--shape=x=Nx3 --bound=N=0", "a bound of 1 or more"),
        ("--shape=x=Nx3 --bound=N=4 --bound=N=5", "has two bounds"),
        ("--shape=x=intx3 --bound=int=4", "must be a name that C allows"),
        ("--shape=x=NxM --bound=N=1000 --bound=M=1000", "allow 1002001 combinations"),
        ("--shape=x=2x3 --function=main --function=main", '"main" cannot be the name of an entry'),
        ("--shape=x=2x3 --function=main --function=main_run", '"main_run" cannot be the name of an entry'),
    ],
)
def test_wrong_sizes_and_entries_are_refused(options, cause):
    assert re.search(cause, refusal(OPEN, *options.split()))
