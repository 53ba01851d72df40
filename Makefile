PYTHON ?= python3
BIN := .venv/bin
PEERS := .tools/peers
# Not in the clone: the simulators fail if their own path has a space in it.
SIMULATORS ?= $(HOME)/.cache/neurosim
# The tests have a process on each core already; threads in BLAS would only wait for each other.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto
# The tests start hundreds of Python processes. Without stored bytecode, each would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE
export PATH := $(CURDIR)/$(BIN):$(PATH):$(SIMULATORS)/verilator/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python
CONDA := $(shell command -v micromamba || command -v mamba || command -v conda)
FROM_CONDA_FORGE := "$(CONDA)" create --yes --quiet --override-channels --channel conda-forge --prefix
SUDO := $(shell [ "$$(id -u)" = 0 ] || echo sudo)

.PHONY: help demo test test-full lint bench docs pin icarus verilator

help:  ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1	/p' Makefile

demo: .venv/.user icarus  ## Install what is needed, then recall digits on SimPy, compiled and as Verilog
	$(BIN)/neurosim demo

test: lint icarus  ## Install what is needed, then run the linters and the tests
	$(PYTEST) --dist loadfile

test-full: test verilator  ## The same, then the long checks, with Verilator and place and route
	$(PYTEST) -m full

lint: .venv/.developer  ## ruff, mypy and the order of imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.developer $(PEERS)/.ready  ## Time every workload beside its peers, or some: TOPICS=headline
	$(INSTALL) --constraint constraints.txt --group bench
	$(BIN)/python -m benchmarks $(TOPICS)

docs: .venv/.developer  ## Build the manual and the reference as a site, in build/site
	$(INSTALL) --constraint constraints.txt --group docs
	$(BIN)/python -m docs.build_site

pin: .venv/bin/uv  ## Write today's newest versions to constraints.txt
	$(BIN)/uv pip compile pyproject.toml --all-extras --group dev --group docs --group bench --universal \
		--python-version 3.11 --upgrade --no-header --no-annotate --quiet --output-file constraints.txt

.venv/bin/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/.user: pyproject.toml constraints.txt | .venv/bin/uv
	$(INSTALL) --constraint constraints.txt --editable .
	touch $@

.venv/.developer: pyproject.toml constraints.txt | .venv/bin/uv
	$(INSTALL) --constraint constraints.txt --editable '.[clingo,cluster,dimod,fpga,nir,onnx,prove]' --group dev
	touch $@

icarus: | .venv/bin/uv
	@if command -v iverilog >/dev/null; then :; \
	elif [ -n "$(CONDA)" ]; then \
		{ [ -x "$(SIMULATORS)/icarus/bin/iverilog" ] || $(FROM_CONDA_FORGE) "$(SIMULATORS)/icarus" iverilog; } && \
		ln -sf "$(SIMULATORS)/icarus/bin/iverilog" "$(SIMULATORS)/icarus/bin/vvp" $(BIN); \
	elif command -v apt-get >/dev/null; then $(SUDO) apt-get update && $(SUDO) apt-get install --yes iverilog; \
	elif command -v brew >/dev/null; then brew install icarus-verilog; \
	else echo "Icarus Verilog is needed: put iverilog on the PATH, or install conda, apt or Homebrew." >&2; exit 1; fi

# cocotb 2 needs Verilator 5.036, which is newer than some distributions ship.
verilator:
	@if command -v verilator >/dev/null; then :; \
	elif [ -n "$(CONDA)" ]; then $(FROM_CONDA_FORGE) "$(SIMULATORS)/verilator" verilator; \
	elif command -v brew >/dev/null; then brew install verilator; \
	else echo "Verilator 5.036 or later is needed: put it on the PATH, or install conda or Homebrew." >&2; exit 1; fi

# Brian2 needs a newer Python than neurosim does, so it lives apart, with NEST, snnTorch and QONNX.
$(PEERS)/.ready: | .venv/bin/uv
	if [ -n "$(CONDA)" ]; then $(FROM_CONDA_FORGE) ./$(@D) python=3.13; \
	else $(BIN)/uv venv --python 3.13 "$(@D)"; fi
	$(BIN)/uv pip install --quiet --python "$(@D)/bin/python" brian2 nest-simulator scipy nir nirtorch snntorch torch qonnx
	touch $@
