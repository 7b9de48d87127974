/* Bad input gives a status and a message, and leaves the kernel fit for use. */

#include "Support.h"

#include <stdlib.h>
#include <string.h>

static kred_kernel *made;

/* A function that fails must clear it. */
static kred_kernel **spoiled(void) {
  made = (kred_kernel *)&made;
  return &made;
}

#define MAKES_NOTHING(call, status, words) (FAILS(call, status, words), CHECK(!made))

static void testNullPointers(const kred_kernel *kernel, Problem *p) {
  const kred_formula formula = describeFormula(GAUSSIAN, NULL);
  const kred_array *arguments = p->arguments;
  const size_t wrt = 0;
  const char *ir = NULL;
  size_t count = 0;
  kred_slot slot;
  MAKES_NOTHING(kred_compile(NULL, spoiled()), KRED_BAD_CALL, "null");
  FAILS(kred_compile(&formula, NULL), KRED_BAD_CALL, "null");
  MAKES_NOTHING(kred_compile_ir(NULL, 5, spoiled()), KRED_BAD_CALL, "null");
  FAILS(kred_compile_ir("", 0, NULL), KRED_BAD_CALL, "null");
  MAKES_NOTHING(kred_vjp(NULL, &wrt, 1, spoiled()), KRED_BAD_CALL, "null");
  MAKES_NOTHING(kred_vjp(kernel, NULL, 1, spoiled()), KRED_BAD_CALL, "null");
  FAILS(kred_vjp(kernel, &wrt, 1, NULL), KRED_BAD_CALL, "null");
  MAKES_NOTHING(kred_jvp(NULL, &wrt, 1, spoiled()), KRED_BAD_CALL, "null");
  MAKES_NOTHING(kred_jvp(kernel, NULL, 1, spoiled()), KRED_BAD_CALL, "null");
  FAILS(kred_jvp(kernel, &wrt, 1, NULL), KRED_BAD_CALL, "null");
  MAKES_NOTHING(kred_with_ranges(NULL, spoiled()), KRED_BAD_CALL, "null");
  FAILS(kred_with_ranges(kernel, NULL), KRED_BAD_CALL, "null");
  FAILS(kred_get_ir(NULL, &ir), KRED_BAD_CALL, "null");
  FAILS(kred_get_ir(kernel, NULL), KRED_BAD_CALL, "null");
  FAILS(kred_count_slots(NULL, &count, &count), KRED_BAD_CALL, "null");
  FAILS(kred_count_slots(kernel, NULL, &count), KRED_BAD_CALL, "null");
  FAILS(kred_count_slots(kernel, &count, NULL), KRED_BAD_CALL, "null");
  FAILS(kred_describe_argument(NULL, 0, &slot), KRED_BAD_CALL, "null");
  FAILS(kred_describe_argument(kernel, 0, NULL), KRED_BAD_CALL, "null");
  FAILS(kred_describe_result(NULL, 0, &slot), KRED_BAD_CALL, "null");
  FAILS(kred_describe_result(kernel, 0, NULL), KRED_BAD_CALL, "null");
  FAILS(kred_infer(NULL, arguments, 4, &p->result, 1), KRED_BAD_CALL, "null");
  FAILS(kred_infer(kernel, NULL, 4, &p->result, 1), KRED_BAD_CALL, "null");
  FAILS(kred_infer(kernel, arguments, 4, NULL, 1), KRED_BAD_CALL, "null");
  FAILS(kred_workspace_size(NULL, arguments, 4, &p->result, 1, NULL, &count), KRED_BAD_CALL,
        "null");
  FAILS(kred_workspace_size(kernel, NULL, 4, &p->result, 1, NULL, &count), KRED_BAD_CALL, "null");
  FAILS(kred_workspace_size(kernel, arguments, 4, NULL, 1, NULL, &count), KRED_BAD_CALL, "null");
  FAILS(kred_workspace_size(kernel, arguments, 4, &p->result, 1, NULL, NULL), KRED_BAD_CALL,
        "null");
  FAILS(kred_run(NULL, arguments, 4, &p->result, 1, NULL), KRED_BAD_CALL, "null");
  FAILS(kred_run(kernel, NULL, 4, &p->result, 1, NULL), KRED_BAD_CALL, "null");
  FAILS(kred_run(kernel, arguments, 4, NULL, 1, NULL), KRED_BAD_CALL, "null");
}

/* Compiles the Gaussian sum after one change to `f`. */
#define BAD_FORMULA(change, status, words)                                                         \
  do {                                                                                             \
    kred_formula f = describeFormula(GAUSSIAN, NULL);                                              \
    (change);                                                                                      \
    MAKES_NOTHING(kred_compile(&f, spoiled()), status, words);                                     \
  } while (0)

static void testFormulas(void) {
  const char *const withNull[] = {"x = Vi(3)", NULL, "b = Vj(2)", "g = Pm(1)"};
  const char *const misspelt[] = {"x = Vi(3)", "y = Vk(3)", "b = Vj(2)", "g = Pm(1)"};
  BAD_FORMULA(f.formula = NULL, KRED_BAD_CALL, "null");
  BAD_FORMULA(f.aliases = NULL, KRED_BAD_CALL, "null");
  BAD_FORMULA(f.aliases = withNull, KRED_BAD_CALL, "null");
  BAD_FORMULA(f.size = 0, KRED_BAD_VALUE, "size");
  BAD_FORMULA(f.aliases = misspelt, KRED_BAD_VALUE, "Vk");
  BAD_FORMULA(f.formula = "", KRED_BAD_VALUE, "");
  BAD_FORMULA(f.formula = "Exp(x", KRED_BAD_VALUE, "never closed");
  BAD_FORMULA(f.formula = "x + b", KRED_BAD_VALUE, "width");
  BAD_FORMULA(f.formula = "x + \xff\xfe", KRED_BAD_VALUE, "");
  BAD_FORMULA(f.reduction = "Median", KRED_BAD_VALUE, "Median");
  BAD_FORMULA(f.reduction = "Sum,,Min", KRED_BAD_VALUE, "");
  BAD_FORMULA(f.reduction = "KMin", KRED_BAD_VALUE, "KMin");
  BAD_FORMULA((f.reduction = "KMin", f.k = -1), KRED_BAD_VALUE, "");
  BAD_FORMULA((f.reduction = "KMin", f.k = INT64_MAX), KRED_BAD_VALUE, "");
  BAD_FORMULA(f.weight = "b", KRED_BAD_VALUE, "weight");
  BAD_FORMULA(f.accumulate = "exactly", KRED_BAD_VALUE, "exactly");
}

static void testIR(const kred_kernel *kernel) {
  const char *ir = NULL;
  OK(kred_get_ir(kernel, &ir));
  size_t bytes = strlen(ir);
  MAKES_NOTHING(kred_compile_ir("", 0, spoiled()), KRED_BAD_VALUE, "");
  MAKES_NOTHING(kred_compile_ir("not IR", 6, spoiled()), KRED_BAD_VALUE, "");
  MAKES_NOTHING(kred_compile_ir(ir, bytes / 2, spoiled()), KRED_BAD_VALUE, "");

  char *newer = allocate((int64_t)bytes + 1, 1);
  memcpy(newer, ir, bytes + 1);
  char *version = strstr(newer, "kred.version = ");
  CHECK(version);
  version[strlen("kred.version = ")] = '9';
  MAKES_NOTHING(kred_compile_ir(newer, bytes, spoiled()), KRED_BAD_VALUE, "version");
  free(newer);
}

static void testPositions(const kred_kernel *kernel) {
  const size_t past[] = {4}, huge[] = {SIZE_MAX}, twice[] = {1, 1};
  kred_kernel *indices = compileFormula("SqDist(x, y)", "ArgMin", 0);
  kred_slot slot;
  FAILS(kred_describe_argument(kernel, 4, &slot), KRED_BAD_VALUE, "4");
  FAILS(kred_describe_result(kernel, 1, &slot), KRED_BAD_VALUE, "1");
  MAKES_NOTHING(kred_vjp(kernel, past, 1, spoiled()), KRED_BAD_VALUE, "4");
  MAKES_NOTHING(kred_jvp(kernel, huge, 1, spoiled()), KRED_BAD_VALUE, "");
  MAKES_NOTHING(kred_vjp(kernel, twice, 2, spoiled()), KRED_BAD_VALUE, "");
  MAKES_NOTHING(kred_vjp(kernel, twice, 0, spoiled()), KRED_BAD_VALUE, "");
  MAKES_NOTHING(kred_vjp(indices, twice, 1, spoiled()), KRED_BAD_VALUE, "");
  kred_release(indices);
}

/* Runs after one change to `c`, a copy of the problem, or to the options `o`. */
#define BAD_RUN(change, status, words)                                                             \
  do {                                                                                             \
    Problem c = *p;                                                                                \
    kred_options o = defaultOptions();                                                             \
    (change);                                                                                      \
    FAILS(kred_run(kernel, c.arguments, 4, &c.result, 1, &o), status, words);                      \
  } while (0)

static void testArrays(const kred_kernel *kernel, Problem *p) {
  const int64_t odd[] = {25, 8}, gapped[] = {32, 8};
  const kred_array vast = {
      .data = p->x, .dtype = KRED_FLOAT64, .rank = 4, .shape = {INT64_MAX, INT64_MAX, 6, 3}};
  FAILS(kred_run(kernel, p->arguments, 3, &p->result, 1, NULL), KRED_BAD_CALL, "4 arguments");
  FAILS(kred_run(kernel, p->arguments, 4, &p->result, 0, NULL), KRED_BAD_CALL, "result");
  FAILS(kred_infer(kernel, p->arguments, 4, &p->result, 0), KRED_BAD_CALL, "result");
  BAD_RUN(c.arguments[1].data = NULL, KRED_BAD_CALL, "'y'");
  BAD_RUN(c.arguments[1].dtype = 0, KRED_BAD_CALL, "'y'");
  BAD_RUN(c.arguments[1].dtype = KRED_INT64, KRED_BAD_CALL, "'y'");
  BAD_RUN(c.arguments[1].dtype = KRED_FLOAT32, KRED_BAD_CALL, "'y'");
  BAD_RUN(c.arguments[1].data = (char *)c.y + 1, KRED_BAD_VALUE, "multiples of 8");
  BAD_RUN(c.arguments[1].strides = odd, KRED_BAD_VALUE, "'y'");
  BAD_RUN(c.arguments[1].rank = -1, KRED_BAD_VALUE, "'y'");
  BAD_RUN(c.arguments[1].rank = 1, KRED_BAD_VALUE, "'y'");
  BAD_RUN(c.arguments[1].rank = KRED_MAX_RANK + 1, KRED_BAD_VALUE, "'y'");
  BAD_RUN(c.arguments[1].shape[1] = 2, KRED_BAD_VALUE, "'y'");
  BAD_RUN(c.arguments[2].shape[0] = 6, KRED_BAD_VALUE, "'b' has 6 rows");
  BAD_RUN(c.arguments[0].shape[0] = -1, KRED_BAD_VALUE, "'x'");
  BAD_RUN(c.arguments[0].on_device = 1, KRED_BAD_VALUE, "'x'");
  BAD_RUN(c.result.data = NULL, KRED_BAD_CALL, "result");
  BAD_RUN(c.result.dtype = KRED_FLOAT32, KRED_BAD_CALL, "result");
  BAD_RUN(c.result.data = (char *)c.out + 1, KRED_BAD_VALUE, "multiples of 8");
  BAD_RUN(c.result.shape[0] = 5, KRED_BAD_VALUE, "result");
  BAD_RUN(c.result.rank = 1, KRED_BAD_VALUE, "result");
  BAD_RUN(c.result.rank = KRED_MAX_RANK + 1, KRED_BAD_VALUE, "result");
  BAD_RUN(c.result.strides = gapped, KRED_BAD_VALUE, "dense");
  BAD_RUN(c.result.data = c.x, KRED_BAD_VALUE, "overlaps");
  BAD_RUN(c.result.on_device = 1, KRED_BAD_VALUE, "result");

  Problem c = *p;
  c.arguments[0] = vast;
  CHECK(kred_run(kernel, c.arguments, 4, &c.result, 1, NULL) != KRED_OK);
}

/* A result of a k-min has one axis more than the arguments. */
static void testTooManyAxes(Problem *p) {
  kred_kernel *kernel = compileFormula("x - y", "KMin", 2);
  Problem c = *p;
  c.arguments[0] = (kred_array){
      .data = p->x, .dtype = KRED_FLOAT64, .rank = 8, .shape = {1, 1, 1, 1, 1, 1, 6, 3}};
  FAILS(kred_infer(kernel, c.arguments, 4, &c.result, 1), KRED_BAD_VALUE, "axes");
  kred_release(kernel);
}

static void testRanges(const kred_kernel *kernel, Problem *p) {
  const int64_t blocks[][2][4] = {
      {{0, 7, 0, 1}}, {{0, 1, -1, 1}}, {{2, 1, 0, 1}}, {{0, 3, 0, 3}, {2, 4, 2, 4}}};
  kred_kernel *restricted = NULL;
  size_t bytes = 0;
  OK(kred_with_ranges(kernel, &restricted));
  for (size_t n = 0; n < COUNT(blocks); ++n) {
    p->arguments[4] = kred_matrix(blocks[n], KRED_INT64, 2, 4);
    FAILS(kred_run(restricted, p->arguments, 5, &p->result, 1, NULL), KRED_BAD_VALUE, "block");
  }
  p->arguments[4].data = NULL;
  FAILS(kred_workspace_size(restricted, p->arguments, 5, &p->result, 1, NULL, &bytes),
        KRED_BAD_CALL, "null");
  kred_release(restricted);
}

static void testOptions(const kred_kernel *kernel, Problem *p) {
  static double roomy[1 << 14];
  char tooShort[8];
  BAD_RUN(o.size = 0, KRED_BAD_VALUE, "size");
  BAD_RUN(o.size = sizeof o - 1, KRED_BAD_VALUE, "size");
  BAD_RUN(o.device = -1, KRED_BAD_VALUE, "device");
  BAD_RUN(o.threads = -1, KRED_BAD_VALUE, "threads");
  BAD_RUN((o.workspace = c.result.data = roomy, o.workspace_bytes = sizeof roomy), KRED_BAD_VALUE,
          "overlaps");
  BAD_RUN(o.workspace_bytes = 64, KRED_BAD_CALL, "null");
  BAD_RUN((o.workspace = tooShort, o.workspace_bytes = sizeof tooShort), KRED_SHORT_WORKSPACE,
          "workspace");
}

/* A program built against a later header works until it sets a member that this library lacks. */
static void testLaterHeader(const kred_kernel *kernel, Problem *p) {
  struct {
    kred_options known;
    int64_t later;
  } options = {defaultOptions(), 0};
  struct {
    kred_formula known;
    int64_t later;
  } formula = {describeFormula(GAUSSIAN, NULL), 0};
  options.known.size = sizeof options;
  formula.known.size = sizeof formula;
  OK(kred_compile(&formula.known, &made));
  runGaussian(made, p, &options.known);
  kred_release(made);

  options.later = formula.later = 1;
  MAKES_NOTHING(kred_compile(&formula.known, spoiled()), KRED_UNSUPPORTED, "");
  FAILS(kred_run(kernel, p->arguments, 4, &p->result, 1, &options.known), KRED_UNSUPPORTED, "");
  FAILS(kred_check_abi(0), KRED_BAD_VALUE, "KRED_ABI_VERSION");
  FAILS(kred_check_abi(KRED_ABI_VERSION + 1), KRED_UNSUPPORTED, "ABI");
}

void testErrors(void) {
  kred_kernel *kernel = compileFormula(GAUSSIAN, NULL, 0);
  Problem p = makeProblem(6, 7, 0);
  testNullPointers(kernel, &p);
  testFormulas();
  testIR(kernel);
  testPositions(kernel);
  testArrays(kernel, &p);
  testTooManyAxes(&p);
  testRanges(kernel, &p);
  testOptions(kernel, &p);
  testLaterHeader(kernel, &p);
  runGaussian(kernel, &p, NULL);
  kred_release(kernel);
  freeProblem(&p);
}
