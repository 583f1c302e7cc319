/* The base of the classes that have tfcompile's interface. */
#if defined(__cplusplus) && !defined(WOOTZ_CLASS_1)
#define WOOTZ_CLASS_1

#include <sched.h>

#include <atomic>
#include <memory>
#include <string>
#include <vector>

namespace wootz {

enum PrimitiveType {
  TUPLE = 13,
@TYPES@
};

/* These two read like XLA's ShapeProto and ProgramShapeProto. */
class Shape {
 public:
  PrimitiveType element_type() const { return type_; }
  const std::vector<int64_t> &dimensions() const { return dimensions_; }
  int64_t dimensions(int axis) const { return dimensions_[size_t(axis)]; }
  int dimensions_size() const { return int(dimensions_.size()); }
  const std::vector<Shape> &tuple_shapes() const { return parts_; }
  const Shape &tuple_shapes(int index) const { return parts_[size_t(index)]; }
  int tuple_shapes_size() const { return int(parts_.size()); }

 private:
  friend class CompiledFunction;
  PrimitiveType type_ = TUPLE;
  std::vector<int64_t> dimensions_{};
  std::vector<Shape> parts_{};
};

class ProgramShape {
 public:
  const std::vector<Shape> &parameters() const { return parameters_; }
  const Shape &parameters(int index) const { return parameters_[size_t(index)]; }
  int parameters_size() const { return int(parameters_.size()); }
  /* A tuple of the results. */
  const Shape &result() const { return result_; }

 private:
  friend class CompiledFunction;
  std::vector<Shape> parameters_{};
  Shape result_{};
};

/* A library with its buffers. One thread at a time may use an object, and any number may have one each.
   Arguments are the feeds and then the variables. Results are the fetches and then the written variables. */
class CompiledFunction {
 public:
  enum class AllocMode {
    ARGS_VARIABLES_RESULTS_PROFILES_AND_TEMPS,
    /* You set the buffer of every argument and variable. */
    RESULTS_PROFILES_AND_TEMPS_ONLY,
    ARGS_RESULTS_PROFILES_AND_TEMPS = ARGS_VARIABLES_RESULTS_PROFILES_AND_TEMPS
  };

  virtual ~CompiledFunction() = default;
  CompiledFunction(const CompiledFunction &) = delete;
  CompiledFunction &operator=(const CompiledFunction &) = delete;
  CompiledFunction(CompiledFunction &&) = default;
  CompiledFunction &operator=(CompiledFunction &&) = default;

  /* Computes the results, and updates the written variables in place. A failure leaves them unchanged. */
  virtual bool Run() {
    options_.counters = counters_.data();
    status_ = library_->run(buffers_.data(), &options_);
    if (status_ == WOOTZ_OK) wootz_update_variables(library_, buffers_.data());
    return status_ == WOOTZ_OK;
  }
  /* Of the last run. */
  int status() const { return status_; }
  std::string error_msg() const { return status_ == WOOTZ_OK ? "" : library_->message(status_); }

  /* Takes an Eigen::ThreadPoolDevice. */
  template <class Device>
  void set_thread_pool(const Device *device) {
    options_.parallel_for = device ? &RunOn<Device> : nullptr;
    options_.pool = const_cast<Device *>(device);
  }
  void set_thread_pool(std::nullptr_t) { options_.parallel_for = nullptr; }
  /* For other pools, feeds and cancelling. */
  wootz_run_options *mutable_run_options() { return &options_; }
  /* One for each kernel, if the library was built to profile. */
  const std::vector<wootz_counter> &counters() const { return counters_; }

  int num_args() const { return int(library_->num_args - hidden_); }
  int num_results() const { return int(library_->num_results - hidden_); }
  int num_variables() const { return int(library_->num_variables - hidden_); }

  /* A buffer of yours needs only the alignment of its elements. */
  void set_arg_data(size_t index, const void *data) { buffers_[index] = const_cast<void *>(data); }
  void *arg_data(size_t index) { return buffers_[index]; }
  const void *arg_data(size_t index) const { return buffers_[index]; }
  int arg_size(int index) const { return int(library_->buffers[index].bytes); }
  void *result_data(size_t index) { return buffers_[library_->num_args + index]; }
  const void *result_data(size_t index) const { return buffers_[library_->num_args + index]; }
  int result_size(int index) const { return int(ResultEntries()[index].bytes); }
  void **args() { return buffers_.data(); }
  const void *const *args() const { return buffers_.data(); }
  void **results() { return args() + library_->num_args; }
  const void *const *results() const { return args() + library_->num_args; }

  /* A look-up gives -1 for an unknown name. A variable's index is its position among the arguments. */
  bool HasNameIndices() const { return true; }
  int LookupArgIndex(const std::string &name) const { return Find(library_->buffers, 0, NumFeeds(), name); }
  int LookupResultIndex(const std::string &name) const { return Find(ResultEntries(), 0, num_results(), name); }
  int LookupVariableIndex(const std::string &name) const {
    return Find(library_->buffers, NumFeeds(), num_args(), name);
  }
  /* These give null for an index out of range. The last counts among the variables. */
  const char *GetArgName(int index) const { return NameAt(library_->buffers, NumFeeds(), index); }
  const char *GetResultName(int index) const { return NameAt(ResultEntries(), num_results(), index); }
  const char *GetVariableName(int index) const {
    return NameAt(library_->buffers + NumFeeds(), num_variables(), index);
  }

  const ::wootz::ProgramShape *ProgramShape() const { return &shape_; }

 protected:
  /* With `is_random`, the last variable is the random state, which is not counted and is always allocated. */
  CompiledFunction(const wootz_library *library, bool is_random, AllocMode mode)
      : library_(library), hidden_(is_random), buffers_(library->num_buffers), counters_(library->num_counters) {
    const size_t first = mode == AllocMode::RESULTS_PROFILES_AND_TEMPS_ONLY ? size_t(num_args()) : 0;
    block_.reset(new unsigned char[wootz_block_bytes(library, first) + WOOTZ_ALIGNMENT]);
    const size_t slack = -reinterpret_cast<uintptr_t>(block_.get()) % WOOTZ_ALIGNMENT;
    wootz_lay_out(library, first, block_.get() + slack, buffers_.data());
    shape_.parameters_ = ShapesOf(library->buffers, num_args());
    shape_.result_.parts_ = ShapesOf(ResultEntries(), num_results());
  }

 private:
  int NumFeeds() const { return num_args() - num_variables(); }
  const wootz_buffer *ResultEntries() const { return library_->buffers + library_->num_args; }

  static int Find(const wootz_buffer *entries, int begin, int end, const std::string &name) {
    for (int i = begin; i < end; i++) {
      if (entries[i].name && name == entries[i].name) return i;
    }
    return -1;
  }

  static const char *NameAt(const wootz_buffer *entries, int count, int index) {
    if (index < 0 || index >= count) return nullptr;
    return entries[index].name ? entries[index].name : "";
  }

  static std::vector<Shape> ShapesOf(const wootz_buffer *entries, int count) {
    std::vector<Shape> shapes(static_cast<size_t>(count));
    for (size_t i = 0; i < shapes.size(); i++) {
      shapes[i].type_ = PrimitiveType(entries[i].type);
      shapes[i].dimensions_.assign(entries[i].dims, entries[i].dims + entries[i].rank);
    }
    return shapes;
  }

  /* The caller waits only for chunks that have begun, so a pool that is busy cannot hold it up. */
  template <class Device>
  static void RunOn(void *pool, wootz_task task, void *const *arguments, size_t chunks) noexcept {
    struct Job {
      std::atomic<size_t> next_chunk{0}, next_worker{0}, done{0};
    };
    const std::shared_ptr<Job> job = std::make_shared<Job>();
    const auto work = [job, task, arguments, chunks] {
      size_t worker = WOOTZ_NONE, chunk;
      while ((chunk = job->next_chunk++) < chunks) {
        if (worker == WOOTZ_NONE) worker = job->next_worker++;
        task(arguments, chunk, worker);
        job->done++;
      }
    };
    const Device *device = static_cast<const Device *>(pool);
    for (size_t i = 1; i < size_t(device->numThreads()) && i < chunks && i < WOOTZ_MAX_WORKERS; i++) {
      device->getPool()->Schedule(work);
    }
    work();
    while (job->done < chunks) sched_yield();
  }

  const wootz_library *library_;
  size_t hidden_;
  std::vector<void *> buffers_;
  std::vector<wootz_counter> counters_;
  std::unique_ptr<unsigned char[]> block_{};
  wootz_run_options options_{};
  ::wootz::ProgramShape shape_{};
  int status_ = WOOTZ_OK;
};

}  // namespace wootz

/* The names that code written for tfcompile uses. Define WOOTZ_NO_TENSORFLOW_NAMES if the same file
   also includes TensorFlow's or XLA's own headers. */
#ifndef WOOTZ_NO_TENSORFLOW_NAMES
namespace tensorflow {
using XlaCompiledCpuFunction = ::wootz::CompiledFunction;
using int8 = int8_t;
using int16 = int16_t;
using int32 = int32_t;
using int64 = int64_t;
using uint8 = uint8_t;
using uint16 = uint16_t;
using uint32 = uint32_t;
using uint64 = uint64_t;
}  // namespace tensorflow

namespace xla {
using ShapeProto = ::wootz::Shape;
using ProgramShapeProto = ::wootz::ProgramShape;
using PrimitiveType = ::wootz::PrimitiveType;
using ::wootz::TUPLE;
@ALIASES@
}  // namespace xla
#endif
#endif
