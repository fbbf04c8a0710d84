# pnpm's install script only puts its binary in place.
TEST_NEEDS += test/tools/node_modules/.installed
test/tools/node_modules/.installed: test/tools/package-lock.json | setup
	@sh native/install-system-packages.sh git-lfs:git-lfs pg_ctlcluster:postgresql
	umask 022 && cd test/tools && npm ci --ignore-scripts --no-audit --no-fund
	cd test/tools/node_modules && node pnpm/install.js
	@touch $@

# Java takes long to install and to start.
.PHONY: java-packages
test-all: java-packages
java-packages: | setup
	@sh native/install-system-packages.sh javac:default-jdk-headless mvn:maven gradle:gradle
