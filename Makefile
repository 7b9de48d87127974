# Every target does its own set-up. docs/development.md describes them.

PYTHON ?= python3
FUZZ_SECONDS ?= 600
BENCH_FLAGS ?=
PREFIX ?= /usr/local
# A folder for JUnit reports, if any are wanted.
REPORTS ?=
export PYTHON

BIN := .venv/bin
STAMPS := .venv/stamps
OLDEST := .cache/oldest-venv
OLDEST_FRAMEWORKS := .cache/oldest-frameworks-venv

# Under `make -j`, targets run side by side, but installs take turns and so do C++ builds: ninja already
# uses every core.
SETUP := mkdir -p .cache && flock .cache/setup.lock
COMPILE := flock .cache/compile.lock
CONFIGURE := cmake -G Ninja -S . -DPython_EXECUTABLE="$(CURDIR)/$(BIN)/python"

# Each worker holds torch, and some tests a few gigabytes.
ON_ALL_CORES := -n auto --maxprocesses 4 --dist worksteal
report = $(if $(REPORTS),--junitxml="$(REPORTS)/$(1).xml")

CXX_FILES = $(shell find include lib tools python/native python/kred/include examples test -name '*.cpp' -o -name '*.c' -o -name '*.h')
CMAKE_DOCS := dialect.md passes.md
LINT_CHECKS := lint-clang-format lint-ruff lint-ruff-format lint-mypy lint-docs lint-clang-tidy
SYSTEM_GROUPS := system-build system-lint system-sanitize system-bench

.PHONY: build demo bench gpu-bundle docs format clean lint $(LINT_CHECKS) $(SYSTEM_GROUPS) \
	build-docs build-sanitize \
	build-double test test-lit test-python test-full test-slow test-sanitize test-fuzz test-packaging test-oldest \
	test-frameworks test-oldest-frameworks test-embedding build-tsan install
.DELETE_ON_ERROR:

build: build/build.ninja
	$(COMPILE) ninja -C build
	cmake --install build --component python --prefix python

install: build
	for part in sdk mlir; do cmake --install build --prefix "$(PREFIX)" --component $$part || exit; done

demo: build $(STAMPS)/demo
	$(BIN)/python examples/demo.py

bench: build $(STAMPS)/bench $(STAMPS)/cuda | system-bench
	$(BIN)/python -m benchmarks $(BENCH_FLAGS)

gpu-bundle: build
	$(BIN)/python scripts/make_gpu_bundle.py dist/kred-gpu.tar.xz

docs: build build-docs
	cp $(addprefix build/docs/,$(CMAKE_DOCS)) docs/
	$(BIN)/python docs/generate_formulas.py

format: $(STAMPS)/lint | system-lint
	@clang-format-22 -i $(CXX_FILES)
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

clean:
	rm -rf build build-sanitize dist out python/kred/*.so

# Tests

test: test-lit test-python test-frameworks test-embedding

test-lit: build $(STAMPS)/test
	$(BIN)/lit -sv build/test

test-python: build build-double $(STAMPS)/test
	$(BIN)/python -m pytest $(ON_ALL_CORES) test/python $(call report,python)

test-embedding: build build-double $(STAMPS)/embedding
	$(BIN)/python -m pytest $(ON_ALL_CORES) test/embedding $(call report,embedding)

# With the venv $(1). Keras has one back end in a process. Each run goes ahead even if one before it has failed.
define test_frameworks
	status=0; \
	KERAS_BACKEND=tensorflow $(1)/bin/python -m pytest $(ON_ALL_CORES) test/frameworks $(call report,frameworks) || status=1; \
	for own in jax torch; do \
		KERAS_BACKEND=$$own $(1)/bin/python -m pytest $(ON_ALL_CORES) test/frameworks -m "keras and not full" \
			$(call report,keras-$$own) || status=1; \
	done; \
	exit $$status
endef

test-frameworks: build build-double $(STAMPS)/frameworks
	$(call test_frameworks,.venv)

# The longest part starts first, so that under `make -j2` the rest runs beside it.
# Packages come before any build, since they may upgrade the system's headers.
test-full: | system-sanitize
	$(MAKE) build build-sanitize build-tsan
	$(MAKE) test-slow test test-sanitize test-fuzz test-oldest test-oldest-frameworks test-packaging

test-slow: build build-double $(STAMPS)/frameworks
	$(BIN)/python -m pytest $(ON_ALL_CORES) test/python -m full
	$(BIN)/python -m pytest $(ON_ALL_CORES) test/frameworks -m full

test-sanitize: build-sanitize build-tsan $(STAMPS)/test
	$(BIN)/lit -sv build-sanitize/test
	build-sanitize/bin/kred-stress
	KRED_CACHE_SIZE=0 KRED_NUM_THREADS=4 build-sanitize/bin/kred-capi-asan
	KRED_CACHE_SIZE=0 KRED_NUM_THREADS=4 build/bin/kred-capi-tsan

# libFuzzer writes what it finds into the first folder, which keeps the seeds as they are.
test-fuzz: build-sanitize
	mkdir -p build-sanitize/corpus
	build-sanitize/bin/kred-fuzz-formula build-sanitize/corpus test/fuzz/corpus -dict=test/fuzz/formula.dict \
		-max_total_time=$(FUZZ_SECONDS) -artifact_prefix=build-sanitize/ -verbosity=0 -print_final_stats=1

test-packaging: build build-double $(STAMPS)/packaging
	$(COMPILE) $(BIN)/python -m pytest test/packaging

test-oldest: build build-double $(OLDEST)/stamp
	$(OLDEST)/bin/python -m pytest $(ON_ALL_CORES) test/python -m "not full and not gpu"

test-oldest-frameworks: build build-double $(OLDEST_FRAMEWORKS)/stamp
	$(call test_frameworks,$(OLDEST_FRAMEWORKS))

# Lint

lint: $(LINT_CHECKS)

lint-clang-format: | system-lint
	@clang-format-22 --dry-run --Werror $(CXX_FILES)

# examples/ahead includes a header that kred-compile writes.
lint-clang-tidy: build build-double | system-lint
	@mkdir -p build/lint && build/bin/kred-compile 'g * SqDist(x, y)' 'x=Vi(2)' 'y=Vj(2)' 'g=Pm(1)' \
		--dtype float64 --vjp x -o build/lint/density.o
	@CPATH="$(CURDIR)/build/lint" $(COMPILE) $(BIN)/python scripts/run_clang_tidy.py build $(filter-out %.h,$(CXX_FILES))

lint-ruff: $(STAMPS)/lint
	$(BIN)/ruff check

lint-ruff-format: $(STAMPS)/lint
	$(BIN)/ruff format --check

lint-mypy: $(STAMPS)/lint $(STAMPS)/build
	$(BIN)/mypy

lint-docs: build build-docs
	$(BIN)/python docs/generate_formulas.py --check
	@for page in $(CMAKE_DOCS); do \
		diff -u docs/$$page build/docs/$$page || { echo "docs/$$page is stale: run make docs"; exit 1; }; \
	done

# Set-up

$(SYSTEM_GROUPS): system-%:
	@$(SETUP) scripts/install_packages.sh $*

system-sanitize: system-build

# Creates the venv $(1), with the checkout's package importable from it.
define create_venv
	$(PYTHON) -m venv $(1)
	echo "$(CURDIR)/python" > "$$($(1)/bin/python -c 'import site; print(site.getsitepackages()[0])')/kred.pth"
endef

$(STAMPS)/venv: | system-build
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "error: kred needs Python 3.11 or later: run make PYTHON=/path/to/it" >&2; exit 1; }
	$(call create_venv,.venv)
	@mkdir -p $(@D) && touch $@

$(STAMPS)/%: requirements/%.txt $(STAMPS)/venv
	$(SETUP) $(BIN)/python -m pip install --quiet -r $<
	@touch $@

$(STAMPS)/test: requirements/demo.txt requirements/cuda.txt requirements/keops.txt
$(STAMPS)/frameworks $(STAMPS)/embedding: $(STAMPS)/test
$(STAMPS)/bench: requirements/keops.txt requirements/frameworks.txt

$(OLDEST)/stamp: $(addprefix requirements/,oldest.txt test.txt demo.txt cuda.txt keops.txt) | system-build
	$(call create_venv,$(OLDEST))
	$(OLDEST)/bin/python -m pip install --quiet -r $<
	@touch $@

$(OLDEST_FRAMEWORKS)/stamp: requirements/oldest-frameworks.txt requirements/demo.txt | system-build
	$(call create_venv,$(OLDEST_FRAMEWORKS))
	$(OLDEST_FRAMEWORKS)/bin/python -m pip install --quiet -r $<
	@touch $@

# Once a folder is configured, ninja reruns CMake whenever it must.
build/build.ninja: | $(STAMPS)/build
	$(CONFIGURE) -B build

build-sanitize/build.ninja: | $(STAMPS)/build system-sanitize
	$(CONFIGURE) -B build-sanitize -DKRED_SANITIZE=ON

build-docs: build/build.ninja
	$(COMPILE) ninja -C build kred-docs

build-double: build/build.ninja $(STAMPS)/cuda
	$(COMPILE) ninja -C build kred_cuda_double

build-sanitize: build-sanitize/build.ninja
	$(COMPILE) ninja -C build-sanitize kred-opt kred-fuzz-formula kred-stress kred-capi-asan

build-tsan: build/build.ninja | system-sanitize
	$(COMPILE) ninja -C build kred-capi-tsan
