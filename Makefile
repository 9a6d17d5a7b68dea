PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Notebooks start their kernel by name, so the environment must come first on the path.
export PATH := $(abspath $(BIN)):$(PATH)

# Each pin of torch, as its CPU build. pip passes over those for another Python.
TORCH_CPU := $(shell sed -n "s/^\(torch==[^;]*\)\(.*\)/'\1+cpu\2'/p" requirements.txt)
CPU_INDEX ?= https://download.pytorch.org/whl/cpu
PIP_CPU := $(BIN)/pip install --quiet --no-deps --retries 0 --timeout 10 $(TORCH_CPU)

.PHONY: book pages test test-slow lint install torch

book: install
	rm -rf _build
	$(MAKE) pages

# Runs only the chapters whose own code has changed. It does not notice a change to the package or the records.
pages: install
	rm -rf _build/.doctrees _build/html
	$(BIN)/sphinx-build . _build/html --doctree-dir _build/.doctrees --fail-on-warning --nitpicky

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal -rfEs -m "not slow" --nbmake tests book

test-slow: install
	$(BIN)/pytest -rfEs -m slow tests

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

install: $(VENV)/installed

$(VENV)/installed: requirements.txt pyproject.toml
	$(MAKE) torch
	$(BIN)/pip install -r requirements.txt
	touch $@

# On Linux, PyPI's torch brings gigabytes of CUDA. With no NVIDIA GPU, look for the CPU build first: where pip
# looks anyway, then in PyTorch's own index. If neither has it, requirements.txt installs PyPI's.
torch: $(BIN)/pip
	@if [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then \
		echo "No NVIDIA GPU: installing the CPU build of torch."; \
		$(PIP_CPU) 2>/dev/null || $(PIP_CPU) --index-url $(CPU_INDEX) || \
		echo "The CPU build cannot be had, so the larger one with CUDA will be installed."; \
	fi

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 14) <= sys.version_info < (3, 16))' || \
		{ echo "The pinned packages need Python 3.14 or 3.15. Name one, as in: make book PYTHON=python3.15"; exit 1; }
	$(PYTHON) -m venv $(VENV)
