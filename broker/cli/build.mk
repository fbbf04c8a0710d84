PROGRAM := dist/broker/cli/start.cjs
BUNDLE_CACHE := dist/broker/cli/bundle/all/main.js.$(NODE_ABI).cache
BUILT += $(PROGRAM) $(BUNDLE_CACHE)

$(PROGRAM): broker/cli/start.cts | node_modules/.package-lock.json
	@$(BIN)/esbuild $< --format=cjs --outfile=$@ --log-level=warning
	@chmod +x $@

dist/broker/cli/bundle/all/main.js: dist/.transpiled dist/broker/protocol/generated/cell.js node_modules/.package-lock.json
	@for file in dist/broker/cli/commands/*.js; do name=$${file#dist/}; [ -f $${name%.js}.ts ] || rm $$file; done
	@node dist/broker/cli/build-bundle.js

$(BUNDLE_CACHE): dist/broker/cli/bundle/all/main.js | npm-addons programs-in-c dist/policy/presets/presets.json $(PROGRAM)
	@node dist/broker/cli/build-cache.js

# These load every command, and so need the whole build.
dist/cellward.1: build
	@node dist/broker/cli/build-man-page.js > $@

dist/completions.%: build
	@$(PROGRAM) completions $* > $@
