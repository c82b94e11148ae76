PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN = .venv/bin
PIP = $(BIN)/python -m pip install --quiet --constraint constraints.txt
INSTALL = $(PIP) --editable
BENCHMARKS = field unseen_negatives unlabeled_text amazon_reviews expected_recall speed \
	anomalies unlabeled_rows images router table_speed image_speed \
	paper.cifar10 paper.cifar100 paper.amazon paper.babi replies ranking_speed review \
	latency crash_recovery signals s3_faults ray_nodes sizing everything limits \
	$(addprefix autoencoders.,pca lsa labels paragraphs relatedness vae samples speed features) \
	$(addprefix autoencoders.,recursive paraphrase bilingual cleaning towers) \
	$(addprefix reuse.,pan ntrex answers scale)

.PHONY: demo test reference benchmarks

demo: .venv/.base
	$(BIN)/python -m recrush.demo

# Without cached bytecode, every subprocess of a test would compile the package.
test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses 2 --dist loadfile --cov

reference: .venv/.dev
	$(BIN)/python docs/reference.py > docs/reference.md
	$(BIN)/python docs/api_reference.py > docs/api.md

benchmarks: .venv/.benchmarks
	@test -n "$(DATA)" || { echo "Name the data directory: make benchmarks DATA=DIRECTORY"; exit 1; }
	set -e; for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name "$(DATA)"; done

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch $@

# fastText is twice as fast with these flags as with those that pip gives it.
.venv/.benchmarks: pyproject.toml constraints.txt | $(BIN)/python
	CXXFLAGS='-O3 -DNDEBUG -funroll-loops -march=native' $(PIP) --no-cache-dir --force-reinstall --no-deps fasttext
	$(INSTALL) '.[benchmarks]'
	touch $@
