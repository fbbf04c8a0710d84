SANITIZED := dist/test/sanitized
FUZZ_NEEDS := $(addprefix $(SANITIZED)/,addon.node cell-init cell-join cell-spawn cell-stand-in matcher)
SANITIZE := -O1 -g -D_GNU_SOURCE -fno-sanitize-recover=all
TEST_NEEDS += $(FUZZ_NEEDS)

$(SANITIZED)/addon.node: $(wildcard native/addon/*.[ch]) | setup
	@mkdir -p $(@D)
	gcc $(SANITIZE) -fsanitize=address,undefined -shared -fPIC -I"$(NODE_HEADERS)" -idirafter "$(NODE_HEADERS)/.." \
	  $(filter %.c,$^) -lseccomp -o $@

# ASan cannot be linked statically.
$(SANITIZED)/cell-init $(SANITIZED)/cell-spawn: native/cell-init/program.c native/cell-init/program.h
$(SANITIZED)/cell-stand-in: native/cell-init/hand-over.c
$(SANITIZED)/cell-%: native/cell-init/%.c native/cell-init/channel.c native/cell-init/channel.h | setup
	@mkdir -p $(@D)
	gcc $(SANITIZE) -fsanitize=undefined -fsanitize-undefined-trap-on-error -fPIE -static-pie $(filter %.c,$^) -o $@

# libFuzzer holds no program by which to tell that it is there, so a first attempt does.
LINK_MATCHER = clang $(SANITIZE) -fsanitize=fuzzer,address,undefined $(filter %.c,$^) -lz -lbrotlidec -o $@
$(SANITIZED)/matcher: test/fuzz/matcher.c $(addprefix native/detector/,match.h match.c decode.c inflate.c) | setup
	@mkdir -p $(@D)
	$(LINK_MATCHER) 2>/dev/null || { sh native/install-system-packages.sh clang:clang -:libclang-rt-dev && $(LINK_MATCHER); }

# Every property test, from another seed and SCALE times as long.
SEED ?= $(shell date +%s)
SCALE ?= 50
.PHONY: fuzz
fuzz: TESTS = $(shell grep -lE 'from "(fast-check|\./round.js)"' $$(find test -name '*.test.js' ! -path '*/node_modules/*' | sort))
fuzz: build $(FUZZ_NEEDS)
	ALL_COMBINATIONS=1 FUZZ_SEED=$(SEED) FUZZ_SCALE=$(SCALE) NODE_OPTIONS=--import=./test/fuzz/lengthen.js $(RUN_TESTS)

# limits.test.js caps itself. These go past the other limits, and here they do so under the same caps.
LIMIT_TESTS := $(addsuffix .test.js,$(addprefix test/,kernel/socket kernel/tools kernel/run-code policy/language/parse \
	broker/proxy/failures broker/monitor/network/fetch broker/proxy/detector/scanner broker/monitor/audit/audit \
	broker/monitor/git/git broker/cli/mcp-audit/audit kernel/fleet/export fuzz/limits))
.PHONY: limits
limits: TESTS = $(LIMIT_TESTS)
limits: build $(TEST_NEEDS)
	prlimit --cpu=120 --data=2147483648 --core=0 $(RUN_TESTS)
