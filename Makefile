# `make demo` and `make test` each set up an environment of their own, from requirements/.

PYTHON ?= python3
DEV ?= .venv
DEMO ?= .venv-demo
OUT = build/demo

SHELL := bash
.SHELLFLAGS := -o pipefail -ec
.PHONY: demo test lint man model figures

# Packages are installed uncompiled, which is quicker, so Python must be free to cache what it uses.
unexport PYTHONDONTWRITEBYTECODE

demo: export PATH := $(abspath $(DEMO))/bin:$(PATH)
demo: $(DEMO)/installed
	python examples/draw_town.py $(OUT)
	roaddmg predict $(OUT)/town.tif --roads $(OUT)/roads.geojson | roaddmg clean > $(OUT)/found.geojson
	roaddmg score $(OUT)/found.geojson --gt $(OUT)/truth.geojson
	roaddmg vectorize $(OUT)/found.geojson -o $(OUT)/roads.gpkg
	roaddmg review $(OUT)/found.geojson --image $(OUT)/town.tif --title "A synthetic town" -o $(OUT)/map.html
	@echo "The town is synthetic. Open $(OUT)/map.html in a browser, or $(OUT)/roads.gpkg in QGIS."

test lint man model figures: export PATH := $(abspath $(DEV))/bin:$(PATH)

test: lint
	pytest -q -n auto --maxprocesses 4 --dist loadfile

lint: $(DEV)/installed
	ruff check .
	ruff format --check .
	mypy
	lint-imports

man: $(DEV)/installed
	python man/generate.py

model figures: $(DEV)/installed
	$(MAKE) -C examples/model $@

$(DEMO)/installed: setup.cfg requirements/pins.txt
	$(PYTHON) -m venv $(DEMO)
	$(DEMO)/bin/pip install -q --no-compile -c requirements/pins.txt -e .
	touch $@

$(DEV)/installed: setup.cfg requirements/pins.txt requirements/dev.txt
	$(PYTHON) -m venv $(DEV)
	$(DEV)/bin/pip install -q --no-compile -c requirements/pins.txt -r requirements/dev.txt -e '.[all]'
	touch $@
