PYTHON ?= python3
BIN := .venv/bin
KATEX := 0.19.6

# A Quarto on PATH is used as it is. Otherwise micromamba installs one, which runs only when activated.
ifeq ($(shell command -v quarto),)
QUARTO := $(CURDIR)/.venv/tools/quarto
WITH_QUARTO := micromamba run --prefix "$(QUARTO)"
endif

# anndata holds pandas at version 2, and a plain install gets version 3, so these tests run under both.
PANDAS_TESTS := $(patsubst %,tests/test_%.py,bids cli encoding fmri_inputs gbfa_files gbfa_inputs saving show)
MINIMUM_TESTS := $(patsubst %,tests/test_%.py,bids encoding file_layouts fmri_maps gbfa_associate gbfa_ecosystem gbfa_files gbfa_inputs machine saving)

.PHONY: demo lab test minimums mutants docs readme bench

demo: .venv/installed
	$(BIN)/factor-nb demo

# Jupyter runs a saved figure's slider only in a notebook that it trusts.
lab: .venv/installed-lab
	$(BIN)/jupyter trust $$(find nbs -name '*.ipynb') > /dev/null
	$(BIN)/jupyter lab --notebook-dir=nbs nbs/index.ipynb

test: .venv/installed-dev .venv/pandas-3
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/ruff check --isolated --select F factor_nb
	$(BIN)/mypy
	$(BIN)/pytest -n auto --dist worksteal
	PYTHONPATH="$(CURDIR)/.venv/pandas-3" $(BIN)/pytest -n auto --dist worksteal -k "not h5ad" $(PANDAS_TESTS)

# Each requirement and extra at the oldest version that settings.ini allows. nilearn and lifelines are left out.
minimums: | $(BIN)/python
	$(PYTHON) -m venv --clear .venv/minimums
	sed -nE '/^lab =/q; s/^ +(.+)>=/\1==/p' settings.ini > .venv/minimums/pins.txt
	.venv/minimums/bin/pip install --quiet --requirement .venv/minimums/pins.txt pytest pytest-xdist mofax networkx
	.venv/minimums/bin/pytest -n auto --dist worksteal -k "not lifelines" $(MINIMUM_TESTS)

# Spoils each shown function, and expects its notebook to fail. NOTEBOOKS=nbs/gbfa/loadings takes a part.
mutants: .venv/installed-dev
	$(BIN)/python nbs/_tools/mutants.py $(NOTEBOOKS)

# SOLUTIONS=no leaves the worked solutions out of the site.
docs: .venv/installed-dev .venv/tools/katex-$(KATEX) $(if $(QUARTO),.venv/tools/quarto)
	rm -rf _proc
	$(WITH_QUARTO) $(BIN)/nbdev-docs $(if $(filter no,$(SOLUTIONS)),--skip-folder-re '^[_.]|^solutions$$')
	cp -R .venv/tools/katex-$(KATEX) _docs/katex
	$(BIN)/python nbs/_tools/finish_site.py _docs
	$(BIN)/python nbs/_tools/check_site.py _docs

# One thread for every library, ours and the peers' alike.
bench: export OPENBLAS_NUM_THREADS = 1
bench: export OMP_NUM_THREADS = 1
bench: .venv/installed-bench
	$(BIN)/python -m benchmarks.speed

readme: .venv/installed-dev
	$(BIN)/python nbs/_tools/readme.py

.venv/pandas-3: | $(BIN)/python
	$(BIN)/pip install --quiet --no-deps --target $@ "pandas==3.*"

.venv/tools/quarto: | $(BIN)/python
	@command -v micromamba >/dev/null || { echo "make docs needs quarto (quarto.org) or micromamba on PATH."; exit 1; }
	micromamba create --quiet --yes --prefix "$(QUARTO)" --channel conda-forge "quarto=1.9"

.venv/tools/katex-$(KATEX): | $(BIN)/python
	@command -v npm >/dev/null || { echo "make docs needs Node.js and npm (nodejs.org) on PATH."; exit 1; }
	npm install --silent --ignore-scripts --prefix .venv/tools/npm katex@$(KATEX)
	cp -R .venv/tools/npm/node_modules/katex/dist $@
	cp .venv/tools/npm/node_modules/katex/LICENSE $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: settings.ini pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-bench: settings.ini pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[bench]"
	touch $@

.venv/installed-lab: settings.ini pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[anndata,dask,tutorials,lab]"
	touch $@

.venv/installed-dev: settings.ini pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[anndata,dask,tutorials,dev]"
	touch $@
