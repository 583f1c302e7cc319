/* Sizes that a call chooses, and state in place. */
#ifndef WOOTZ_COMMON_3
#define WOOTZ_COMMON_3

#ifdef __cplusplus
extern "C" {
#endif

/* One more status. */
enum { WOOTZ_BAD_SIZE = 9 };

/* One more role: an array of size_t, just before scratch in the table of an entry that takes sizes. */
enum { WOOTZ_SIZES = 4 };

static inline const char *wootz_status_text_2_(const wootz_facts *facts, int status) {
  if (status == WOOTZ_BAD_SIZE) return "a size is past its bound, or is one that the program does not allow";
  return wootz_status_text_(facts, status);
}

/* Points the result of each written variable at its argument, so that a run updates it where it lies. */
static inline void wootz_in_place(const wootz_library *library, void **buffers) {
  for (size_t i = library->num_args - library->num_variables; i < library->num_args; i++) {
    if (library->buffers[i].next != WOOTZ_NONE) buffers[library->num_args + library->buffers[i].next] = buffers[i];
  }
}

#ifdef __cplusplus
}
#endif
#endif
