# `make demo` and `make test` each do all their own set-up.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(VENV) --compile-bytecode --constraint requirements.lock
export PATH := $(CURDIR)/$(BIN):$(PATH)
unexport PYTHONDONTWRITEBYTECODE

.PHONY: test lint demo bench lock system

test: system $(VENV)/.dev
	$(BIN)/pytest -q -n 3 --dist worksteal

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: system $(VENV)/.local
	sh examples/demo.sh

# make bench MODEL=ollama/smollm2 [API_BASE=URL] [BENCH="--limit 10"]
bench: system $(VENV)/.dev
	$(BIN)/python -m bench.overhead
	$(if $(MODEL),$(BIN)/python -m bench.solve --model $(MODEL) $(if $(API_BASE),--api-base $(API_BASE)) $(BENCH))

lock: $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --quiet --extra dev --extra local --universal --python-version 3.11 \
		--no-header --no-annotate --output-file requirements.lock

system:
	@sh deploy/install-bubblewrap.sh

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=...")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint requirements.lock uv

$(VENV)/.dev: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --editable '.[dev]'
	$(BIN)/python -m engineer.editors.aider_setup
	touch $@

$(VENV)/.local: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --editable '.[local]' pytest
	touch $@
