/* Makes the full call of each library in cases.h, and writes its status and its results. The file `arguments` is built in.
   It needs no C library, and each system's file starts it and defines `put`. */
#include <stddef.h>
#include <stdint.h>

typedef int run(void *const *buffers, const void *options);

struct test {
  run *run;
  size_t stack_bytes, arguments, buffers;
  /* Of the arguments, the results and scratch. */
  const size_t *sizes;
};

#include "cases.h"

void put(const void *bytes, size_t count);

__asm__(".data\narguments: .incbin \"arguments\"\n.text");
extern const unsigned char arguments[];

enum { WROTE_PAST_A_BUFFER = -1, TOOK_TOO_MUCH_STACK = -2, GAP = 64, PAINT = 0xff };

static __attribute__((aligned(64))) unsigned char block[BLOCK_BYTES];
static void *buffers[MOST_BUFFERS];

static int is_painted(const volatile unsigned char *bytes, size_t count) {
  while (count--) {
    if (bytes[count] != PAINT) return 0;
  }
  return 1;
}

static int call(const struct test *test) {
#ifdef __ARM_ARCH
  /* Nothing else uses the stack, so what lies past the library's bound must stay as it is. */
  enum { WATCHED = 1024 };
  volatile unsigned char *top;
  __asm__ volatile("mov %0, sp" : "=r"(top));
  volatile unsigned char *beyond = top - test->stack_bytes - WATCHED;
  for (size_t i = 0; i < WATCHED; i++) beyond[i] = PAINT;
  const int status = test->run(buffers, NULL);
  return is_painted(beyond, WATCHED) ? status : TOOK_TOO_MUCH_STACK;
#else
  return test->run(buffers, NULL);
#endif
}

void run_all(void) {
  const unsigned char *given = arguments;
  for (const struct test *test = tests; test->run; test++) {
    /* Results and scratch start as NaNs, which show if they are read or left. */
    volatile unsigned char *next = block;
    for (size_t i = 0; i < test->buffers; i++) {
      const size_t size = test->sizes[i], room = (size + 63) / 64 * 64 + GAP;
      buffers[i] = (void *)next;
      for (size_t at = 0; at < room; at++) *next++ = i < test->arguments && at < size ? *given++ : PAINT;
    }
    int32_t status = call(test);
    for (size_t i = 0; i < test->buffers; i++) {
      if (!is_painted((unsigned char *)buffers[i] + test->sizes[i], GAP)) status = WROTE_PAST_A_BUFFER;
    }
    put(&status, sizeof status);
    for (size_t i = test->arguments; i + 1 < test->buffers; i++) put(buffers[i], test->sizes[i]);
  }
}
