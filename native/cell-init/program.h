// Starts one program as a plan describes it, and watches over it. cell-init and cell-spawn both do that.
#pragma once
#include "channel.h"
#include <sys/resource.h>

// Standard output is the program's terminal, if it has one. Its own streams wait at FIRST_STREAM_FD.
enum { TERMINAL_FD = 1, FIRST_STREAM_FD = 5, STREAMS = 3 };

extern struct program {
  int executable, ruleset;
  bool terminal;
  char **argv, **env;
  struct rlimit *limits[RLIM_NLIMITS];
} program;

// Steps of a plan.
void set_program(void);
void set_folder(void);
void set_umask(void);
void take_terminal(void);

void block_signals(void);
// Reports the program's end and exits. The caller has blocked all signals. If the broker closes the channel first, the
// program's process group is killed.
_Noreturn void run_program(bool forwards_hangup);
