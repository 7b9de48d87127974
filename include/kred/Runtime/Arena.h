// All the memory of one call, from its small lists to its working buffers.

#ifndef KRED_RUNTIME_ARENA_H
#define KRED_RUNTIME_ARENA_H

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <new>
#include <vector>

namespace kred {

/// A stack of blocks, which serves its thread for as long as it lives. A freed block is reused once
/// those above it are free too. So the room that a call needs follows from the order of its
/// requests, and a rehearsal can measure it. What does not fit comes from the heap.
class Arena {
public:
  static constexpr size_t kMostAlignment = 64;

  /// A working buffer must not come from the heap if `isFixed`.
  Arena(void *memory, size_t bytes, bool isFixed);
  /// For a call that only makes its requests: it computes nothing, and writes to no buffer.
  static Arena forRehearsal() { return {}; }
  Arena(const Arena &) = delete;
  Arena &operator=(const Arena &) = delete;
  ~Arena() { current = outer; }

  /// The memory, at any address, that would have held all blocks so far.
  size_t getNeededBytes() const { return peak + kMostAlignment - 1; }
  bool isShort() const { return isFixed && peak > capacity; }

  static bool isRehearsal() { return current && current->rehearses; }
  /// Whether the call must make the same requests as a rehearsal.
  static bool isPlanned() { return current && (current->rehearses || current->isFixed); }
  static bool hasRunShort() { return current && current->isShort(); }

  /// From the thread's arena, if it has one. Null if the heap refuses.
  static void *allocate(size_t bytes, size_t alignment) {
    Arena *arena = current;
    size_t start = arena ? arena->used : 0,
           offset = (start + sizeof(Header) + alignment - 1) & -alignment;
    void *heap = nullptr;
    char *block = arena && offset + bytes <= arena->capacity ? arena->base + offset
                                                             : spill(bytes, alignment, heap);
    if (!block)
      return nullptr;
    auto *header = new (block - sizeof(Header)) Header{arena, nullptr, heap, start, false};
    if (arena) {
      header->below = arena->top;
      arena->top = header;
      arena->used = offset + bytes;
      arena->peak = std::max(arena->peak, arena->used);
    }
    return block;
  }

  static void release(void *block) {
    Header *header = static_cast<Header *>(block) - 1;
    header->isFree = true;
    if (!header->arena)
      std::free(header->heap);
    else if (header->arena->top == header)
      header->arena->dropFreeBlocks();
  }

private:
  struct Header {
    Arena *arena;
    Header *below;
    void *heap;
    size_t start;
    bool isFree;
  };

  Arena() : Arena(nullptr, 0, false) { rehearses = true; }
  static char *spill(size_t bytes, size_t alignment, void *&heap);
  void dropFreeBlocks();

  static inline thread_local Arena *current = nullptr;

  Arena *outer = current;
  char *base = nullptr;
  size_t capacity = 0, used = 0, peak = 0;
  Header *top = nullptr;
  bool isFixed, rehearses = false;
};

/// Room on the stack for the lists of most calls, and for the buffers of small ones.
class StackArena {
public:
  StackArena() : arena(memory, sizeof memory, /*isFixed=*/false) {}

private:
  alignas(Arena::kMostAlignment) char memory[12 << 10];
  Arena arena;
};

/// Throws std::bad_alloc, for code that is built without exceptions too.
[[noreturn]] void failToAllocate();

template <typename Item> struct ArenaAllocator {
  using value_type = Item; // NOLINT(readability-identifier-naming)

  ArenaAllocator() = default;
  template <typename Other> ArenaAllocator(const ArenaAllocator<Other> &) {}

  Item *allocate(size_t count) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression)
    if (void *block = Arena::allocate(count * sizeof(Item), alignof(std::max_align_t)))
      return static_cast<Item *>(block);
    failToAllocate();
  }
  void deallocate(Item *items, size_t) { Arena::release(static_cast<void *>(items)); }

  bool operator==(const ArenaAllocator &) const { return true; }
  bool operator!=(const ArenaAllocator &) const { return false; }
};

// One of these that is filled during a call must not outlive it.
template <typename Item> using List = std::vector<Item, ArenaAllocator<Item>>;
template <typename Key, typename Value>
using Table = std::map<Key, Value, std::less<Key>, ArenaAllocator<std::pair<const Key, Value>>>;

} // namespace kred

#endif // KRED_RUNTIME_ARENA_H
