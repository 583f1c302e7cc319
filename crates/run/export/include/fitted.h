/* Gives the objects of a class as much scratch as the library that is linked needs. */
#if defined(__cplusplus) && !defined(WOOTZ_CLASS_2)
#define WOOTZ_CLASS_2

namespace wootz {

struct FittedLibrary {
  FittedLibrary(const wootz_library *built, size_t scratch_bytes, decltype(wootz_library::run) run)
      : library(*built), buffers(built->buffers, built->buffers + built->num_buffers) {
    buffers.back().bytes = scratch_bytes;
    library.buffers = buffers.data();
    library.run = run;
  }

  wootz_library library;
  std::vector<wootz_buffer> buffers;
};

}  // namespace wootz
#endif
