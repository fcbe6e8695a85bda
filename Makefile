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
	$(BIN)/python evaluate.py --suites hard --limit 20 --max-work 2e10 --methods fsb schedule demo=runs/demo \
		--baseline schedule --out runs/demo/evaluation --overwrite

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

# docs/figures.md describes DATA and PEER, and docs/schedule.md OTHER.
DATA ?= ../shared
benchmark: setup
	$(BIN)/python benchmarks/beside_peer.py --data "$(DATA)" $(if $(PEER),--peer "$$PEER") $(FLAGS)
	$(BIN)/python benchmarks/learned.py --data "$(DATA)"
	$(BIN)/python benchmarks/hard.py published --data "$(DATA)" --strategy schedule
	$(BIN)/python evaluate.py --suites "$(DATA)/vnncomp2024/sat_relu" --methods schedule --timeout 20 --workers 1 --arithmetic exact
	$(BIN)/python evaluate.py --suites fnn sigmoid cnn "$(DATA)/vnncomp2024/safenlp" --limit 16 --max-work 1e10 --arithmetic exact \
		--methods schedule $(foreach move,tighten cut optimise rebound tighten+cut,schedule:without=$(move))
ifdef OTHER
	test -d runs/256x4 || $(BIN)/rsb instances "$(DATA)/vnncomp/mnistfc/onnx/mnist-net_256x4.onnx" \
		"$(DATA)/images/mnist.npz" --count 20 --seed 0 --out runs/256x4
	$(BIN)/python benchmarks/hard.py beside "$(OTHER)" fnn sigmoid cnn runs/256x4 "$(DATA)/vnncomp/acasxu" --limit 40
	$(BIN)/python benchmarks/hard.py beside "$(OTHER)" "$(DATA)/vnncomp2024/safenlp" --out runs/hard-safenlp
endif
