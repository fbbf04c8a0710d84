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
// One of many is passed its terminal's hang-up. When it is told to end, or the broker closes its channel, that goes to
// its whole session, since the agent cannot see its processes in order to stop each.
enum role { WHOLE_CELL, ONE_OF_MANY };
// Reports the program's end and exits. The caller has blocked all signals.
_Noreturn void run_program(enum role role);
