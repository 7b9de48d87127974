#include "kred/Runtime/Arena.h"

using namespace kred;

static size_t getPadding(const void *address, size_t alignment) {
  return -reinterpret_cast<uintptr_t>(address) % alignment;
}

Arena::Arena(void *memory, size_t bytes, bool isFixed) : isFixed(isFixed) {
  size_t padding = std::min(bytes, getPadding(memory, kMostAlignment));
  base = static_cast<char *>(memory) + padding;
  capacity = bytes - padding;
  current = this;
}

char *Arena::spill(size_t bytes, size_t alignment, void *&heap) {
  heap = std::malloc(sizeof(Header) + alignment + bytes);
  if (!heap)
    return nullptr;
  char *first = static_cast<char *>(heap) + sizeof(Header);
  return first + getPadding(first, alignment);
}

void Arena::dropFreeBlocks() {
  while (top && top->isFree) {
    void *heap = top->heap;
    used = top->start;
    top = top->below;
    if (heap)
      std::free(heap);
  }
}

void kred::failToAllocate() { throw std::bad_alloc(); }
