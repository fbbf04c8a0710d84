PREFIX ?= /usr/local
# Not every shell expands the ~ in PREFIX=~/.local.
INTO = $(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))
LIBRARY = $(INTO)/lib/cellward
NODE_ABI := $(shell node -p process.versions.modules 2>/dev/null)
BIN := node_modules/.bin
PARTS := broker cell-launcher native policy
SOURCES := $(shell find $(PARTS) -name '*.ts' ! -name '*.d.ts')
TESTS ?= $(shell find test -name '*.test.js' ! -path '*/node_modules/*' | sort)
# Many tests wait on a timer, so there are more at once than CI has cores. They reach only their own servers, and Node
# would parse the caller's certificates at each start.
RUN_TESTS = env -u NODE_EXTRA_CA_CERTS node --test --test-concurrency=4 --test-reporter=spec $(TESTS)
TRUSTED := $(addprefix broker/,monitor proxy daemon exporter terminal protocol) native \
	$(addprefix policy/,model language decide programs git secrets presets) $(addprefix cell-launcher/,plan spawn)

.PHONY: all build setup test-needs test test-all test-without-cells check check-types check-style format install uninstall demo trusted clean
all: build
.DELETE_ON_ERROR:

# Each part that needs more than transpiling adds its targets to BUILT, and what only tests need to TEST_NEEDS.
BUILT := dist/.transpiled
TEST_NEEDS :=
include $(shell find $(PARTS) $(wildcard test) -name build.mk ! -path '*/node_modules/*')

build: setup $(BUILT)

setup:
	@sh native/install-system-packages.sh

# No package's install script runs. When npm itself calls make, it passes its own settings down.
node_modules/.package-lock.json: | setup
	npm ci --ignore-scripts --include=dev --global=false --no-audit --no-fund

dist/.transpiled: $(SOURCES) | node_modules/.package-lock.json
	@$(BIN)/esbuild $? --outdir=dist --outbase=. --format=esm --target=node20 --log-level=warning
	@touch $@

test-needs: $(TEST_NEEDS)

test: build test-needs
	$(RUN_TESTS)

test-all: export ALL_COMBINATIONS = 1
test-all: test

# Cells do not nest, so these are the tests that `cellward run` can run.
test-without-cells: TESTS = $(shell grep -LE 'support/(world|mcp-client)|harness' $$(find test -name '*.test.js' ! -path 'test/kernel/*' ! -path 'test/agents/*' ! -path '*/node_modules/*' | sort))
test-without-cells: build
	$(RUN_TESTS)

check: check-types check-style

check-types: dist/broker/protocol/generated/cell.js
	$(BIN)/tsc

check-style: dist/broker/protocol/generated/cell.js
	$(BIN)/eslint .
	$(BIN)/prettier --check --log-level warn .

# Each is NAME:PLACE, for a link at PLACE in the prefix to NAME in the installation.
LINKS := $(CLIENT):bin/cellward dist/cellward.1:share/man/man1/cellward.1 \
	dist/completions.bash:share/bash-completion/completions/cellward \
	dist/completions.zsh:share/zsh/site-functions/_cellward \
	dist/completions.fish:share/fish/vendor_completions.d/cellward.fish

# Node finds the packages beside the program, so the whole tree is copied, without what only development needs.
install: build dist/cellward.1 $(addprefix dist/completions.,bash zsh fish)
	@$(MAKE) -s uninstall
	@umask 022 && mkdir -p "$(LIBRARY)"
	@cp -RP package.json package-lock.json LICENSE README.md Makefile docs $(PARTS) dist "$(LIBRARY)"
	@cp -RP node_modules/. "$(LIBRARY)/node_modules"
	@cd "$(LIBRARY)" && rm -rf dist/test && npm prune --omit=dev --ignore-scripts --offline --no-audit --loglevel=error >/dev/null
	@sh "$(LIBRARY)/native/client/link-node.sh"
	@chmod -R a+rX,go-w "$(LIBRARY)"
	@umask 022 && for link in $(LINKS); do \
	  place="$(INTO)/$${link#*:}"; mkdir -p "$${place%/*}" && ln -sfr "$(LIBRARY)/$${link%:*}" "$$place" || exit; \
	done
	@echo "installed $(INTO)/bin/cellward"

uninstall:
	@[ ! -e "$(LIBRARY)/.git" ] || { echo "cellward: $(LIBRARY) is a clone. Choose another PREFIX." >&2; exit 1; }
	@for link in $(LINKS); do rm -f "$(INTO)/$${link#*:}" || exit; done
	@rm -rf "$(LIBRARY)"

format: | node_modules/.package-lock.json
	$(BIN)/prettier --write --log-level warn .

# Comments and blank lines count.
lines = find $(1) -name '$(2)' ! -path '*/generated/*' | xargs cat | wc -l
trusted:
	@for part in $(TRUSTED); do printf '%6d %s\n' "$$($(call lines,$$part,*.ts))" $$part; done
	@printf '%6d lines of TypeScript, and %d of C\n' "$$($(call lines,$(TRUSTED),*.ts))" "$$($(call lines,native,*.[ch]))"

clean:
	rm -rf dist
