# Each target does its own set-up, in .venv. PYTHON picks the interpreter.
PYTHON ?= python3
BIN := .venv/bin
# Packages are installed uncompiled, which is quick, so Python must cache what it does use.
unexport PYTHONDONTWRITEBYTECODE
# A sourced ROS 2 brings its own rclpy, which is preferred to the builds on PyPI.
SOURCED_ROS := $(shell $(PYTHON) -c "import rclpy" 2>/dev/null && echo yes)
ROS_EXTRA := $(if $(SOURCED_ROS),,ros2,)
TEST_EXTRAS := atari,cluster,fast,gazebo,mujoco,ona,onnx,team,test,tsne,video
WITHOUT_SOURCED_ROS := env -u PYTHONPATH -u AMENT_PREFIX_PATH -u LD_LIBRARY_PATH
# Many tests wait for other processes, so three workers suit two cores. With worksteal each takes
# neighbouring tests, and a module's fixtures are seldom made twice.
WORKERS := -n 3 --dist worksteal
PYTEST := $(BIN)/pytest $(WORKERS)
QUICK_TESTS := -m "not heavy and not gazebo"
# The lower bounds of pyproject.toml, as exact versions.
BOUNDS := grep -oE '"[a-z0-9-]+>=[0-9.]+' pyproject.toml | sed 's/"//; s/>=/==/'
# ROS 2's builds, and lz4, which mcap needs, have no wheels for a later one.
NEWEST_PYTHON := 3.14

.PHONY: demo demo-robot test test-heavy test-all test-crashes test-generated test-gazebo test-jazzy test-lowest test-newest test-install lint docs bench soak figure2 schemas

demo: .venv/.base
	$(BIN)/sage-sim run demo --dashboard 0

demo-robot: .venv/.robot
	$(BIN)/sage-sim run demo-robot --dashboard 0

test: .venv/.test
	$(PYTEST) $(QUICK_TESTS)

test-heavy: .venv/.test-all
	$(PYTEST) -m "heavy and not gazebo"

test-all: .venv/.test-all
	$(PYTEST) -m "not gazebo"

test-crashes: .venv/.test
	$(BIN)/python -m tests.crashes --cases 200

test-generated: .venv/.test
	PYTHONPATH=.:tests OPENBLAS_NUM_THREADS=1 $(BIN)/python -W ignore -m generated_runs \
	    $(or $(FIRST),0) $(or $(COUNT),20000)

test-gazebo: .venv/.test .gazebo/.installed
	$(BIN)/pytest -n 2 -m gazebo

# ROS_DISTRO is what sourcing Jazzy would set.
test-jazzy: .jazzy/.test
	$(WITHOUT_SOURCED_ROS) ROS_DISTRO=jazzy \
	    .jazzy/venv/bin/pytest $(WORKERS) -m "ros2 and not gazebo" --no-ros-skips

# The quick tests, or those in ONLY, with each dependency at its lower bound, or at its newest.
test-lowest test-newest: test-%: .%/.test
	$(WITHOUT_SOURCED_ROS) .$*/venv/bin/pytest $(WORKERS) $(QUICK_TESTS) $(ONLY)

test-install:
	PYTHON=$(PYTHON) .ci/install-check

lint: .venv/.test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.docs
	$(BIN)/sphinx-build -q -E -W --keep-going docs site
	@echo "Open site/index.html"

bench: .venv/.test
	$(BIN)/pip install -q -e ".[bench]"
	$(BIN)/python benchmarks/run_all.py $(ONLY)

soak: .venv/.robot
	$(BIN)/python benchmarks/soak.py $(TASK)

figure2: .venv/.base
	$(BIN)/pip install -q -e ".[ona]"
	$(BIN)/python -m sage_eval.figure2 --out runs/figure2 $(if $(QUICK),--quick)

schemas: .venv/.base
	for kind in task experiment study; do $(BIN)/sage-sim schema $$kind > config/schemas/$$kind.json; done

$(BIN)/python:
	$(PYTHON) -m venv $(if $(SOURCED_ROS),--system-site-packages) .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q --no-compile -e .
	touch $@

.venv/.robot: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q --no-compile -e ".[mujoco]"
	touch $@ .venv/.base

.venv/.docs: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q --no-compile -e ".[docs,team]"
	touch $@ .venv/.base

.venv/.test: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q --no-compile -e ".[$(ROS_EXTRA)$(TEST_EXTRAS)]"
	if command -v npm >/dev/null; then \
	    npm install --prefix examples/javascript --no-package-lock --no-audit --no-fund --silent; fi
	touch $@ .venv/.base .venv/.robot

.venv/.test-all: .venv/.test
	$(BIN)/pip install -q --no-compile -e ".[test-all]"
	touch $@

.gazebo/.installed:
	micromamba create -y -q -p $(CURDIR)/.gazebo -c conda-forge gz-sim=10 gz-sim-python=10 \
	    gz-transport-python sdformat-python
	touch $@

# The pip builds of ROS 2 put their environment's lib/ on every child's library path, so each of
# these Pythons gets a virtual environment, apart from conda's libraries.
.jazzy/venv/bin/python: VERSION := 3.12
.lowest/venv/bin/python: VERSION := 3.10
.newest/venv/bin/python: VERSION := $(NEWEST_PYTHON)
.%/venv/bin/python:
	micromamba create -y -q -p $(CURDIR)/.$*/python -c conda-forge python=$(VERSION)
	.$*/python/bin/python -m venv .$*/venv

.jazzy/.test: pyproject.toml | .jazzy/venv/bin/python
	.jazzy/venv/bin/pip install -q --no-compile -e ".[$(TEST_EXTRAS)]" \
	    "ros-jazzy-rclpy[fastrtps]" ros-jazzy-common-interfaces
	touch $@

.lowest/.test: pyproject.toml | .lowest/venv/bin/python
	$(BOUNDS) > .lowest/bounds.txt
	.lowest/venv/bin/pip install -q uv
	.lowest/venv/bin/uv pip install -q -p .lowest/venv -e ".[ros2,$(TEST_EXTRAS)]" \
	    -c .lowest/bounds.txt -b .lowest/bounds.txt
	touch $@

.newest/.test: pyproject.toml | .newest/venv/bin/python
	.newest/venv/bin/pip install -q uv
	.newest/venv/bin/uv pip install -q -p .newest/venv -U -e ".[ros2,$(TEST_EXTRAS)]"
	touch $@
