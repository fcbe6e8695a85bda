PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test benchmark

setup: .venv/installed
	$(BIN)/rsb compile

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/python train.py --config demo --out runs/demo --overwrite
	$(BIN)/python evaluate.py --policy runs/demo --limit 20 --max-subproblems 4000 --out runs/demo/evaluation --overwrite

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 --dist loadfile

# docs/figures.md describes DATA and PEER.
DATA ?= ../shared
benchmark: setup
	$(BIN)/python benchmarks/beside_peer.py --data "$(DATA)" $(if $(PEER),--peer "$$PEER") $(FLAGS)
