# `make demo` and `make test` need only Python 3.11 or newer, g++ and make.
PYTHON ?= python3
VENV ?= .venv
JOBS ?= 2

BIN := $(abspath $(VENV))/bin
PY := $(BIN)/python
export PATH := $(BIN):$(PATH)
NATIVE := setup.py tools/build_target.py pyproject.toml CMakeLists.txt \
	$(shell find dpx include -path dpx/include -prune -o \
	-type f \( -name '*.pyx' -o -name '*.px[di]' -o -name '*.h' -o -name '*.[ch]pp' \) -print)
# Not the kept copy of the first release's headers, and not what the build writes.
sources = $(shell find dpx include examples tests benchmarks \
	\( -path dpx/include -o -name 'api_[0-9]*' -o -name build \) -prune -o -type f \( $(1) \) -print)
CYTHON = $(call sources,-name '*.pyx' -o -name '*.px[di]')
CPP = $(call sources,-name '*.[ch]' -o -name '*.[ch]pp')

.PHONY: help install toolchain demo test lint format typecheck pytest test-device test-drivers test-shapes stress \
	sanitize docs bench packages conda mkl torch clean
.NOTPARALLEL:

help: ## list the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 13

$(PY):
	$(PYTHON) -m venv $(VENV)

# In place, so that a change to a Python file needs no rebuild.
$(VENV)/.installed: $(NATIVE) | $(PY)
	$(PY) -m pip install --editable '.[test,lint,docs]'
	touch $@

install: $(VENV)/.installed ## make .venv, with dpx and what its tests need

toolchain: install ## get the SYCL compiler
	$(PY) -m dpx toolchain

demo: toolchain ## build examples/array_mod, and compare it with NumPy and dpx
	cd examples/array_mod && $(PY) setup.py --quiet build_ext --inplace && $(PY) demo.py

test: lint typecheck pytest ## lint, check types and run the tests

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@echo cython-lint; $(BIN)/cython-lint $(CYTHON)
	@echo clang-format; $(BIN)/clang-format --dry-run --Werror $(CPP)

format: install ## format the Python and C++ sources
	$(BIN)/ruff format .
	@$(BIN)/clang-format -i $(CPP)

typecheck: install
	$(BIN)/mypy

pytest: toolchain
	$(PY) -m pytest -n $(JOBS) --dist worksteal $(ARGS)

test-device: toolchain ## run the tests on one device, as in DEVICE=gpu or DEVICE=level_zero:0
	$(if $(DEVICE),,$(error Name a device, as in: make test-device DEVICE=level_zero:gpu))
	export ONEAPI_DEVICE_SELECTOR='$(if $(findstring :,$(DEVICE)),,*:)$(DEVICE)'; \
	$(PY) -m dpx devices && $(PY) -m pytest $(ARGS)

test-drivers: toolchain ## build and submit everything in Intel's current GPU driver, with no GPU
	DPX_TEST_DRIVER=current $(PY) -m pytest -n $(JOBS) --dist worksteal tests/drivers $(ARGS)

test-shapes: install ## run the array and jit tests in the shapes of Intel's GPUs, one by SPIR-V
	DPX_TARGET=intel-gpu DPX_FORCE_SPIRV=1 $(PY) -m pytest -n $(JOBS) tests/engine tests/tensor tests/tracing $(ARGS)
	DPX_TARGET=intel-gpu-no-fp64 $(PY) -m pytest -n $(JOBS) tests/engine tests/tensor tests/tracing $(ARGS)

stress: toolchain ## mix a million operations in 8 threads, and check every result
	$(PY) tests/stress.py $(ARGS)

# A second copy of the package, so that the modules in place stay as they are. It runs on the CPU
# device alone, since Intel's GPU driver loads libraries in a way that AddressSanitizer refuses.
SANITIZED ?= $(abspath build/sanitize)
SANITIZE_FLAGS := -g1 -fsanitize=address,undefined \
	-fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS -DCYTHON_USE_FREELISTS=0
SANITIZE_TESTS ?= tests/runtime tests/memory tests/program tests/tracing tests/tensor/test_exchange.py \
	tests/test_caches.py $(addprefix tests/engine/test_,limits.py native_calls.py profiler.py) \
	$(addprefix tests/extensions/test_,abi.py c_errors.py submit.py stress.py \
	launch.py toolkit.py dlpack.py)
NEEDS_GPU_DRIVER := tests/program/test_level_zero_route.py tests/extensions/test_launch.py::test_spirv \
	tests/program/test_spirv.py::test_opencl_c_is_exported

sanitize: toolchain ## run the tests of the native code under AddressSanitizer and UBSan
	cmake -S . -B $(SANITIZED)/cmake -G Ninja -DPython_EXECUTABLE=$(PY) \
		-DDPX_SYCL_ROOT=$(or $(DPX_SYCL_ROOT),$(abspath $(VENV))) -DCMAKE_CXX_FLAGS='$(SANITIZE_FLAGS)'
	cmake --build $(SANITIZED)/cmake -j $(JOBS)
	rm -rf $(SANITIZED)/dpx && mkdir -p $(SANITIZED)/no-drivers
	cmake --install $(SANITIZED)/cmake --prefix $(SANITIZED) > /dev/null
	tar -c --exclude='*.so' --exclude=__pycache__ dpx | tar -x -C $(SANITIZED)
	LD_PRELOAD="$$(g++ -print-file-name=libasan.so) $$(g++ -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:quarantine_size_mb=16 \
	OCL_ICD_VENDORS=$(SANITIZED)/no-drivers ONEAPI_DEVICE_SELECTOR=opencl:cpu \
	PYTHONMALLOC=malloc PYTHONPATH=$(SANITIZED) \
	$(PY) -P -m pytest --capture=sys $(addprefix --deselect=,$(NEEDS_GPU_DRIVER)) \
		$(SANITIZE_TESTS) $(ARGS)

docs: install ## build the site in build/docs; a broken link or a missing docstring fails it
	$(PY) -m tools.website build/docs

bench: toolchain ## measure dpx against its peers; with NPBENCH=PATH, on the programs of that checkout
	$(PY) -m benchmarks$(if $(NPBENCH),.npbench '$(NPBENCH)') $(ARGS)

packages: toolchain ## build sdists and manylinux wheels, and try each way to install dpx
	$(PY) -m pytest -v -rP tests/extensions/check_packages.py $(ARGS)

conda: install ## build the conda package, and run the demo from it in a new environment
	$(PY) -m pytest -v tests/extensions/check_conda.py $(ARGS)

mkl: toolchain ## install oneMKL; test linalg and fft on it, and build and test its example
	$(PY) -m pip install -r examples/onemkl_gemm/requirements.txt onemkl-sycl-lapack onemkl-sycl-dft
	DPX_LIBRARY=onemkl DPX_TEST_DRIVER=current $(PY) -m pytest -v -W error::dpx.HostWarning \
		tests/tensor/linalg tests/drivers/check_onemkl_launches.py tests/extensions/check_onemkl.py $(ARGS)

torch: toolchain ## install PyTorch, and pass its tensors to extensions
	$(PY) -m pip install torch==2.13.0
	$(PY) -m pytest -v tests/extensions/check_torch.py $(ARGS)

clean: ## remove what the build wrote, but not .venv
	rm -rf _skbuild build dist dpx/include dpx/runtime/_built.py examples/*/build $(VENV)/.installed
	find dpx examples -name '*.so' -delete
