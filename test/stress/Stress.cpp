// Drives the C API from several threads under the sanitizers. They cannot see into generated code,
// so every array lies against a page that faults.

#include "kred-c/Private.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <numeric>
#include <random>
#include <string>
#include <sys/mman.h>
#include <thread>
#include <vector>

namespace {

kred_private_text text(std::string_view view) { return {view.data(), view.size()}; }

void require(bool holds, const char *what) {
  if (holds)
    return;
  kred_private_text error = kred_private_get_error();
  std::fprintf(stderr, "FAILED: %s (%.*s)\n", what, static_cast<int>(error.size), error.data);
  std::abort();
}

class Guarded {
public:
  Guarded(size_t bytes, bool atEnd) : size((bytes / kPage + 3) * kPage) {
    base = static_cast<char *>(mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    require(mprotect(base + kPage, size - 2 * kPage, PROT_READ | PROT_WRITE) == 0, "mprotect");
    data = atEnd ? base + size - kPage - bytes : base + kPage;
  }
  Guarded(const Guarded &) = delete;
  Guarded &operator=(const Guarded &) = delete;
  ~Guarded() { munmap(base, size); }

  void *data;

private:
  static constexpr size_t kPage = 4096;
  size_t size;
  char *base;
};

struct Points {
  Points(int64_t items, int64_t rows, int64_t width, std::mt19937 &random)
      : shape{items, rows, width}, strides{rows * width * 4, width * 4, 4},
        memory(items * rows * width * 4, random() % 2 == 0) {
    std::generate_n(static_cast<float *>(memory.data), items * rows * width,
                    [&] { return std::generate_canonical<float, 24>(random); });
  }
  kred_private_array array() const { return {memory.data, 3, shape, strides, 0, 0}; }
  double at(int64_t item, int64_t row, int64_t feature) const {
    return static_cast<const float *>(
        memory.data)[(item % shape[0] * shape[1] + row) * shape[2] + feature];
  }

  int64_t shape[3], strides[3];
  Guarded memory;
};

struct Case {
  const char *reduction;
  int64_t width, k;
  /// The first result's first element, from the terms.
  double (*reduce)(const std::vector<double> &);
};

double least(const std::vector<double> &terms) {
  return *std::min_element(terms.begin(), terms.end());
}
double sum(const std::vector<double> &terms) {
  return std::accumulate(terms.begin(), terms.end(), 0.0);
}
double logSumExp(const std::vector<double> &terms) {
  return std::log(std::accumulate(terms.begin(), terms.end(), 0.0, [](double total, double term) {
    return total + std::exp(term);
  }));
}

using Kernel = std::unique_ptr<kred_private_kernel, decltype(&kred_private_release)>;

/// Has a term to hoist on each side.
Kernel compile(const Case &test) {
  std::string x = "x=Vi(" + std::to_string(test.width) + ")",
              y = "y=Vj(" + std::to_string(test.width) + ")";
  const kred_private_text aliases[] = {text(x), text(y)};
  const kred_private_text reduction = text(test.reduction);
  const kred_private_formula formula{text("SqDist(x, y) + Sum(x) + Sum(y)"),
                                     aliases,
                                     2,
                                     &reduction,
                                     1,
                                     1,
                                     test.k,
                                     {},
                                     0,
                                     text("block")};
  kred_private_kernel *kernel = nullptr;
  require(kred_private_from_formula(&formula, nullptr, &kernel) == KRED_PRIVATE_OK, "compile");
  return {kernel, kred_private_release};
}

std::vector<double> computeTerms(const Points &x, const Points &y, int64_t item, int64_t row) {
  std::vector<double> terms(y.shape[1]);
  for (int64_t column = 0; column < y.shape[1]; ++column) {
    for (int64_t feature = 0; feature < y.shape[2]; ++feature) {
      double a = x.at(item, row, feature), b = y.at(item, column, feature);
      terms[column] += (a - b) * (a - b) + a + b;
    }
  }
  return terms;
}

void checkValue(const Case &test, const std::vector<double> &terms, double got) {
  double expected = test.reduce(terms);
  require(std::abs(got - expected) <= 1e-5 * std::max(1.0, expected), test.reduction);
}

void checkOneCall(const Case &test, const Kernel &kernel, std::mt19937 &random) {
  auto upTo = [&](int64_t most) { return std::uniform_int_distribution<int64_t>(1, most)(random); };
  bool fewRows = upTo(4) == 1;
  int64_t items = upTo(2), rows = upTo(fewRows ? 3 : 300),
          columns = test.k + upTo(fewRows ? 60'000 / test.width : 200);
  Points x(items, rows, test.width, random), y(upTo(items), columns, test.width, random);
  const kred_private_array arguments[] = {x.array(), y.array()};
  int64_t perRow = std::max<int64_t>(test.k, 1);
  Guarded values(items * rows * perRow * 4, true), indices(items * rows * perRow * 8, true);
  void *const results[] = {values.data, indices.data};
  require(kred_private_run(kernel.get(), 4, arguments, 2, results, nullptr, nullptr) ==
              KRED_PRIVATE_OK,
          "run");

  for (int64_t row : {int64_t{0}, upTo(rows) - 1, rows - 1}) {
    int64_t item = upTo(items) - 1;
    checkValue(test, computeTerms(x, y, item, row),
               static_cast<float *>(values.data)[(item * rows + row) * perRow]);
  }
}

/// With equal cotangents, each side's gradient sums to a figure that follows from the terms alone.
void checkGradients(const Case &test, const Kernel &kernel, std::mt19937 &random) {
  auto upTo = [&](int64_t most) { return std::uniform_int_distribution<int64_t>(1, most)(random); };
  const int64_t wrt[] = {0, 1};
  kred_private_kernel *derived = nullptr;
  require(kred_private_derive(kernel.get(), text("vjp"), {wrt, 2}, {}, nullptr, &derived) ==
              KRED_PRIVATE_OK,
          "derive");
  const Kernel gradient(derived, kred_private_release);
  for (int repeat = 0; repeat < 8; ++repeat) {
    int64_t items = upTo(3), rows = upTo(repeat % 2 == 0 ? 1500 : 40),
            slots = std::max<int64_t>(test.k, 1);
    int64_t columns = test.k + upTo(repeat % 2 == 0 ? 100 : 20'000 / test.width),
            shared = repeat % 3 == 0 ? 1 : items;
    Points x(items, rows, test.width, random), y(shared, columns, test.width, random),
        ones(items, rows, slots, random);
    std::fill_n(static_cast<float *>(ones.memory.data), items * rows * slots, 1.0F);
    const kred_private_array arguments[] = {x.array(), y.array(), ones.array()};
    const int64_t sizes[] = {items * rows * test.width, shared * columns * test.width};
    Guarded ofX(sizes[0] * 4, true), ofY(sizes[1] * 4, true);
    void *const results[] = {ofX.data, ofY.data};
    require(kred_private_run(gradient.get(), 4, arguments, 3, results, nullptr, nullptr) ==
                KRED_PRIVATE_OK,
            "gradient");

    // The distance's share cancels between x and y. Sum(x) + Sum(y) leaves 2 for each feature.
    double total = 0,
           terms = static_cast<double>(items * rows * (test.reduce == sum ? columns : slots));
    for (int side : {0, 1})
      total = std::accumulate(static_cast<float *>(results[side]),
                              static_cast<float *>(results[side]) + sizes[side], total);
    require(std::abs(total / (2 * terms * static_cast<double>(test.width)) - 1) <= 1e-4,
            test.reduction);
  }
}

/// Bands of rows, low and tall, each against one run of columns.
void checkRanges(const Case &test, const Kernel &kernel, std::mt19937 &random) {
  auto upTo = [&](int64_t most) { return std::uniform_int_distribution<int64_t>(1, most)(random); };
  kred_private_kernel *restricted = nullptr;
  require(kred_private_add_ranges(kernel.get(), nullptr, &restricted) == KRED_PRIVATE_OK, "ranges");
  const Kernel sparse(restricted, kred_private_release);
  for (int repeat = 0; repeat < 8; ++repeat) {
    int64_t rows = upTo(900), columns = test.k + upTo(1500), perRow = std::max<int64_t>(test.k, 1);
    std::vector<std::array<int64_t, 4>> blocks;
    for (int64_t row = 0; row < rows; row = blocks.back()[1]) {
      int64_t end = upTo(2) == 1 ? columns : upTo(columns);
      blocks.push_back(
          {row, std::min(rows, row + upTo(upTo(8) == 1 ? 300 : 6)), upTo(end) - 1, end});
    }
    Points x(1, rows, test.width, random), y(1, columns, test.width, random);
    const int64_t shape[] = {static_cast<int64_t>(blocks.size()), 4}, strides[] = {32, 8};
    const kred_private_array arguments[] = {
        x.array(), y.array(), {blocks.data(), 2, shape, strides, 1, 0}};
    Guarded values(rows * perRow * 4, true), indices(rows * perRow * 8, true);
    void *const results[] = {values.data, indices.data};
    require(kred_private_run(sparse.get(), 4, arguments, 3, results, nullptr, nullptr) ==
                KRED_PRIVATE_OK,
            "sparse run");
    for (auto [row, rowsEnd, first, end] : blocks) {
      std::vector<double> terms = computeTerms(x, y, 0, row);
      checkValue(test, {terms.begin() + first, terms.begin() + end},
                 static_cast<float *>(values.data)[row * perRow]);
    }
  }
}

void checkInterruption(const Kernel &kernel, unsigned seed) {
  std::mt19937 random(seed);
  Points x(1, 1'000'000, 3, random);
  const kred_private_array arguments[] = {x.array(), x.array()};
  Guarded values(4'000'000, true);
  const kred_private_poll poll{
      [](void *, double progress) { return static_cast<int>(progress >= 0); }, nullptr};
  require(kred_private_run(kernel.get(), 4, arguments, 2, &values.data, nullptr, &poll) ==
              KRED_PRIVATE_INTERRUPTED,
          "interrupt");
  require(kred_private_run(kernel.get(), 4, arguments, 1, &values.data, nullptr, &poll) ==
              KRED_PRIVATE_BAD_CALL,
          "argument count");
}

} // namespace

int main() {
  setenv("KRED_CACHE_SIZE", "0", 1);
  setenv("KRED_VERIFY_PASSES", "1", 1);
  require(kred_private_set_num_threads(3) == KRED_PRIVATE_OK, "threads");
  const Case cases[] = {
      {"Sum", 3, 0, sum},          {"Sum", 37, 0, sum},           {"LogSumExp", 1, 0, logSumExp},
      {"Min_ArgMin", 8, 0, least}, {"KMin_ArgKMin", 2, 5, least}, {"KMin_ArgKMin", 9, 40, least}};
  unsigned seed = 0;
  for (const char *target : {"avx512-amd", "avx512", "avx2", "portable", "avx512-emulated"}) {
    if (kred_private_set_target(text(target)) != KRED_PRIVATE_OK) {
      std::printf("this host cannot run %s\n", target);
      continue;
    }
    for (const char *schedule : {"rows", "columns"}) {
      require(kred_private_set_schedule(text(schedule)) == KRED_PRIVATE_OK, "schedule");
      for (const Case &test : cases) {
        Kernel kernel = compile(test);
        auto call = [&](unsigned own) {
          std::mt19937 random(own);
          for (int repeat = 0; repeat < 25; ++repeat)
            checkOneCall(test, kernel, random);
        };
        std::thread other(call, seed++);
        call(seed++);
        other.join();
        std::mt19937 random(seed++);
        checkGradients(test, kernel, random);
        checkRanges(test, kernel, random);
      }
      checkInterruption(compile(cases[0]), seed);
    }
    std::printf("%s passed\n", target);
  }
}
