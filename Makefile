# Each target first makes .venv. PYTHON=... uses that interpreter as it is, and installs nothing.
VENV ?= .venv
ifeq ($(origin PYTHON),undefined)
PYTHON := $(VENV)/bin/python
READY := $(VENV)/.installed
endif
export PYTHONPATH := $(CURDIR)$(if $(PYTHONPATH),:$(PYTHONPATH))

.PHONY: install demo test lint gpu-check gpu-tests gpu-benchmarks

install: $(READY)

# The stack asks for opencv-python, which needs libGL. Servers lack that, so the headless build takes its place.
$(VENV)/.installed: requirements.txt setup.py
	test -x $(PYTHON) || python3 -m venv $(VENV)
	$(PYTHON) -m pip install -q -r requirements.txt -e ".[dev]"
	$(PYTHON) -c "import cv2" 2>/dev/null || { \
		$(PYTHON) -m pip uninstall -qy opencv-python opencv-python-headless && \
		$(PYTHON) -m pip install -q opencv-python-headless; }
	touch $@

demo: $(READY)
	$(PYTHON) -m mra_mm demo

test: $(READY)
	CUDA_VISIBLE_DEVICES= OMP_NUM_THREADS=1 $(PYTHON) -m pytest -q -n auto --maxprocesses 8 --dist worksteal -m "not gpu"

lint: $(READY)
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

gpu-check: gpu-tests gpu-benchmarks

gpu-tests: $(READY)
	$(PYTHON) -c "import sys, torch; torch.cuda.is_available() or sys.exit('torch finds no GPU.')"
	OMP_NUM_THREADS=1 $(PYTHON) -m pytest -q -n auto --maxprocesses 8 -m gpu

gpu-benchmarks: $(READY)
	$(PYTHON) tools/benchmarks/classification.py --device cuda
	$(PYTHON) tools/benchmarks/detection.py --device cuda --images 8 --workers 2 $(if $(PHOTOS),--photos $(PHOTOS))
