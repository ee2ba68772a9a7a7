# Each target first installs what it needs, and says so. See docs/building.md.
BUILD ?= build
PREFIX ?= /usr/local
WERROR ?= OFF
PYTHON ?= python3
FUZZ_SECONDS ?= 600
HF_ENDPOINT ?= https://huggingface.co
GPT2 ?= $(BUILD)/gpt2

SHELL := bash
.SHELLFLAGS := -o pipefail -c

VENV := $(CURDIR)/.venv/bin
LIST_CXX := git ls-files -z --cached --others --exclude-standard -- '*.cpp' '*.hpp'

# Paths relative to the checkout let every clone share ccache's entries.
export CCACHE_BASEDIR ?= $(CURDIR)
export CCACHE_NOHASHDIR ?= true

# The generator and ccache come through the environment, where they yield to a folder that is configured already.
CONFIGURE = CMAKE_GENERATOR=Ninja CMAKE_CXX_COMPILER_LAUNCHER="$$(command -v ccache)" \
	cmake -S . -B "$(BUILD)" -DINGOT_WERROR=$(WERROR) $(CMAKE_FLAGS)
CTEST = ctest --test-dir "$(BUILD)" --output-on-failure --no-tests=error --parallel "$$(nproc)"

.PHONY: all demo gpt2 test asan tsan fuzz install package reference bench compare lint format
.NOTPARALLEL:

all:
	@scripts/setup.sh build
	$(CONFIGURE)
	cmake --build "$(BUILD)" --target ingot-command ingot-bench ingot-demo ingot-nearest ingot-resnet ingot-gpt2

demo:
	@scripts/setup.sh build
	$(CONFIGURE)
	cmake --build "$(BUILD)" --target ingot-demo
	"$(BUILD)/bin/ingot-demo"

gpt2: export PROMPT ?= The lighthouse keeper climbed the stairs and
gpt2:
	@scripts/setup.sh build
	$(CONFIGURE)
	cmake --build "$(BUILD)" --target ingot-gpt2
	@mkdir -p "$(GPT2)" && cd "$(GPT2)" && for file in vocab.json merges.txt model.safetensors; do \
		[[ -f $$file ]] && continue; \
		echo "fetching $$file into $(GPT2)"; \
		curl -fL --progress-bar -o $$file.part "$(HF_ENDPOINT)/openai-community/gpt2/resolve/main/$$file" || exit; \
		mv $$file.part $$file; \
	done
	"$(BUILD)/bin/ingot-gpt2" $(if $(value TEXT),train,generate) "$(GPT2)" $(ARGS) -- "$${TEXT:-$$PROMPT}"

test:
	@scripts/setup.sh build test
	$(CONFIGURE)
	cmake --build "$(BUILD)"
	$(CTEST) $(ARGS)

asan fuzz: override BUILD := $(BUILD)-asan
asan fuzz: override CMAKE_FLAGS += -DINGOT_SANITIZE=address -DCMAKE_CXX_COMPILER=clang++-22
asan:
	@scripts/setup.sh build test sanitizers
	$(CONFIGURE)
	cmake --build "$(BUILD)" --target ingot-tests ingot-fuzzers
	$(CTEST) -L sanitized $(ARGS)

fuzz:
	@scripts/setup.sh build test sanitizers
	$(CONFIGURE)
	cmake --build "$(BUILD)" --target ingot-fuzzers
	scripts/fuzz.sh "$(BUILD)" $(FUZZ_SECONDS) $(ARGS)

tsan: override BUILD := $(BUILD)-tsan
tsan:
	@scripts/setup.sh build test
	$(CONFIGURE) -DINGOT_SANITIZE=thread
	cmake --build "$(BUILD)" --target ingot-tests ingot-cpu
	$(CTEST) -L sanitized $(ARGS)

install: all
	cmake --install "$(BUILD)" --prefix "$(PREFIX)"

package: all
	@scripts/setup.sh package
	cpack --config "$(BUILD)/CPackConfig.cmake" $(ARGS)

reference:
	@scripts/setup.sh reference
	@mkdir -p "$(BUILD)/reference"
	OUTPUT="$(BUILD)/reference" VERSION=$$(grep -oP '^project.* VERSION \K\S+' CMakeLists.txt) doxygen docs/Doxyfile
	@echo "Open $(BUILD)/reference/index.html"

bench: all
	"$(BUILD)/bin/ingot-bench" $(ARGS)

compare: all
	"$(PYTHON)" bench/compare.py "$(BUILD)/bin/ingot-bench" $(ARGS)

lint:
	@scripts/setup.sh build test lint
	$(CONFIGURE)
	$(LIST_CXX) | xargs -0 clang-format-22 --dry-run --Werror
	"$(VENV)/ruff" format --check
	"$(VENV)/ruff" check
	"$(VENV)/mypy"
	"$(VENV)/python" scripts/tidy.py --build "$(BUILD)" $(ARGS)

format:
	@scripts/setup.sh lint
	$(LIST_CXX) | xargs -0 clang-format-22 -i
	"$(VENV)/ruff" check --select I --fix
	"$(VENV)/ruff" format
