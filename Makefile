PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
NATIVE_SOURCES := $(wildcard src/*.h src/agui_codec/_native/*)
COMPILED_PYTHON := agui_codec/pipeline/checked.py agui_codec/pump.py
OLD_SDKS := 0.1.10 0.1.22

.PHONY: demo build test lint bench generate interop clean

demo: build
	$(BIN)/agui-codec decode corpus/recordings/pydantic-ai-interrupt.sse
	@$(BIN)/agui-codec --version

build: $(VENV)/.built

test: build $(VENV)/.group-test
	AGUI_CODEC_PURE=0 $(BIN)/python -m pytest -q
	AGUI_CODEC_PURE=1 $(BIN)/python -m pytest -q

lint: $(VENV)/.group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" cython-lint $(filter %.pyx %.pxd,$(NATIVE_SOURCES))
	$(BIN)/mypy

bench: build $(VENV)/.group-bench node_modules
	$(BIN)/python -m pytest -q benchmarks --benchmark-quiet $(ARGS)

# Checks against the TypeScript packages, and so needs Node.js.
interop: build $(VENV)/.group-test node_modules
	AGUI_CODEC_PURE=0 $(BIN)/python -m pytest -q tests/interop
	AGUI_CODEC_PURE=1 $(BIN)/python -m pytest -q tests/interop
	for version in $(OLD_SDKS); do \
		$(PIP) install --upgrade --no-deps --target build/sdk-$$version ag-ui-protocol==$$version && \
		touch build/sdk-$$version/ag_ui/__init__.py && \
		PYTHONPATH=build/sdk-$$version $(BIN)/python -m pytest -q tests/test_sdk.py || exit; \
	done

generate: $(VENV)/.installed
	AGUI_CODEC_PURE=1 $(BIN)/python -m agui_codec.schema.generate

clean:
	rm -rf $(VENV) build dist node_modules *.egg-info agui_codec/_native/*.so

# The extensions are built by their own rule, so that an edit recompiles only what it touches.
$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(PIP) install "pip>=25.1"
	AGUI_CODEC_BUILD=pure $(PIP) install --group build --editable ".[http,server]" \
		--config-settings editable_mode=compat
	touch $@

$(VENV)/.built: $(VENV)/.installed setup.py $(NATIVE_SOURCES) $(COMPILED_PYTHON)
	AGUI_CODEC_BUILD=native $(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

$(VENV)/.group-%: $(VENV)/.installed
	$(PIP) install --group $*
	touch $@

node_modules: package.json
	npm install --silent --no-audit --no-fund --no-package-lock
	touch $@
