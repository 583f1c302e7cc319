/* What every Wootz library shares. A later version adds to this under a new guard, and changes nothing. */
#ifndef WOOTZ_COMMON_1
#define WOOTZ_COMMON_1

#include <stddef.h>
#include <stdint.h>
#if __STDC_HOSTED__ || defined(__cplusplus)
#include <string.h>
#else
/* There may be no C library. Only the functions that lay out a block or update variables use these. */
void *memcpy(void *, const void *, size_t);
void *memset(void *, int, size_t);
#endif
#ifndef __cplusplus
#include <stdbool.h>
#endif

#define WOOTZ_ALIGNMENT 64
/* Aligns scratch or a block: WOOTZ_ALIGNED char scratch[64]; */
#if defined(_MSC_VER) && !defined(__clang__)
#define WOOTZ_ALIGNED __declspec(align(64))
#else
#define WOOTZ_ALIGNED __attribute__((aligned(WOOTZ_ALIGNMENT)))
#endif
/* The most threads that work on one job. */
#define WOOTZ_MAX_WORKERS 32
#define WOOTZ_NONE SIZE_MAX

#ifdef __cplusplus
extern "C" {
#endif

/* What a call returns. After a failure its results are undefined, and its arguments are unchanged. */
enum {
  WOOTZ_OK = 0,
  WOOTZ_CANCELLED = 1,
  WOOTZ_HOST_CALL_FAILED = 2,
  WOOTZ_UNSUPPORTED_CPU = 3,
  WOOTZ_NULL_POINTER = 4,
  WOOTZ_MISALIGNED = 5,
  WOOTZ_OVERLAP = 6,
  /* This and higher: one of the program's own checks failed, or it reached a callback. */
  WOOTZ_FIRST_CHECK = 256
};

/* Element types, numbered as in XLA. One narrower than a byte is the low bits of one; the rest are 0. */
enum {
@TYPES@
};

/* What a buffer is for. */
enum { WOOTZ_PARAMETER = 0, WOOTZ_RESULT = 1, WOOTZ_CONSTANT = 2, WOOTZ_SCRATCH = 3 };

/* One entry of a buffer table, which has the parameters, the results, the constants and then scratch. */
typedef struct wootz_buffer {
  uint32_t role;
  uint32_t type;
  size_t index; /* among those of its role */
  size_t bytes;
  const char *name; /* the model's own, or null */
  size_t rank;
  const size_t *dims;
  size_t initial; /* how far into the library's constants its first value is, or WOOTZ_NONE */
  size_t next;    /* for a variable that is written, the result with its next value; else WOOTZ_NONE */
} wootz_buffer;

/* A row-major array that the program shows to its host. Only results may be written. */
typedef struct wootz_tensor {
  void *data;
  size_t bytes;
  const size_t *dims;
  uint32_t rank;
  uint32_t type;
  const char *name; /* an attribute's, else null */
} wootz_tensor;

/* One custom call. The library makes it, and a later version may add fields at its end. */
typedef struct wootz_call {
  void *user; /* from the run options */
  const wootz_tensor *operands;
  size_t num_operands;
  const wootz_tensor *results;
  size_t num_results;
  const wootz_tensor *attributes;
  size_t num_attributes;
  int failed; /* set this to end the run with WOOTZ_HOST_CALL_FAILED */
} wootz_call;

/* The type of the functions that you define for custom calls. `out` is the result, or an array of
   pointers to the results if there are several. One written for XLA, without `call`, links too. */
typedef void wootz_custom_call(void *out, const void **in, wootz_call *call);

/* Fills the items of an infeed, or takes those of an outfeed. Returns 0 for success. */
typedef int (*wootz_feed)(void *user, const wootz_tensor *items, size_t count);

typedef void (*wootz_task)(void *const *arguments, size_t chunk, size_t worker);

/* Calls `task` once for each chunk below `chunks`, in any order, and returns when all are done. `worker`
   must be below both `chunks` and WOOTZ_MAX_WORKERS, and differ between calls that run at once. */
typedef void (*wootz_parallel_for)(void *pool, wootz_task task, void *const *arguments, size_t chunks);

/* A run adds to one of these for each call of a kernel. Ticks are of the processor's time-stamp counter. */
typedef struct wootz_counter {
  uint64_t calls;
  uint64_t ticks;
} wootz_counter;

/* What the host lends to one run. Start from all zeros: each field may be null. */
typedef struct wootz_run_options {
  wootz_parallel_for parallel_for;
  void *pool;
  wootz_feed infeed;
  wootz_feed outfeed;
  void *user;                      /* for feeds and custom calls */
  const volatile uint32_t *cancel; /* loops end the run once this is not zero */
  wootz_counter *counters;         /* one for each kernel, if the library was built to profile */
  void *reserved[9];               /* must be null */
} wootz_run_options;

/* A library, for code that serves any. */
typedef struct wootz_library {
  const char *name;
  const wootz_buffer *buffers;
  size_t num_buffers;
  size_t num_args;
  size_t num_results;
  size_t num_variables; /* they are the last arguments */
  size_t num_counters;
  const char *const *kernels; /* the name of each counter's kernel */
  int (*run)(void *const *buffers, const wootz_run_options *options);
  const void *(*constants)(void);
  const char *(*message)(int status);
} wootz_library;

static inline const char *wootz_message(int status) {
  switch (status) {
    case WOOTZ_OK: return "success";
    case WOOTZ_CANCELLED: return "the run was cancelled";
    case WOOTZ_HOST_CALL_FAILED: return "a custom call or a feed failed, or the run options have no feed";
    case WOOTZ_UNSUPPORTED_CPU: return "this processor lacks instructions that the library was built for";
    case WOOTZ_NULL_POINTER: return "a buffer is null";
    case WOOTZ_MISALIGNED: return "a buffer is misaligned";
    case WOOTZ_OVERLAP: return "a result or scratch overlaps another buffer";
    default: return "unknown status";
  }
}

/* The room that a buffer takes in a block. Constants stay in the library. */
static inline size_t wootz_room(const wootz_buffer *buffer) {
  if (buffer->role == WOOTZ_CONSTANT) return 0;
  return (buffer->bytes + WOOTZ_ALIGNMENT - 1) / WOOTZ_ALIGNMENT * WOOTZ_ALIGNMENT;
}

/* The size of a block for the buffers from entry `first` on. */
static inline size_t wootz_block_bytes(const wootz_library *library, size_t first) {
  size_t bytes = 0;
  for (size_t i = first; i < library->num_buffers; i++) bytes += wootz_room(&library->buffers[i]);
  return bytes;
}

/* Fills the table from entry `first` on, with places in `block`, which is on a 64-byte boundary.
   Parameters start as their first values, or as zeros. Returns a status. */
static inline int wootz_lay_out(const wootz_library *library, size_t first, void *block, void **buffers) {
  uintptr_t place = (uintptr_t)block, constants = (uintptr_t)library->constants();
  if (!block || !buffers) return WOOTZ_NULL_POINTER;
  if (place % WOOTZ_ALIGNMENT) return WOOTZ_MISALIGNED;
  for (size_t i = first; i < library->num_buffers; i++) {
    const wootz_buffer *buffer = &library->buffers[i];
    buffers[i] = (void *)(buffer->role == WOOTZ_CONSTANT ? constants + buffer->initial : place);
    place += wootz_room(buffer);
    if (buffer->role != WOOTZ_PARAMETER) continue;
    if (buffer->initial == WOOTZ_NONE) {
      memset(buffers[i], 0, buffer->bytes);
    } else {
      memcpy(buffers[i], (const void *)(constants + buffer->initial), buffer->bytes);
    }
  }
  return WOOTZ_OK;
}

/* After a run that succeeded, copies the next value of each written variable over its argument. */
static inline void wootz_update_variables(const wootz_library *library, void *const *buffers) {
  for (size_t i = library->num_args - library->num_variables; i < library->num_args; i++) {
    const wootz_buffer *variable = &library->buffers[i];
    if (variable->next == WOOTZ_NONE || variable->bytes == 0) continue;
    const void *next = buffers[library->num_args + variable->next];
    if (next != buffers[i]) memcpy(buffers[i], next, variable->bytes);
  }
}

#ifdef __cplusplus
}
#endif
#endif
