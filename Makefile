# Shortcuts for CMake's presets. `make test PRESET=sanitize` runs the tests under the sanitizers.
PRESET ?= release
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
FUZZERS ?= csv epilogue npy safetensors

CCACHE := $(shell command -v ccache)
BUILD := cmake --build --preset $(PRESET) --parallel $(JOBS)
PACKAGES := g++ cmake ninja-build libfmt-dev libhwy-dev libxxhash-dev nlohmann-json3-dev \
            libgmock-dev libgtest-dev libmpfr-dev librapidcheck-dev

.PHONY: all configure packages demo test fuzz lint format clean
.NOTPARALLEL:

all: configure
	$(BUILD) --target stiletto_program

configure:
	cmake --preset $(PRESET) -DCMAKE_CXX_COMPILER_LAUNCHER=$(CCACHE) $(CMAKE_FLAGS)

packages:
	@scripts/install-packages $(PACKAGES)

demo: packages all
	@scripts/demo

test: packages configure
	$(BUILD)
	ctest --preset $(PRESET) --parallel $(JOBS)

fuzz: packages
	@scripts/install-packages clang-22 libclang-rt-22-dev
	cmake --preset fuzz -DCMAKE_CXX_COMPILER_LAUNCHER=$(CCACHE) $(CMAKE_FLAGS)
	cmake --build build-fuzz --parallel $(JOBS) --target $(FUZZERS:%=%_fuzzer)
	scripts/fuzz $(FUZZERS)

lint: packages configure
	@scripts/lint

format:
	@scripts/lint --format

clean:
	rm -rf build build-sanitize build-fuzz
