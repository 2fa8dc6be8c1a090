# Shortcuts for CMake's presets. `make test PRESET=sanitize`, or `threads`, runs the tests under sanitizers.
PRESET ?= release
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
# Batches make a first build much quicker. With BATCHED=OFF an edit recompiles only its own file.
BATCHED ?= ON
FUZZERS ?= csv epilogue npy safetensors

# Expanded late, because `packages` may install ccache.
FLAGS = -DCMAKE_CXX_COMPILER_LAUNCHER=$(shell command -v ccache) -DSTILETTO_BATCHED=$(BATCHED) $(CMAKE_FLAGS)
FLAGS_WITH_PYTHON = -DSTILETTO_BUILD_PYTHON=ON -DPython_EXECUTABLE=$(CURDIR)/.venv/bin/python $(FLAGS)
BUILD := cmake --build --preset $(PRESET) --parallel $(JOBS)
PACKAGES := g++ ccache cmake ninja-build python3 libfmt-dev libhwy-dev libxxhash-dev nlohmann-json3-dev \
            libblas-test libgmock-dev libgtest-dev libmpfr-dev libopenblas0-pthread librapidcheck-dev
TEST_PACKAGES := libopenmpi-dev openmpi-bin

.PHONY: all configure packages test-packages demo test test-aarch64 test-packaging sanitize-kernels fuzz lint format clean
.NOTPARALLEL:

all: configure
	$(BUILD) --target stiletto_program

configure:
	cmake --preset $(PRESET) $(FLAGS)

packages:
	@scripts/install-packages $(PACKAGES)

test-packages: packages
	@scripts/install-packages $(TEST_PACKAGES)

demo: packages all
	@scripts/demo

ifeq ($(PRESET),release)
test: test-packages
	@scripts/install-packages chromium-headless-shell || echo "Without Chromium, the test of the profiler's page is skipped."
	@scripts/test $(JOBS) $(FLAGS_WITH_PYTHON)
else
test: test-packages configure
	$(BUILD)
	ctest --preset $(PRESET) --parallel $(JOBS)
endif

test-aarch64:
	@scripts/install-packages cmake ninja-build g++-aarch64-linux-gnu qemu-user
	@scripts/unpack-arm64-packages build-aarch64/packages libfmt-dev libhwy-dev libxxhash-dev nlohmann-json3-dev \
	                               libgmock-dev libgtest-dev librapidcheck-dev
	cmake --preset aarch64 $(CMAKE_FLAGS)
	cmake --build build-aarch64 --parallel $(JOBS) --target test_under_emulator

test-packaging:
	@scripts/check-packaging

sanitize-kernels: packages configure
	$(BUILD) --target gemm_tests
	scripts/sanitize-kernels build/tests/gemm_tests

fuzz: packages
	@scripts/install-packages clang-22 libclang-rt-22-dev
	cmake --preset fuzz $(FLAGS)
	cmake --build build-fuzz --parallel $(JOBS) --target $(FUZZERS:%=%_fuzzer)
	scripts/fuzz $(FUZZERS)

lint: test-packages
	@scripts/install-wheels --group build
	cmake --preset release $(FLAGS_WITH_PYTHON)
	@scripts/lint

format:
	@scripts/lint --format

clean:
	rm -rf build build-sanitize build-threads build-fuzz build-aarch64
