/* Runs the library `f`, which multiplies, calls `look` and multiplies again, from threads in unusual
   floating-point modes. */
#define WOOTZ_PTHREADS
#include "check.h"
#include "f.h"

#ifdef __x86_64__
#include <xmmintrin.h>
static uint64_t mode(void) { return _mm_getcsr() & ~0x3fu; }
static void set_mode(uint64_t bits) { _mm_setcsr((unsigned)bits); }
/* Flushing, denormals as zero, rounding up, and trapping an underflow. */
static const uint64_t USUAL = 0x1f80, MODES[] = {0x9f80, 0x1fc0, 0x5f80, 0x1780};
#elif defined(__arm__)
static uint64_t mode(void) { return __builtin_arm_get_fpscr() & 0x07f79f00; }
static void set_mode(uint64_t bits) { __builtin_arm_set_fpscr((unsigned)bits); }
static const uint64_t USUAL = 0, MODES[] = {1 << 24, 1 << 22, 2 << 22, 3 << 22};
#else
static uint64_t mode(void) { return __builtin_aarch64_get_fpcr(); }
static void set_mode(uint64_t bits) { __builtin_aarch64_set_fpcr((unsigned)bits); }
/* Flushing, and three ways of rounding. */
static const uint64_t USUAL = 0, MODES[] = {1 << 24, 1 << 22, 2 << 22, 3 << 22};
#endif

static WOOTZ_ALIGNED char block[F_BLOCK_BYTES];
static float expected[F_RESULT0_COUNT];
static uint64_t callers_mode;
static int jobs, fails;

void look(void *out, const void **in, wootz_call *call) {
  CHECK(mode() == callers_mode);
  memcpy(out, in[0], F_ARG0_BYTES);
  call->failed = fails;
  set_mode(MODES[0]);
}

/* A pool whose thread has yet another mode. */
static void run_elsewhere(void *pool, wootz_task task, void *const *arguments, size_t chunks) {
  (void)pool;
  CHECK(mode() == callers_mode);
  jobs++;
  set_mode(MODES[2]);
  for (size_t chunk = 0; chunk < chunks; chunk++) task(arguments, chunk, 0);
  CHECK(mode() == MODES[2]);
}

int main(void) {
  void *buffers[F_NUM_BUFFERS];
  CHECK(f_lay_out(block, buffers) == WOOTZ_OK);
  float *x = buffers[0], *y = buffers[1];
  for (int i = 0; i < F_ARG0_COUNT; i++) {
    x[i] = (float)(i + 1) * (i % 2 ? 1e-15f : 0.7f);
    volatile float square = x[i] * x[i];
    expected[i] = square * x[i];
  }
  CHECK(expected[1] > 0 && expected[1] < 1e-38f);

  for (int turn = 0; turn < 5; turn++) {
    wootz_pool pool;
    wootz_run_options lent = {0}, own = {.parallel_for = run_elsewhere};
    set_mode(callers_mode = turn < 4 ? MODES[turn] : USUAL);
    wootz_pool_start(&pool, 3);
    wootz_pool_lend(&pool, &lent);
    for (int way = 0; way < 4; way++) {
      memset(y, 0, F_RESULT0_BYTES);
      fails = way == 3;
      const int status = way == 0 ? f(x, y, buffers[2]) : f_run(buffers, way == 1 ? &lent : &own);
      CHECK(mode() == callers_mode && status == (fails ? WOOTZ_HOST_CALL_FAILED : WOOTZ_OK));
      CHECK(fails || memcmp(y, expected, sizeof expected) == 0);
    }
    wootz_pool_stop(&pool);
  }
  CHECK(jobs >= 10);
  return 0;
}
