PYTHON ?= python3
VENV := .venv
LIBRARIES := -r requirements/lint.txt -r requirements/proto.txt

ifeq ($(ROS),jazzy)
# `make test ROS=jazzy`: the oldest supported versions, in an environment of their own.
VENV := .venv-jazzy
LIBRARIES := -r requirements/oldest.txt
# That file lists every library, and its OpenCV has another name than the one that setup.py asks for.
PACKAGE := . --no-deps
# Numba's cache does not tell NumPy's versions apart.
export NUMBA_CACHE_DIR := $(CURDIR)/$(VENV)/kernels
else ifdef ROS_DISTRO
# A sourced distribution brings rclpy, and binaries that were built against its own NumPy.
VENV_FLAGS := --system-site-packages
PACKAGE := . "numpy==$(shell $(PYTHON) -c 'import numpy; print(numpy.__version__)')"
else
PACKAGE := ".[ros]"
endif

BIN := $(VENV)/bin
READY := $(VENV)/.ready
PYTEST := $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# The ROS wheels set this once they have fixed the library path; a value from another environment would stop them.
unexport _ROS_WHEELS_BOOTSTRAP_COMPLETE

.PHONY: setup demo test quick bounds lint bench proto

setup: $(READY)

# The lock lets both environments be made at once, although each writes the package's metadata into the checkout.
$(READY): setup.py $(wildcard requirements/*.txt)
	$(PYTHON) -m venv $(VENV_FLAGS) $(VENV)
	$(BIN)/python -m pip install --quiet $(LIBRARIES) -r requirements/test.txt
	flock setup.py $(BIN)/python -m pip install --quiet --editable $(PACKAGE)
	$(BIN)/robocal compile
	touch $@

demo: setup
	$(BIN)/robocal demo

test: setup
ifneq ($(ROS),jazzy)
	$(MAKE) bounds
endif
	$(PYTEST)

quick: setup
	$(PYTEST) -m "not slow"

# Every kernel is compiled a second time for this, so `make test` does it at one end of the version range only.
bounds: setup
	NUMBA_BOUNDSCHECK=1 $(BIN)/robocal compile
	NUMBA_BOUNDSCHECK=1 $(PYTEST) --dist load test/bounds

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The compiled file is committed, so that users need no protobuf compiler.
proto: setup
	$(BIN)/python -m grpc_tools.protoc --proto_path=robocal_ros/data --descriptor_set_out=robocal_ros/data/league.binpb league.proto

bench: setup
	$(BIN)/python -m benchmarks
