/* How a header and the library that is linked with it find out about each other. The library may be a later
   build, so whatever does not follow from its arguments and results is asked of it as the program runs. */
#ifndef WOOTZ_COMMON_2
#define WOOTZ_COMMON_2

#ifdef __cplusplus
extern "C" {
#endif

/* More statuses. */
enum { WOOTZ_WRONG_LIBRARY = 7, WOOTZ_OUT_OF_MEMORY = 8 };

/* What a library says of itself. The first values of its variables follow it. */
typedef struct wootz_facts {
  uint64_t signature; /* a hash of its arguments and results */
  uint64_t scratch_bytes;
  uint64_t num_counters;
  uint64_t num_checks;
  uint64_t texts; /* how far on the distances are to each check's message, and then to each kernel's name */
} wootz_facts;

/* What a caller expects of a library, and has room for. */
typedef struct wootz_caller {
  uint64_t signature;
  uint64_t scratch_bytes;
  uint64_t num_counters;
  uint64_t is_plain; /* whether to check the pointers as the plain call does */
} wootz_caller;

static inline const char *wootz_text_(const wootz_facts *facts, size_t index) {
  const uint64_t *distances = (const uint64_t *)((uintptr_t)facts + (size_t)facts->texts);
  return (const char *)facts + (size_t)distances[index];
}

static inline const char *wootz_status_text_(const wootz_facts *facts, int status) {
  const size_t check = (size_t)status - WOOTZ_FIRST_CHECK;
  if (status >= WOOTZ_FIRST_CHECK && check < facts->num_checks) return wootz_text_(facts, check);
  switch (status) {
    case WOOTZ_WRONG_LIBRARY: return "the library has other arguments or results than the program was built for";
    case WOOTZ_OUT_OF_MEMORY: return "the library needs more scratch than it is given, and the system has none";
    default: return wootz_message(status);
  }
}

/* Threads may do this at once, since they store the same. */
static inline void wootz_name_kernels_(const wootz_facts *facts, const char **names, size_t count) {
  for (size_t i = 0; i < count; i++) {
    const char *name = i < facts->num_counters ? wootz_text_(facts, (size_t)facts->num_checks + i) : "";
#ifdef __GNUC__
    if (__atomic_load_n(&names[i], __ATOMIC_ACQUIRE) != name) __atomic_store_n(&names[i], name, __ATOMIC_RELEASE);
#else
    ((const char *volatile *)names)[i] = name;
#endif
  }
}

#ifdef __cplusplus
}
#endif
#endif
