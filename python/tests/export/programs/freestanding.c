/* Makes the plain call of the library `f` with no C library. ARGUMENTS are their bytes, and `put` takes the results. */
#include "f.h"

void put(const void *bytes, size_t count);

static WOOTZ_ALIGNED unsigned char block[F_BLOCK_BYTES];

void run_all(void) {
  static const unsigned char arguments[] = {ARGUMENTS};
  const unsigned char *given = arguments;
  volatile unsigned char *next = block;
  void *buffers[F_NUM_BUFFERS];
  for (int i = 0; i < F_NUM_BUFFERS; next += wootz_room(&f_buffers[i++])) {
    buffers[i] = (void *)(uintptr_t)next;
    for (size_t at = 0; at < f_buffers[i].bytes; at++) next[at] = i < F_NUM_ARGS ? *given++ : 0xff;
  }
  if (f(POINTERS) != WOOTZ_OK) return;
  for (int i = F_NUM_ARGS; i < F_NUM_ARGS + F_NUM_RESULTS; i++) put(buffers[i], f_buffers[i].bytes);
}
