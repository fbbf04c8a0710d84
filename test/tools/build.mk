# pnpm's install script only puts its binary in place.
TEST_NEEDS += test/tools/node_modules/.installed
test/tools/node_modules/.installed: test/tools/package-lock.json | setup
	@sh native/install-system-packages.sh git-lfs:git-lfs
	umask 022 && cd test/tools && npm ci --ignore-scripts --no-audit --no-fund
	cd test/tools/node_modules && node pnpm/install.js
	@touch $@
