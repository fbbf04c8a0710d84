// Takes the place of a program in an agent's cell. It hands the command, with its streams and its terminal, to the
// broker, passes signals on, and ends as the command did. broker/monitor/gates/stand-in/ is the other end.
#include "channel.h"
#include "hand-over.h"
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

enum { NO_TERMINAL = -1 };

static void connect_to_broker(void) {
  const struct sockaddr_un address = {AF_UNIX, "/cellward/commands.sock"};
  channel_fd = MUST(socket(AF_UNIX, SOCK_STREAM, 0), "reach the broker");
  MUST(connect(channel_fd, (const struct sockaddr *)&address, sizeof address), "reach the broker");
}

// A terminal belongs to one session. If it was made for this command, the command's own session is to have it.
static int give_up_terminal(void) {
  for (int stream = 0; stream < STREAMS; stream++) {
    if (tcgetsid(stream) != getpid()) continue;
    MUST(ioctl(stream, TIOCNOTTY), "give up the terminal");
    signal(SIGHUP, SIG_IGN); // Discards the hang-up that this has caused.
    signal(SIGHUP, SIG_DFL);
    return stream;
  }
  return NO_TERMINAL;
}

static _Noreturn void end_as(int status) {
  if (WIFEXITED(status)) leave(WEXITSTATUS(status));
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  signal(WTERMSIG(status), SIG_DFL);
  kill(getpid(), WTERMSIG(status));
  let_through(WTERMSIG(status));
  leave(128 + WTERMSIG(status));
}

int main(int argc, char **argv) {
  char folder[PATH_MAX];
  if (!getcwd(folder, sizeof folder)) fail("find the working folder");
  open_missing_streams();
  int signals = watch_signals();
  connect_to_broker();
  int terminal = give_up_terminal();
  hand_over_command(folder, argc, argv);
  // Closed here, so that whoever holds their other ends sees the command close them.
  close(STDIN_FILENO);
  close(STDOUT_FILENO);
  report(START, terminal);

  struct pollfd events[] = {{channel_fd, POLLIN, 0}, {signals, POLLIN, 0}};
  struct signalfd_siginfo caught;
  for (;;) {
    MUST(poll(events, 2, -1), "wait");
    if (events[0].revents) {
      struct message message = next_command();
      if (message.kind == EXITED) end_as(message.value);
      if (message.kind == TEXT) print_text(message.value);
    } else if (read(signals, &caught, sizeof caught) > 0) mention(SIGNAL, caught.ssi_signo);
  }
}
