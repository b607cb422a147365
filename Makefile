PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# The one list of exact versions is in envs/.
PINS := .venv/pins.txt
WORKFLOW := Snakefile workflow/Snakefile workflow/rules
PYTEST = $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder
SLOW := slow or hub or slurm

.PHONY: install demo test test-slow test-all lint format check-wheel

install: .venv/.installed

$(PINS): envs/readvec.yaml envs/development.txt
	@command -v $(PYTHON) > /dev/null || { echo "readvec needs $(PYTHON); name its path with make PYTHON=..."; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	grep -ho '[A-Za-z0-9_-]*==.*' $^ > $@

.venv/.installed: $(PINS) pyproject.toml
	$(BIN)/pip install --constraint $(PINS) --editable .
	touch $@

.venv/.tools: .venv/.installed
	$(BIN)/pip install --constraint $(PINS) --editable '.[test,lint]'
	touch $@

demo: install
	$(BIN)/readvec run --configfile config/demo/config.yaml
	@echo
	@echo "The demo is done. Open results/demo/report.html; the vectors are in results/demo/embeddings."
	@echo "For your own reads:"
	@echo "  source .venv/bin/activate"
	@echo "  readvec init my-run --reads /path/to/fastq   # or list them in config/samples.tsv"
	@echo "  cd my-run && snakemake --profile slurm       # or, on this machine: readvec run"

test: .venv/.tools
	$(PYTEST) -m 'not ($(SLOW))'

test-slow: .venv/.tools
	$(PYTEST) -m '$(SLOW)'

# Quicker than one after the other, since some tests work while those of Slurm wait.
test-all: .venv/.tools
	$(PYTEST) -m '$(ONLY)'

lint: .venv/.tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/snakefmt --check $(WORKFLOW)
	$(BIN)/snakemake --lint

format: .venv/.tools
	$(BIN)/ruff format
	$(BIN)/ruff check --fix
	$(BIN)/snakefmt $(WORKFLOW)

check-wheel: .venv/.tools
	tests/check-wheel $(PINS)
