# Static, so that none of these programs loads anything from a cell's view.
CELL_PROGRAMS := $(addprefix dist/native/cell-,init join spawn stand-in ask)
BUILT += $(CELL_PROGRAMS)
dist/native/cell-init dist/native/cell-spawn: native/cell-init/program.c native/cell-init/program.h
dist/native/cell-stand-in: native/cell-init/hand-over.c native/cell-init/hand-over.h
dist/native/cell-%: native/cell-init/%.c native/cell-init/channel.c native/cell-init/channel.h | setup
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(STRICT_C) -fPIE -static-pie $(filter %.c,$^) -o $@

programs-in-c: $(CELL_PROGRAMS)
