CONSOLE := dist/broker/console/static
BUILT += $(CONSOLE)/main.js
$(CONSOLE)/main.js: $(wildcard broker/console/page/*) | node_modules/.package-lock.json
	@mkdir -p $(@D)
	@cp $(addprefix broker/console/page/,index.html page.css icon.svg) $(@D)
	@$(BIN)/esbuild broker/console/page/main.ts --bundle --format=esm --log-level=warning --outfile=$@

# The page has a browser's types, and not Node's.
.PHONY: check-console
check-types: check-console
check-console: | node_modules/.package-lock.json
	$(BIN)/tsc -p broker/console/page
