CLIENT := dist/native/cellward
BUILT += $(CLIENT) link-node

# Static, since it then starts in a third of the time.
$(CLIENT): native/client/client.c $(wildcard native/cell-init/channel.[ch] native/cell-init/hand-over.[ch]) | setup
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(STRICT_C) -fPIE -static-pie $(filter %.c,$^) -o $@

.PHONY: link-node
link-node: | $(CLIENT)
	@sh native/client/link-node.sh

programs-in-c: $(CLIENT) link-node
