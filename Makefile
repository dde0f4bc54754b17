# CMake does the building. Each target here first installs what it is missing.
BUILD ?= build
PYTHON ?= python3
VENV := .venv
JOBS := $(shell nproc)

BUILD_PACKAGES := gcc libc6-dev cmake ninja-build libbz2-dev libdw-dev libelf-dev libiberty-dev libisal-dev \
	libstb-dev libutf8proc-dev libxxhash-dev libzstd-dev
TEST_PACKAGES := chromium g++ iproute2 openmpi-bin procps golang-go python3 python3-dev python3-venv git pkgconf tmux libcmocka-dev libjemalloc2 libtcmalloc-minimal4 libmimalloc-dev \
	$(if $(filter aarch64,$(shell uname -m)),,gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user)
C_FILES = $(shell find include src python examples tests tools bench -name '*.[ch]' -o -name '*.cpp')

.PHONY: all packages demo test test-guest test-aarch64 test-pitfalls test-suites test-tutorial sanitize lint soak test-faults test-kills bench install wheel clean

all: packages
	cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING $(CMAKE_FLAGS)
	cmake --build $(BUILD)

packages:
	@tools/install-packages $(BUILD_PACKAGES) $(if $(shell command -v npm),,npm)

demo: all
	@tools/install-packages python3
	$(BUILD)/bin/peakline run -o $(BUILD)/demo.peak -- $(PYTHON) examples/word_index.py

$(VENV)/installed: tests/requirements.txt
	@tools/install-packages $(TEST_PACKAGES)
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet -r $<
	touch $@

# The GPU tests run a real PyTorch, from PyPI, which takes 5.4 GB on disk. It has a venv of its
# own, so that nothing else waits for it. PEAKLINE_TORCH_PYTHON names an interpreter that has it.
$(VENV)/torch/installed: tests/requirements-torch.txt | $(VENV)/installed
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-cache-dir -r $<
	touch $@

test: $(VENV)/installed $(if $(PEAKLINE_TORCH_PYTHON),,$(VENV)/torch/installed)
	@tools/install-packages $(TEST_PACKAGES)
	$(MAKE) all CMAKE_FLAGS="-DPEAKLINE_TESTS=ON $(CMAKE_FLAGS)"
	web/install-modules checks
	ctest --test-dir $(BUILD) --output-on-failure
	PEAKLINE=$(abspath $(BUILD))/bin/peakline $(VENV)/bin/python -m pytest -q

sanitize:
	PEAKLINE_SANITIZED=1 $(MAKE) test BUILD=build-sanitize CMAKE_FLAGS="-DPEAKLINE_SANITIZE=ON $(CMAKE_FLAGS)"

lint: $(VENV)/installed
	@tools/install-packages clang-format clang-tidy libsimdjson-dev python3-dev
	$(MAKE) all CMAKE_FLAGS="-DPEAKLINE_TESTS=ON $(CMAKE_FLAGS)"
	@echo clang-format
	@clang-format --dry-run --Werror $(C_FILES)
	find src python tests/unit -name '*.c' | xargs -P $(JOBS) -n 8 clang-tidy --quiet -p $(BUILD)
	clang-tidy --quiet $$(find tests/e2e tests/long tests/fuzz tests/gpu bench examples -name '*.c') -- -D_GNU_SOURCE -Iinclude -Isrc \
		-isystem $(VENV)/lib/*/site-packages/nvidia/cu13/include
	clang-tidy --quiet $$(find tests/e2e bench -name '*.cpp') -- -Iinclude -std=c++17 -fsized-deallocation
	for header in CUDA NVML; do clang-tidy --quiet tools/cuda_declarations.cpp -- -DCHECKS_$$header -Isrc -std=c++17 \
		-isystem $(VENV)/lib/*/site-packages/nvidia/cu13/include || exit; done
	clang-tidy --quiet tools/print_layout.c -- $$(/usr/bin/python3-config --includes | sed 's/-I/-isystem /g')
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	web/install-modules checks
	npm --prefix web run --silent lint

test-tutorial: all $(VENV)/installed $(if $(PEAKLINE_TORCH_PYTHON),,$(VENV)/torch/installed)
	PEAKLINE=$(abspath $(BUILD))/bin/peakline $(VENV)/bin/python -m pytest -q tests/long/test_tutorial.py

soak: all $(VENV)/installed
	$(VENV)/bin/python -m pytest -qs tests/long/test_soak.py

# Debian's packages for one architecture, unpacked: a sysroot, and a guest with its kernel.
DEBIAN := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/peakline/debian
GUEST_PACKAGES := busybox-static coreutils dash g++ procps python3-dev python3-pytest $(filter lib%,$(BUILD_PACKAGES)) \
	libcmocka-dev libjemalloc2 libtcmalloc-minimal4 libmimalloc-dev
debian-%:
	@tools/unpack-packages $* $(DEBIAN)/$* linux-image-$* $(GUEST_PACKAGES)
	@tools/install-packages python3
	@/usr/bin/python3 -m compileall -q -x '/test/|lib2to3|/setuptools' $(DEBIAN)/$*/usr/lib/python3*

test-guest: all debian-amd64 $(VENV)/installed
	@tools/install-packages cpio g++ qemu-system-x86
	PEAKLINE=$(abspath $(BUILD))/bin/peakline PEAKLINE_GUEST=$(DEBIAN)/amd64 $(VENV)/bin/python -m pytest -q \
		tests/long/test_out_of_memory.py tests/long/test_other_machines.py::test_resident_bytes

test-aarch64: debian-arm64 $(VENV)/installed
	@tools/install-packages gcc-aarch64-linux-gnu qemu-user
	$(MAKE) all BUILD=build-aarch64 CMAKE_FLAGS="-DPEAKLINE_TESTS=ON --toolchain cmake/aarch64.toolchain.cmake \
		-DCMAKE_SYSROOT=$(DEBIAN)/arm64 $(CMAKE_FLAGS)"
	ctest --test-dir build-aarch64 --output-on-failure
	@tools/install-packages cpio g++-aarch64-linux-gnu qemu-system-arm
	PEAKLINE=$(abspath build-aarch64)/bin/peakline PEAKLINE_GUEST=$(DEBIAN)/arm64 $(VENV)/bin/python -m pytest -q \
		tests/long/test_other_machines.py

test-pitfalls: $(VENV)/installed $(if $(PEAKLINE_TORCH_PYTHON),,$(VENV)/torch/installed)
	@tools/install-packages $(TEST_PACKAGES) isal time
	$(MAKE) all CMAKE_FLAGS="-DPEAKLINE_TESTS=ON $(CMAKE_FLAGS)"
	PEAKLINE=$(abspath $(BUILD))/bin/peakline $(if $(shell command -v micromamba),PEAKLINE_PYTHONS=$$(tools/install-pythons)) \
		$(VENV)/bin/python -m pytest -q -m pitfall tests/e2e tests/long/test_pitfalls.py

# NumPy's tests have a venv of their own, since Hypothesis would load itself into every pytest.
$(VENV)/suites/installed: tests/requirements-suites.txt | $(VENV)/installed
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet -r $<
	touch $@

test-suites: all $(VENV)/suites/installed
	@tools/install-packages $(TEST_PACKAGES) $(if $(shell command -v javac),,default-jdk-headless) \
		$(if $(shell command -v rustc),,rustc)
	pythons=$$(tools/install-python-suites) && PEAKLINE=$(abspath $(BUILD))/bin/peakline PEAKLINE_SUITE_PYTHONS=$$pythons \
		$(VENV)/bin/python -m pytest -qs $(addprefix tests/long/test_,runtimes.py unprivileged.py suites.py)

test-faults: all $(VENV)/installed
	$(VENV)/bin/python -m pytest -qs tests/long/test_fault_sweep.py

test-kills: all $(VENV)/installed
	$(VENV)/bin/python -m pytest -qs tests/long/test_kills.py

bench: $(VENV)/installed
	$(MAKE) all CMAKE_FLAGS="-DPEAKLINE_TESTS=ON $(CMAKE_FLAGS)"
	@tools/install-packages chromium heaptrack isal libsimdjson-dev time
	$(VENV)/bin/pip install --quiet -r bench/requirements.txt
	$(VENV)/bin/python bench/run

install: all
	cmake --install $(BUILD) $(if $(PREFIX),--prefix "$(PREFIX)")

wheel: packages $(VENV)/installed
	rm -rf build-wheel
	$(VENV)/bin/pip wheel --quiet --no-deps --wheel-dir build-wheel .
	PATH="$(abspath $(VENV))/bin:$$PATH" tools/bundle-wheel build-wheel/*.whl dist

clean:
	rm -rf build build-sanitize build-fuzz build-wheel dist
