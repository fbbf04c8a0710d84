NODE_HEADERS ?= $(shell node -p 'path.resolve(process.execPath, "../../include/node")')
CFLAGS ?= -O2
WARNINGS := -Wall -Wextra -Wshadow -Werror
STRICT_C := -std=gnu11 -D_GNU_SOURCE $(WARNINGS) -fstack-protector-strong \
	-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -Wl,-z,relro,-z,now

# conda keeps libuv's headers one folder up.
LINK_ADDON = $(CC) $(CFLAGS) $(STRICT_C) -shared -fPIC -fvisibility=hidden -I"$(NODE_HEADERS)" \
	-idirafter "$(NODE_HEADERS)/.." $(filter %.c,$^) -o $@

BUILT += dist/native/addon.node dist/native/detector.node
dist/native/addon.node: $(wildcard native/addon/*.[ch]) | setup
	@mkdir -p $(@D)
	$(LINK_ADDON) -lseccomp

# It parses hostile bytes, so it is an addon of its own, which the monitor never loads.
dist/native/detector.node: $(wildcard native/detector/*.[ch]) native/addon/addon.c native/addon/addon.h | setup
	@mkdir -p $(@D)
	$(LINK_ADDON) -lz -lbrotlidec

.PHONY: programs-in-c npm-addons
programs-in-c: dist/native/addon.node dist/native/detector.node

npm-addons: | node_modules/.package-lock.json
	@sh native/build-npm-addons.sh
