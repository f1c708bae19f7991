PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint

demo: $(VENV)/.installed
	$(BIN)/rehit demo

test: $(VENV)/.installed-dev
	$(BIN)/pytest -q

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	touch $@

# End-to-end tests against real programs. Each tool has a target of its own, and installs under E2E_DIR.
E2E_DIR ?= .e2e
export E2E_DIR
LLAMA_BUILD := 9222

.PHONY: e2e e2e-llama e2e-model

e2e: $(VENV)/.installed-dev e2e-llama e2e-model
	$(BIN)/pytest -q e2e

e2e-llama: $(E2E_DIR)/llama/.installed-$(LLAMA_BUILD)
e2e-model: $(E2E_DIR)/models/SmolLM2-135M-Instruct.gguf

# $(call conda-install,SPEC) installs a conda-forge package in the folder of the target, which is its stamp.
define conda-install
	@command -v micromamba >/dev/null || \
		{ echo "micromamba is not on PATH. It is needed to install $(1); see docs/local-engine.md." >&2; exit 1; }
	rm -rf $(@D)
	micromamba create -q -y -p $(abspath $(@D)) -c conda-forge '$(1)'
	touch $@
endef

$(E2E_DIR)/llama/.installed-$(LLAMA_BUILD):
	$(call conda-install,llama.cpp=$(LLAMA_BUILD)=cpu*)

$(E2E_DIR)/converter/.installed: e2e/setup/requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q -r $<
	touch $@

$(E2E_DIR)/models/%.gguf: e2e/setup/convert.py $(E2E_DIR)/converter/.installed
	$(E2E_DIR)/converter/bin/python $< HuggingFaceTB/$* $@

NODE_VERSION := 22
PI_VERSION := 1.11.0
NODE := $(E2E_DIR)/node/.installed-$(NODE_VERSION)

.PHONY: e2e-node e2e-pi

e2e: e2e-pi
e2e-node: $(NODE)
e2e-pi: $(E2E_DIR)/pi/.installed-$(PI_VERSION)

$(NODE):
	$(call conda-install,nodejs=$(NODE_VERSION))

# $(call npm-install,SPEC) installs an npm package in the folder of the target, which is its stamp.
define npm-install
	rm -rf $(@D)
	PATH="$(abspath $(E2E_DIR))/node/bin:$$PATH" npm install --silent --no-audit --no-fund --prefix $(@D) '$(1)'
	touch $@
endef

$(E2E_DIR)/pi/.installed-$(PI_VERSION): $(NODE)
	$(call npm-install,@earendil-works/pi-coding-agent@$(PI_VERSION))

CLAUDE_CODE_VERSION := 2.1.358
CODEX_VERSION := 0.177.4
GEMINI_CLI_VERSION := 0.72.0
OPENCODE_VERSION := 1.19.5
CLAUDE_CODE := $(E2E_DIR)/claude/.installed-$(CLAUDE_CODE_VERSION)
CODEX := $(E2E_DIR)/codex/.installed-$(CODEX_VERSION)
GEMINI_CLI := $(E2E_DIR)/gemini/.installed-$(GEMINI_CLI_VERSION)
OPENCODE := $(E2E_DIR)/opencode/.installed-$(OPENCODE_VERSION)

.PHONY: e2e-clients

e2e: e2e-clients
e2e-clients: e2e-pi $(CLAUDE_CODE) $(CODEX) $(GEMINI_CLI) $(OPENCODE)

$(CLAUDE_CODE): $(NODE)
	$(call npm-install,@anthropic-ai/claude-code@$(CLAUDE_CODE_VERSION))

$(CODEX): $(NODE)
	$(call npm-install,@openai/codex@$(CODEX_VERSION))

$(GEMINI_CLI): $(NODE)
	$(call npm-install,@google/gemini-cli@$(GEMINI_CLI_VERSION))

$(OPENCODE): $(NODE)
	$(call npm-install,opencode-ai@$(OPENCODE_VERSION))

LITELLM_VERSION := 1.108.22
HEADROOM_VERSION := 0.42.0

.PHONY: e2e-litellm e2e-headroom bench-overhead bench-scale

e2e: e2e-litellm
e2e-litellm: $(E2E_DIR)/litellm/.installed-$(LITELLM_VERSION)
e2e-headroom: $(E2E_DIR)/headroom/.installed-$(HEADROOM_VERSION)

# $(call pip-install,SPEC) makes the folder of the target, which is its stamp, a virtual environment that holds SPEC.
define pip-install
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install -q '$(1)'
	touch $@
endef

$(E2E_DIR)/litellm/.installed-$(LITELLM_VERSION):
	$(call pip-install,litellm[proxy]==$(LITELLM_VERSION))

$(E2E_DIR)/headroom/.installed-$(HEADROOM_VERSION):
	$(call pip-install,headroom-ai[proxy]==$(HEADROOM_VERSION))

bench-overhead: $(VENV)/.installed-dev e2e-litellm e2e-headroom
	$(BIN)/python -m benchmarks.overhead

bench-scale: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.scale

.PHONY: e2e-browser e2e-dashboard screenshot

e2e: e2e-browser

# $(call apt-install,NAME) installs the Debian package of a program that is missing, when run as root.
define apt-install
	@command -v $(1) >/dev/null || { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -qq -y $(1); } || \
		{ echo "$(1) is not on PATH. The end-to-end tests need it; on Debian, install the package $(1)." >&2; exit 1; }
endef

e2e-browser:
	$(call apt-install,chromium)

e2e-dashboard: $(VENV)/.installed-dev e2e-browser
	$(BIN)/pytest -q e2e/test_dashboard.py

screenshot: $(VENV)/.installed-dev e2e-browser
	$(BIN)/python -m e2e.browser docs/dashboard.png

.PHONY: e2e-redis e2e-replicas

e2e: e2e-redis

e2e-redis:
	$(call apt-install,redis-server)

e2e-replicas: $(VENV)/.installed-dev e2e-redis
	$(BIN)/pytest -q e2e/test_replicas.py
