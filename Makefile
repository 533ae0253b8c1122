PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
INSTALL := $(PIP) install $(if $(CONSTRAINTS),--constraint $(CONSTRAINTS))
CYTHON_SOURCES := $(shell find agui_codec src -name '*.pyx' -o -name '*.pxd')
COMPILED_PYTHON := $(patsubst %.pxd,%.py,$(filter agui_codec/%,$(CYTHON_SOURCES)))
TREE := agui_codec src tools tests corpus docs examples setup.py pyproject.toml $(wildcard *.md) LICENSE
FUZZERS ?= folding json protobuf sse-builders protobuf-builders reader serving models requests sse frames encoders patches clean
FUZZ_INPUTS ?= 5000000
FUZZ_SECONDS ?= 900
# Many tests wait for a socket or a timer, so this suits two cores as well as more.
WORKERS ?= --numprocesses 3 --dist worksteal
OLD_SDKS := 0.1.10 0.1.22
# Every one of the SDKs allows this version, and none older.
OLDEST_PYDANTIC := 2.11.2
BUILDING_MODELS := tests/wire/test_model_builder.py tests/pipeline/test_model_reader.py

.PHONY: demo build profiled test lint bench generate interop live test-deployed sanitize fuzz leaks test-cross dist test-dist clean

demo: build
	$(BIN)/agui-codec decode corpus/recordings/pydantic-ai-interrupt.sse
	@$(BIN)/agui-codec --version

build: $(VENV)/.built

# Builds the engine in place as a release does, so `make profiled bench` measures what users get.
profiled: $(VENV)/.installed
	AGUI_CODEC_BUILD=profiled $(BIN)/python setup.py --quiet build_ext --inplace
	touch $(VENV)/.built

test: build $(VENV)/.group-test
	AGUI_CODEC_PURE=0 $(BIN)/python -m pytest -q $(WORKERS)
	AGUI_CODEC_PURE=1 $(BIN)/python -m pytest -q $(WORKERS) $(addprefix --ignore=tests/,$(NATIVE_ONLY))

lint: build $(VENV)/.group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" cython-lint $(CYTHON_SOURCES) benchmarks/*.pyx
	$(BIN)/mypy
	$(BIN)/stubtest --concise --allowlist tests/stubtest_allowlist.txt agui_codec._native

bench: build $(VENV)/.group-bench $(VENV)/.group-test node_modules
	$(BIN)/python -m pytest -q benchmarks --benchmark-quiet $(ARGS)

# Checks against the TypeScript packages, and so needs Node.js.
interop: build $(VENV)/.group-interop node_modules
	AGUI_CODEC_PURE=0 $(BIN)/python -m pytest -q tests/interop
	AGUI_CODEC_PURE=1 AGUI_TEST_EXAMPLES=30 $(BIN)/python -m pytest -q tests/interop $(addprefix --ignore=tests/,$(NATIVE_ONLY))
	for version in $(OLD_SDKS); do \
		$(PIP) install --upgrade --no-deps --target build/sdk-$$version ag-ui-protocol==$$version && \
		touch build/sdk-$$version/ag_ui/__init__.py && \
		AGUI_TEST_EXAMPLES=30 PYTHONPATH=build/sdk-$$version $(BIN)/python -m pytest -q tests/test_sdk.py tests/wire/test_models.py $(BUILDING_MODELS) || exit; \
	done
	test -d build/pydantic-$(OLDEST_PYDANTIC) || \
		$(PIP) install --no-warn-conflicts --target build/pydantic-$(OLDEST_PYDANTIC) pydantic==$(OLDEST_PYDANTIC)
	AGUI_TEST_EXAMPLES=30 PYTHONPATH=build/pydantic-$(OLDEST_PYDANTIC) $(BIN)/python -m pytest -q $(BUILDING_MODELS)

# Talks to real frameworks, which it installs under build/live. Needs Node.js.
live: build $(VENV)/.group-live
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python -m pytest -q tests/live $(ARGS)

# Runs the manual's views on real servers. Needs Linux, nginx and PostgreSQL.
test-deployed: build $(VENV)/.group-deployed
	$(BIN)/python -m pytest -q tests/deployed $(ARGS)

# A copy of the tree, so that an instrumented build never replaces the ordinary one.
define build-copy
	rm -rf build/$(1) && mkdir -p build/$(1)
	tar -c --format=posix --exclude='*.so' --exclude=__pycache__ $(TREE) $(wildcard build/cython) | tar -x -C build/$(1)
	cd build/$(1) && AGUI_CODEC_BUILD=native $(2) $(abspath $(BIN))/python setup.py --quiet build_ext --inplace
endef

# Line tables are all that a report needs, and full debug information is slow to compile.
SANITIZER_LEVEL ?= -O1
SANITIZERS := $(SANITIZER_LEVEL) -g1 -fno-omit-frame-pointer -fno-sanitize-recover=all -fsanitize=address,undefined
# GCC 14, which builds the Linux wheels, refuses these, and older compilers only warn.
SANITIZERS += -Werror=incompatible-pointer-types -Werror=int-conversion -Werror=implicit-function-declaration
# Cython casts function pointers, which clang flags.
FOR_LIBFUZZER := -fsanitize=fuzzer-no-link -fno-sanitize=function
# Recording a stack for every allocation would take most of the time. To see who freed a block,
# run the failing test again with QUICKER_ASAN empty.
QUICKER_ASAN ?= malloc_context_size=0:quarantine_size_mb=16
UNDER_ASAN := AGUI_CODEC_PURE=0 PYTHONMALLOC=malloc ASAN_OPTIONS=detect_leaks=0:$(QUICKER_ASAN)
# These spend their time in processes, sockets and other packages, and reach
# no native code that the rest do not.
MOSTLY_WAITING := base/test_engine.py base/test_scans.py base/test_second_import.py cli client/http \
	conversation/test_rules.py schema/test_schema.py server/test_gateway.py server/test_recipes.py test_docs.py \
	server/test_gevent.py server/test_frameworks.py server/test_relay_response.py \
	test_client_examples.py test_examples.py test_langgraph_example.py test_pydantic_ai.py test_typing.py
# These run again among other streams, with a collection and its finalizers at every allocation.
UNDER_PRESSURE := conversation/test_cases.py pipeline/test_model_reader.py pipeline/test_reader.py \
	$(patsubst %,wire/test_%.py,corpus encoding json_reader layouts model_builder protobuf_decoding)

# libstdc++ is preloaded for the C++ extensions that the tests import, which ASan must see early.
SANITIZED_TESTS = cd build/sanitize && $(UNDER_ASAN) \
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so.6)" \
	$(abspath $(BIN))/python -m pytest -q

sanitize: $(VENV)/.group-test
	$(call build-copy,sanitize,CC=gcc CFLAGS="$(SANITIZERS)")
	export AGUI_TEST_EXAMPLES=$${AGUI_TEST_EXAMPLES:-50}; \
		$(SANITIZED_TESTS) $(addprefix --ignore=tests/,$(MOSTLY_WAITING)) $(ARGS)
	export AGUI_TEST_EXAMPLES=10; \
		$(SANITIZED_TESTS) --pressure $(addprefix tests/,$(UNDER_PRESSURE))

leaks: build $(VENV)/.group-test
	AGUI_LEAK_EVENTS=10000000 $(BIN)/python -m pytest -q tests/pipeline/test_leaks.py $(WORKERS)

RUN_FUZZERS = echo $(FUZZERS) | xargs -n 1 -P 2 env $(UNDER_ASAN) \
	LD_PRELOAD="$$($(abspath $(BIN))/python -c 'import atheris; print(atheris.path())')/asan_with_fuzzer.so" \
	$(abspath $(BIN))/python -m tests.fuzz.run

# Needs clang and its runtime libraries. What the fuzzers keep and find is saved under build/fuzzed.
fuzz: $(VENV)/.group-fuzz
	$(call build-copy,fuzz,CC=clang CFLAGS="$(SANITIZERS) $(FOR_LIBFUZZER)")
	cd build/fuzz && $(RUN_FUZZERS) $(FUZZ_INPUTS) $(FUZZ_SECONDS)
	cd build/fuzz && $(RUN_FUZZERS) 0 0

# On Debian 12 for x86-64, with the packages that CONTRIBUTING.md lists. TARGETS picks some.
test-cross: build $(VENV)/.group-cross
	$(BIN)/python -m tools.cross $(TARGETS)

# On Linux, with GCC. The wheels are built from the sdist, which proves that it is complete.
dist: $(VENV)/.group-dist
	rm -rf dist build/unrepaired && mkdir -p build
	AGUI_CODEC_BUILD=profiled $(BIN)/python -m build --outdir build/unrepaired >build/dist.log
	PATH="$(abspath $(BIN)):$$PATH" auditwheel repair --strip -w dist build/unrepaired/*.whl
	cp build/unrepaired/*.tar.gz dist
	AGUI_CODEC_BUILD=pure $(PIP) wheel --no-deps --no-cache-dir -w dist dist/*.tar.gz
	$(BIN)/twine check --strict dist/*

# Installs what `make dist` built. Set PYPY to the path of a PyPy, to check that too.
test-dist: build $(VENV)/.group-dist node_modules
	$(BIN)/python -m pytest -q tests/packaging $(ARGS)

generate: $(VENV)/.installed
	AGUI_CODEC_PURE=1 $(BIN)/python -m tools.generate

clean:
	rm -rf $(VENV) build dist node_modules *.egg-info agui_codec/*.so

# The extension is built by its own rule, so that an edit recompiles only what it touches.
$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(PIP) install "pip>=25.1"
	AGUI_CODEC_BUILD=pure PYTHONWARNINGS=ignore $(INSTALL) --group build --editable ".[http,server]"
	touch $@

$(VENV)/.built: $(VENV)/.installed setup.py $(CYTHON_SOURCES) $(COMPILED_PYTHON) $(wildcard src/kernels/*.h)
	AGUI_CODEC_BUILD=native $(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

$(VENV)/.group-%: $(VENV)/.installed
	$(INSTALL) --group $*
	touch $@

node_modules: package.json
	npm install --silent --no-audit --no-fund --no-package-lock
	touch $@
