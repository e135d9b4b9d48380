# A bare `make` only builds, offline, so that plugin managers can run it. doc/development.md describes the rest.

SPEC ?= spec
SECONDS ?= 60
PREFIX ?= /usr/local
CHAT ?= doc/examples/demo.chat

# Inside Neovim's terminal $NVIM names its socket, so only `make NVIM=...` chooses a program.
NEOVIM = $(if $(filter command line,$(origin NVIM)),$(NVIM),nvim)
WITH_TOOLS = PATH="$$PWD/.tools/bin:$$PATH"
RUN_SPECS = $(WITH_TOOLS) scripts/as-desktop $(NEOVIM) --clean -l spec/runner/main.lua $(if $(FILTER),--filter "$$FILTER")

.PHONY: build install soak demo test quick sanitize fuzz bench docs lint format clean

build:
	@scripts/build build

install: build
	@scripts/deploy "$(DESTDIR)$(PREFIX)"

demo:
	@scripts/install build run
	@scripts/build build
	@$(WITH_TOOLS) scripts/demo $(NEOVIM) $(CHAT)

test quick:
	@scripts/install build run test
	@scripts/build build -DSPECS=ON
	@$(RUN_SPECS) $(if $(filter quick,$@),--quick) $(SPEC)

sanitize:
	@scripts/install build run test
	@scripts/build build/sanitize -DSANITIZE=ON -DSPECS=ON
	@$(RUN_SPECS) --sanitized build/sanitize $(SPEC)

fuzz:
	@scripts/install build fuzz
	@scripts/fuzz $(SECONDS)

bench:
	@scripts/install build run test
	@scripts/build build
	@$(WITH_TOOLS) scripts/as-desktop $(NEOVIM) --clean -l spec/bench/main.lua $(GROUP)

soak:
	@scripts/install build run test
	@scripts/build build
	@$(WITH_TOOLS) $(NEOVIM) --clean -l spec/bench/soak.lua $(LAUNCHES)
	@$(WITH_TOOLS) $(NEOVIM) --clean -l spec/bench/lasting_soak.lua $(LAUNCHES)

docs: build
	build/flemma-sandbox options >doc/flemma-sandbox-options.txt
	build/flemma-sandbox schema >doc/flemma-sandbox.schema.json

lint:
	@scripts/install build run lint
	@$(WITH_TOOLS) scripts/lint $(CHECK)

format:
	@scripts/install lint
	@$(WITH_TOOLS) scripts/lint format

clean:
	rm -rf build
