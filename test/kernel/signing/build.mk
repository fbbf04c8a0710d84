TEST_NEEDS += signing-programs

.PHONY: signing-programs
signing-programs:
	@sh native/install-system-packages.sh ssh-keygen:openssh-client gpg:gpg gpg-agent:gpg-agent gpgsm:gpgsm
