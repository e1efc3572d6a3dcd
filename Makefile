PYTHON ?= python3
# TORCH=cpu takes torch's CPU build, which on Linux saves about 3 GB of CUDA packages.
TORCH ?= default
TORCH_INDEX ?= https://download.pytorch.org/whl/$(TORCH)
BIN := .venv/bin
READY := .venv/.ready

.PHONY: claims test reproduce lint setup

claims: $(READY)
	$(BIN)/pytest claims/ -q

test: $(READY)
	$(BIN)/pytest tests/ -q -n auto --maxprocesses 4 --dist loadgroup --no-loadscope-reorder \
	  -m "not (browser or gpu or hub or large)"

reproduce: $(READY)
	$(BIN)/pytest claims/ -q --profile replication --fetch

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) .ci/supported.py
	$(PYTHON) -m venv .venv
ifneq ($(TORCH),default)
	$(BIN)/pip install --constraint constraints.txt --no-deps --index-url $(TORCH_INDEX) torch
endif
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	$(BIN)/pip install --quiet --no-deps --upgrade --target .venv/tokenizers-1 tokenizers==1.0.1
	touch $@
