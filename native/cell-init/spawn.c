// The program of a cell that runs many commands. For each, the broker sends a channel, a plan and three streams on
// this program's standard input. It runs inside all the cell's walls, so that its commands can signal each other.
#include "program.h"
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { DESCRIPTORS = 2 + STREAMS };

// The operand says which of the streams is the terminal.
static void take_stream_as_terminal(void) {
  MUST(dup2(FIRST_STREAM_FD + number(), TERMINAL_FD), "take the terminal");
  take_terminal();
}

static const struct step STEPS[] = {
    {"program", set_program}, {"folder", set_folder}, {"umask", set_umask}, {"terminal", take_stream_as_terminal}, {0},
};

// The descriptors arrive in the lowest free numbers, one above where each belongs.
static _Noreturn void serve(const int fds[DESCRIPTORS]) {
  for (int i = 0; i < DESCRIPTORS; i++) MUST(dup2(fds[i], CHANNEL_FD + i), "take a command's descriptors");
  close(fds[DESCRIPTORS - 1]);
  MUST(dup2(FIRST_STREAM_FD + STDERR_FILENO, STDERR_FILENO), "set up a stream");
  signal(SIGCHLD, SIG_DFL);
  MUST(setsid(), "start a session");
  follow_plan(STEPS);
  run_program(ONE_OF_MANY);
}

int main(void) {
  // The commands have the same user id. This keeps them from the descriptors that pass through here.
  MUST(prctl(PR_SET_DUMPABLE, 0), "become undumpable");
  block_signals();
  signal(SIGCHLD, SIG_IGN);
  MUST(dup2(STDIN_FILENO, CHANNEL_FD), "reach the broker");
  MUST(dup2(STDOUT_FILENO, STDIN_FILENO), "close standard input");
  for (int fds[DESCRIPTORS];;) {
    receive_descriptors(fds, DESCRIPTORS);
    pid_t child = fork();
    if (child == 0) serve(fds);
    if (child < 0) dprintf(fds[DESCRIPTORS - 1], "cellward: cannot start the command: %s\n", strerror(errno));
    syscall(SYS_close_range, CHANNEL_FD + 1, ~0U, 0);
  }
}
