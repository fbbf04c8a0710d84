# The peers are no dependency of the project, so they are installed apart from it.
PEERS ?= /var/tmp/cellward-peers
PEER_PACKAGES := @anthropic-ai/sandbox-runtime@0.0.84 @openai/codex@0.177.3 @modelcontextprotocol/server-filesystem

.PHONY: bench
bench: build $(PEERS)/node_modules test/agents/node_modules/.installed
	@sh native/install-system-packages.sh rg:ripgrep socat:socat curl:curl openssl:openssl
	node test/bench/main.js --peers $(PEERS) $(BENCH)

$(PEERS)/node_modules:
	mkdir -p $(PEERS) && npm install --prefix $(PEERS) --ignore-scripts --no-audit --no-fund $(PEER_PACKAGES)
