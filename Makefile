PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --no-compile
TORCH := torch==2.13.0

# Python byte-compiles the modules that it imports, once. That is far quicker than pip's doing it for all of them.
unexport PYTHONDONTWRITEBYTECODE

# The dependencies in pyproject.toml, from the first up to the line that matches the argument.
requirements = $(shell sed -n '/^dependencies/,/$(1)/s/^ *\("[^"]*"\).*/\1/p' pyproject.toml)

.PHONY: verifier setup dev demo test benchmark

verifier: .venv/has-verifier
	$(BIN)/rsb compile

# The kernels compile while the other packages are installed.
setup dev: .venv/has-verifier
	@$(MAKE) --no-print-directory --jobs 2 verifier .venv/has-$@

.venv/has-verifier: pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) $(call requirements,Learning)
	$(INSTALL) --no-deps --editable .
	touch $@

.venv/has-setup: .venv/has-verifier
	$(INSTALL) $(TORCH) $(call requirements,^])
	touch $@

.venv/has-dev: .venv/has-verifier
	$(INSTALL) $(TORCH) --editable '.[dev]'
	touch $@ .venv/has-setup

demo: setup
	$(BIN)/python train.py --config demo --out runs/demo --overwrite
	$(BIN)/python evaluate.py --suites hard --limit 48 --max-work 1e10 --methods schedule demo=runs/demo \
		--baseline schedule --out runs/demo/evaluation --overwrite

test: dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

# docs/reference/measuring.md describes DATA, PEER and OTHER.
DATA ?= ../shared
benchmark: setup
	$(BIN)/python benchmarks/beside_peer.py --data "$(DATA)" $(if $(PEER),--peer "$$PEER") $(FLAGS)
	$(BIN)/python benchmarks/learned.py --data "$(DATA)"
	$(BIN)/python benchmarks/hard.py --data "$(DATA)" --strategy schedule
	$(BIN)/python benchmarks/threads.py --data "$(DATA)"
	$(BIN)/python benchmarks/work.py
	$(BIN)/python benchmarks/rates.py
	$(BIN)/python benchmarks/training.py rate
ifdef OTHER
	$(BIN)/python benchmarks/beside_checkout.py "$(OTHER)" hard
	$(BIN)/python benchmarks/beside_checkout.py "$(OTHER)" "$(DATA)/vnncomp2024/safenlp" "$(DATA)/vnncomp/mnistfc" \
		"$(DATA)/vnncomp/oval21" --timeout 10 --out runs/beside-public
endif
