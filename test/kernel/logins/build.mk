TEST_NEEDS += login-clients

.PHONY: login-clients
login-clients:
	@sh native/install-system-packages.sh gh:gh git-lfs:git-lfs
