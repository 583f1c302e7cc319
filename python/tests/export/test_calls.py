"""The plain call, the full call and their statuses, from C."""

import re
from pathlib import Path

import pytest
from libraries import PROGRAMS, build, flags, link, refusal, run, undefined

EACH_CONVENTION = pytest.mark.parametrize("target", ["native", "aarch64", "armv7"])

AFFINE = f"""
func.func @main(%x: tensor<64xf32> {{tf.aliasing_output = 0 : i32}} loc("x"),
    %scale: tensor<f32> loc("scale"))
    -> (tensor<64xf32> {{jax.result_info = "result['y']"}}, tensor<64xf32>) {{
  %offsets = stablehlo.constant dense<{[float(i * i) for i in range(64)]}> : tensor<64xf32>
  %scales = stablehlo.broadcast_in_dim %scale, dims = [] : (tensor<f32>) -> tensor<64xf32>
  %scaled = stablehlo.multiply %x, %scales : tensor<64xf32>
  %y = stablehlo.add %scaled, %offsets : tensor<64xf32>
  return %y, %x : tensor<64xf32>, tensor<64xf32>
}}"""

SQUARE = """
func.func @main(%x: tensor<256x256xf32>) -> tensor<256x256xf32> {
  %square = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0]
      : (tensor<256x256xf32>, tensor<256x256xf32>) -> tensor<256x256xf32>
  %y = stablehlo.sine %square : tensor<256x256xf32>
  return %y : tensor<256x256xf32>
}"""


def check(body, *arguments, before="", target="native"):
    source = f'#include "check.h"\n#include "f.h"\n{before}\nint main(void) {{\n{body}\n}}\n'
    return run(*link(source, *(arguments or ["libf.a"]), target=target)).stdout.decode()


@EACH_CONVENTION
def test_the_plain_call_checks_its_pointers(target):
    build(AFFINE, *flags(target))
    header = Path("f.h").read_text()
    assert re.search(r"^#define F_SCRATCH_BYTES [1-9]\d*$", header, re.MULTILINE)
    prototype = "const float *arg_x, const float *arg_scale, float *result_y, float *result1, void *scratch"
    assert f"int f({prototype});" in header
    check(
        """
        static WOOTZ_ALIGNED float x[80], scale[16], y[80], copy[64];
        static WOOTZ_ALIGNED char scratch[F_SCRATCH_BYTES];
        CHECK(F_ARG_X_DIM0 == 64 && F_ARG1_BYTES == 4 && F_RESULT_Y_COUNT == 64);
        for (int i = 0; i < 64; i++) x[i] = i;
        scale[0] = 2;
        CHECK(f((float *)((char *)x + 2), scale, y, copy, scratch) == WOOTZ_MISALIGNED);
        CHECK(f(x, scale, (float *)((char *)y + 1), copy, scratch) == WOOTZ_MISALIGNED);
        CHECK(f(x, scale, y, copy, scratch + 16) == WOOTZ_MISALIGNED);
        CHECK(f(x, NULL, y, copy, scratch) == WOOTZ_NULL_POINTER);
        CHECK(f(x, scale, NULL, NULL, scratch) == WOOTZ_NULL_POINTER);
        CHECK(f(x, scale, x + 1, copy, scratch) == WOOTZ_OVERLAP);
        CHECK(f(x, scale, y, x, scratch) == WOOTZ_OVERLAP);
        CHECK(f(x, scale, y, y + 16, scratch) == WOOTZ_OVERLAP);
        CHECK(f(x, y + 48, y, copy, scratch) == WOOTZ_OVERLAP);
        CHECK(y[1] == 0 && strcmp(f_message(WOOTZ_MISALIGNED), "a buffer is misaligned") == 0);

        CHECK(f(x, scale, y, copy, scratch) == 0);
        for (int i = 0; i < 64; i++) CHECK(x[i] == i && copy[i] == i && y[i] == 2 * i + i * i);
        y[64] = 3;
        CHECK(f(x, y + 64, y, copy, scratch) == 0 && y[1] == 4);
        CHECK(f(x, x + 16, y, copy, scratch) == 0 && y[1] == 17);

        /* Elements' alignment is enough, and the donated argument may be its result. */
        CHECK(f(x + 1, x + 3, y + 5, copy, scratch) == 0 && y[5 + 2] == 3 * 3 + 4 && x[3] == 3);
        CHECK(f(x + 1, scale, x + 1, copy, scratch) == 0 && x[0] == 0);
        for (int i = 0; i < 63; i++) CHECK(x[i + 1] == 2 * (i + 1) + i * i && copy[i] == i + 1);
        """,
        target=target,
    )


def test_the_table_describes_each_buffer_and_a_helper_lays_them_out():
    build(AFFINE)
    printed = check(
        r"""
        static WOOTZ_ALIGNED char block[F_BLOCK_BYTES];
        void *buffers[F_NUM_BUFFERS];
        CHECK(f_lay_out(block + 4, buffers) == WOOTZ_MISALIGNED && f_lay_out(block, buffers) == WOOTZ_OK);
        CHECK(wootz_block_bytes(f_library(), 0) == F_BLOCK_BYTES);
        for (int i = 0; i < F_NUM_BUFFERS - 1; i++) {
          const wootz_buffer *b = &f_buffers[i];
          const char *roles[] = {"parameter", "result"}, *at = buffers[i];
          CHECK(b->type == WOOTZ_F32 && (b->rank == 0 || b->dims[0] == 64) && (uintptr_t)at % 64 == 0);
          printf("%s %zu %zu %s %td\n", roles[b->role], b->index, b->bytes, b->name ? b->name : "-",
                 at - block);
        }
        CHECK(f_buffers[F_NUM_BUFFERS - 1].role == WOOTZ_SCRATCH);

        float scales[] = {0, 3};
        ((float *)buffers[0])[5] = 1;
        buffers[1] = scales + 1;
        CHECK(f_run(buffers, NULL) == WOOTZ_OK && ((float *)buffers[2])[5] == 28);
        buffers[1] = (char *)scales + 1;
        CHECK(f_run(buffers, NULL) == WOOTZ_MISALIGNED && f_run(NULL, NULL) == WOOTZ_NULL_POINTER);
        """
    )
    assert printed.splitlines() == [
        "parameter 0 256 x 0",
        "parameter 1 4 scale 256",
        "result 0 256 result['y'] 320",
        "result 1 256 - 576",
    ]


@EACH_CONVENTION
def test_threads_change_no_bit(target):
    build(SQUARE if target == "native" else SQUARE.replace("256", "128"), *flags(target))
    run(*link(PROGRAMS / "threads.c", "-O1", "-pthread", "libf.a", target=target))


@EACH_CONVENTION
def test_the_floating_point_mode_is_the_default_inside_and_the_callers_outside(target):
    program = """
        func.func @main(%x: T) -> T {
          %square = stablehlo.multiply %x, %x : T
          %seen = stablehlo.custom_call @look(%square) : (T) -> T
          %cube = stablehlo.multiply %seen, %x : T
          return %cube : T
        }"""
    build(program.replace("T", "tensor<500000xf32>"), *flags(target))
    run(*link(PROGRAMS / "modes.c", "-pthread", "libf.a", target=target))


@EACH_CONVENTION
def test_rng_moves_on_at_each_call_and_needs_no_state(target):
    build(
        """
        ENTRY main {
          low = f64[] constant(0)
          high = f64[] constant(1)
          ROOT draws = f64[2] rng(low, high), distribution=rng_uniform
        }""",
        *flags(target),
    )
    body = r"""
        static WOOTZ_ALIGNED double draws[2];
        static WOOTZ_ALIGNED char scratch[F_SCRATCH_BYTES];
        for (int i = 0; i < 3; i++) CHECK(f(draws, scratch) == 0 && printf("%a %a ", draws[0], draws[1]));
        """
    assert len({*check(body, target=target).split(), *check(body, target=target).split()}) == 12
    assert undefined("libf.a") == ({"__aeabi_ul2d"} if target == "armv7" else set())


@EACH_CONVENTION
def test_profile_counters_add_up(target):
    build(SQUARE, "--profile", *flags(target))
    printed = check(
        """
        static WOOTZ_ALIGNED char block[F_BLOCK_BYTES];
        static wootz_counter counters[F_NUM_COUNTERS];
        wootz_run_options options = {.counters = counters};
        void *buffers[F_NUM_BUFFERS];
        f_lay_out(block, buffers);
        CHECK(f_run(buffers, &options) == 0 && f_run(buffers, NULL) == 0 && f_run(buffers, &options) == 0);
        for (int i = 0; i < F_NUM_COUNTERS; i++) {
          CHECK(counters[i].calls == 2 && (counters[i].ticks > 0) == (sizeof(void *) == 8));
          puts(f_library()->kernels[i]);
        }
        """,
        target=target,
    )
    assert printed.startswith("f.mlir:")


@EACH_CONVENTION
def test_a_custom_call_sums_a_struct_behind_an_opaque_parameter(target):
    built = build(
        """
        func.func @main(%opaque: tensor<ui64>) -> tensor<f32> {
          %sum = stablehlo.custom_call @sum_fields(%opaque) : (tensor<ui64>) -> tensor<f32>
          %doubled = stablehlo.add %sum, %sum : tensor<f32>
          return %doubled : tensor<f32>
        }""",
        *flags(target),
    )
    assert b"it calls these C functions of yours: sum_fields\n" in built.stdout
    assert undefined("libf.a") == {"sum_fields"}
    before = """
        struct fields { int first, second, third; };
        void sum_fields(float *out, const void **in) {
          const struct fields *fields = *(const struct fields *const *)in[0];
          *out = fields->first + fields->second + fields->third;
        }"""
    body = r"""
        static WOOTZ_ALIGNED char scratch[F_SCRATCH_BYTES];
        struct fields fields = {100, 20, 3};
        WOOTZ_ALIGNED uint64_t opaque = (uintptr_t)&fields;
        WOOTZ_ALIGNED float result;
        CHECK(f(&opaque, &result, scratch) == 0);
        printf("%g\n", result);
        fields = (struct fields){1, 2, 3};
        CHECK(f(&opaque, &result, scratch) == 0);
        printf("%g\n", result);
        """
    assert check(body, before=before, target=target) == "246\n12\n"
    if target == "native":
        assert check(body, "-L.", "-lf", "-Wl,-rpath,$ORIGIN", before=before) == "246\n12\n"


def test_a_custom_call_sees_shapes_attributes_and_aliases_and_can_fail():
    build("""
        func.func @main(%x: tensor<2x50xi32>) -> (tensor<2x50xi32>, tensor<f64>) {
          %y:2 = stablehlo.custom_call @bump(%x) {
            mhlo.backend_config = {by = 5 : i32, more = {word = "hi"}},
            output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [0],
                operand_index = 0, operand_tuple_indices = []>]
          } : (tensor<2x50xi32>) -> (tensor<2x50xi32>, tensor<f64>)
          return %y#0, %y#1 : tensor<2x50xi32>, tensor<f64>
        }""")
    check(
        """
        static WOOTZ_ALIGNED char block[F_BLOCK_BYTES];
        void *buffers[F_NUM_BUFFERS];
        double answer = 0.5;
        wootz_run_options options = {.user = &answer};
        f_lay_out(block, buffers);
        int32_t *x = buffers[0], *y = buffers[1];
        x[0] = 1, x[99] = 7;
        CHECK(f_run(buffers, &options) == 0 && x[0] == 1 && y[0] == 6 && y[99] == 7);
        CHECK(*(double *)buffers[2] == 0.5);
        CHECK(f_run(buffers, NULL) == WOOTZ_HOST_CALL_FAILED);
        """,
        before="""
        wootz_custom_call bump;
        void bump(void *out, const void **in, wootz_call *call) {
          void **results = out;
          const wootz_tensor *x = call->operands, *by = call->attributes, *word = by + 1;
          CHECK(call->num_operands == 1 && call->num_results == 2 && call->num_attributes == 2);
          CHECK(x->data == in[0] && x->bytes == 400 && x->type == WOOTZ_S32);
          CHECK(x->rank == 2 && x->dims[1] == 50);
          CHECK(call->results[1].data == results[1] && call->results[1].type == WOOTZ_F64);
          CHECK(!strcmp(by->name, "by") && !strcmp(word->name, "more.word") && !strcmp(word->data, "hi"));
          *(int32_t *)results[0] += *(int32_t *)by->data;
          if (call->user) *(double *)results[1] = *(double *)call->user; else call->failed = 1;
        }""",
    )


@EACH_CONVENTION
def test_feeds_and_cancelling(target):
    build(
        """
        func.func @main(%token: !stablehlo.token, %start: tensor<i32>) -> (!stablehlo.token, tensor<i32>) {
          %last:2 = stablehlo.while(%t = %token, %total = %start) : !stablehlo.token, tensor<i32> cond {
            %forever = stablehlo.constant dense<true> : tensor<i1>
            stablehlo.return %forever : tensor<i1>
          } do {
            %item:2 = "stablehlo.infeed"(%t) : (!stablehlo.token) -> (tensor<i32>, !stablehlo.token)
            %sum = stablehlo.add %total, %item#0 : tensor<i32>
            %next = "stablehlo.outfeed"(%sum, %item#1) : (tensor<i32>, !stablehlo.token) -> !stablehlo.token
            stablehlo.return %next, %sum : !stablehlo.token, tensor<i32>
          }
          return %last#0, %last#1 : !stablehlo.token, tensor<i32>
        }""",
        *flags(target),
    )
    printed = check(
        """
        static WOOTZ_ALIGNED char block[F_BLOCK_BYTES];
        void *buffers[F_NUM_BUFFERS];
        int next = 1;
        wootz_run_options options = {.infeed = give, .outfeed = take, .user = &next, .cancel = &cancel};
        CHECK(F_NUM_ARGS == 1 && F_NUM_RESULTS == 1 && f_lay_out(block, buffers) == 0);
        *(int32_t *)buffers[0] = 100;
        CHECK(f_run(buffers, &options) == WOOTZ_CANCELLED);
        options.cancel = NULL;
        CHECK(f_run(buffers, &options) == WOOTZ_HOST_CALL_FAILED);
        CHECK(f(buffers[0], buffers[1], buffers[F_NUM_BUFFERS - 1]) == WOOTZ_HOST_CALL_FAILED);
        """,
        before="""
        static uint32_t cancel;
        static int give(void *next, const wootz_tensor *items, size_t count) {
          CHECK(count == 1 && items->bytes == 4 && items->rank == 0);
          return (*(int32_t *)items->data = (*(int *)next)++) > 5;
        }
        static int take(void *next, const wootz_tensor *items, size_t count) {
          cancel = *(int *)next == 4;
          return printf("%d ", *(int32_t *)items->data) < 0 || count != 1;
        }""",
        target=target,
    )
    assert printed == "101 103 106 104 109 "


@pytest.mark.parametrize(
    "target, statuses",
    [("x86-64", [0, 0, 0, 0]), ("x86-64-v3", [3, 3, 3, 0]), ("x86-64-v4", [3, 3, 3, 3])],
)
def test_a_processor_that_lacks_instructions_gets_a_status(target, statuses):
    build(SQUARE.replace("256", "32"), *flags(target))
    source = """
        #include "f.h"
        static WOOTZ_ALIGNED float x[F_ARG0_COUNT], y[F_RESULT0_COUNT], scratch[F_SCRATCH_BYTES];
        int main(void) { int first = f(x, y, scratch); return f(x, y, scratch) == first ? first : 99; }"""
    program = link(source, "libf.a")
    for processor, status in zip(["qemu64", "Nehalem", "Haswell,-fma", "Haswell"], statuses, strict=True):
        run("qemu-x86_64", "-cpu", processor, *program, status=status)


def test_nothing_and_empty_arrays():
    build("func.func @main() { return }", "--cpp-class", "Nothing", name="nothing")
    build("""
        func.func @main(%x: tensor<0x3xf32>, %unused: tensor<i8>) -> tensor<0x3xf32> {
          return %x : tensor<0x3xf32>
        }""")
    body = "WOOTZ_ALIGNED int8_t unused = 0; CHECK(nothing(NULL) == 0 && f(NULL, &unused, NULL, NULL) == 0);"
    check(body, "-pedantic", "libf.a", "libnothing.a", before='#include "nothing.h"')
    run(*link('#include "nothing.h"\nint main() { return !Nothing().Run(); }', "libnothing.a", cxx=True))


@pytest.mark.parametrize(
    "target, cause",
    [
        ('"my.op"', 'the custom call "my.op" cannot be linked'),
        ("f_run", "the custom call `f_run` has a name that the library itself defines"),
        ("lapack_sgeev_ffi", "`jnp.linalg.eig`, .* needs jaxlib"),
    ],
)
def test_a_custom_call_that_cannot_be_linked_is_refused(target, cause):
    program = f"""func.func @main(%x: tensor<f32>) -> tensor<f32> {{
      %y = stablehlo.custom_call @{target}(%x) : (tensor<f32>) -> tensor<f32>
      return %y : tensor<f32>
    }}"""
    assert re.match(rf"error: f\.mlir:2:\d+: {cause}", refusal(program))
