// Puts the work of one call on a stream.

#ifndef KRED_RUNTIME_CUDA_QUEUE_H
#define KRED_RUNTIME_CUDA_QUEUE_H

#include "../View.h"
#include "Driver.h"

namespace kred::cuda {

using Words = List<int64_t>;

inline int64_t toWord(const void *address) { return reinterpret_cast<int64_t>(address); }

/// A call is queued twice. The rehearsal loads its kernels and measures its workspace, so that
/// nothing is launched unless all can be.
///
/// After a failure, the functions here do nothing.
class Queue {
public:
  Queue(const DeviceScope &scope, Stream stream, const Variants &variants)
      : scope(scope), stream(stream), variants(variants) {}

  /// Ends the rehearsal.
  void start(char *workspace);
  bool isRehearsal() const { return rehearses; }
  bool isCapturing();
  int64_t getWorkspaceBytes() const { return peak; }

  /// Keeps the first failure. Returns whether there has been none.
  bool check(Status next);
  const Status &getStatus() const { return status; }

  /// Memory that is allocated during its life is reused afterwards, by later work on the stream.
  class Frame {
  public:
    explicit Frame(Queue &queue) : queue(queue), used(queue.used) {}
    Frame(const Frame &) = delete;
    Frame &operator=(const Frame &) = delete;
    ~Frame() { queue.used = used; }

  private:
    Queue &queue;
    int64_t used;
  };
  char *allocate(int64_t bytes);

  /// The kernels that follow run only if this flag is set by then; or, if it is null, always.
  void setGuard(const char *flag) { guard = flag; }
  void launch(Program &program, const std::string &name, int64_t blocks, int64_t threads,
              const Words &words);
  void launchHelper(const char *name, int64_t threads, Words words);
  /// Not guarded.
  void clear(char *memory, int64_t bytes);
  /// Copies a little host memory through kernels' parameters, which a graph captures by value.
  char *store(const void *host, int64_t bytes);

  /// Copies a work list: by `store` if it is short or a graph is being captured, else by `upload`.
  char *send(const Words &list);

  // These make the host wait.
  void upload(char *memory, const void *host, int64_t bytes);
  void download(void *host, const char *memory, int64_t bytes);
  void wait();

  const DeviceScope &scope;

private:
  bool acts() const { return !rehearses && !status.failed(); }
  void call(Enum result, const char *doing) { check(scope.driver->check(result, doing)); }

  Stream stream;
  const Variants &variants;
  Status status;
  bool rehearses = true;
  /// Any address but null will do for the rehearsal.
  uintptr_t base = 256;
  int64_t used = 0, peak = 0;
  const char *guard = nullptr;
  Program *helpers = nullptr;
};

/// A launch covers two batch axes.
struct BatchPart {
  int64_t countItems() const { return multiply(sizes[0], sizes[1]); }
  /// The three words of the view of this number.
  void addArray(size_t view, Words &words) const {
    words.insert(words.end(), arrays[view].begin(), arrays[view].end());
  }

  std::array<int64_t, 2> sizes;
  List<std::array<int64_t, 3>> arrays;
};

/// Joins the axes along which all views are regular, and goes through any past two in order.
void visitParts(const List<int64_t> &batch, const List<const View *> &views,
                const std::function<void(const BatchPart &)> &launch);
/// The same, with no allocation for a large closure.
template <typename Launch>
void forEachPart(const List<int64_t> &batch, const List<const View *> &views,
                 const Launch &launch) {
  visitParts(batch, views, std::cref(launch));
}

/// Copies items whose three axes have these sizes, and in `from` these strides, into dense ones.
void queueCopy(Queue &queue, const List<int64_t> &batch, const View &to, const View &from,
               int64_t elementBytes, std::array<int64_t, 3> sizes, std::array<int64_t, 3> strides);

} // namespace kred::cuda

#endif // KRED_RUNTIME_CUDA_QUEUE_H
