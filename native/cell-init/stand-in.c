// Takes the place of a program in an agent's cell. It hands the command, with its streams and its terminal, to the
// broker, passes signals on, and ends as the command did. broker/monitor/gates/stand-in/ is the other end.
#include "channel.h"
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

enum { STREAMS = 3, NO_TERMINAL = -1 };

static void connect_to_broker(void) {
  const struct sockaddr_un address = {AF_UNIX, "/cellward/commands.sock"};
  int channel = MUST(socket(AF_UNIX, SOCK_STREAM, 0), "reach the broker");
  MUST(connect(channel, (const struct sockaddr *)&address, sizeof address), "reach the broker");
  if (channel == CHANNEL_FD) return;
  MUST(dup2(channel, CHANNEL_FD), "reach the broker");
  close(channel);
}

// A file of strings that each end with a NUL: the program, the folder, the umask, the number of arguments, the
// arguments and the environment.
static int describe_command(int argc, char **argv) {
  char folder[PATH_MAX];
  if (!getcwd(folder, sizeof folder)) fail("find the working folder");
  int fd = MUST(memfd_create("command", 0), "describe the command");
  FILE *file = fdopen(fd, "w");
  if (!file) fail("describe the command");
  const char *program = (const char *)getauxval(AT_EXECFN);
  fprintf(file, "%s%c%s%c%u%c%d%c", program, 0, folder, 0, umask(0), 0, argc, 0);
  for (char **word = argv; *word; word++) fprintf(file, "%s%c", *word, 0);
  for (char **word = environ; *word; word++) fprintf(file, "%s%c", *word, 0);
  MUST(fflush(file) || ferror(file) ? -1 : 0, "describe the command");
  return fd;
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

static void print_text(size_t length) {
  char *text = allocate(length + 1, 1);
  MUST(recv(CHANNEL_FD, text, length, MSG_WAITALL), "reach the broker");
  dprintf(STDERR_FILENO, "%s", text);
  free(text);
}

static _Noreturn void end_as(int status) {
  if (WIFEXITED(status)) leave(WEXITSTATUS(status));
  sigset_t fatal;
  sigemptyset(&fatal);
  sigaddset(&fatal, WTERMSIG(status));
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  signal(WTERMSIG(status), SIG_DFL);
  kill(getpid(), WTERMSIG(status));
  sigprocmask(SIG_UNBLOCK, &fatal, NULL);
  leave(128 + WTERMSIG(status));
}

int main(int argc, char **argv) {
  sigset_t passed;
  sigfillset(&passed);
  sigprocmask(SIG_SETMASK, &passed, NULL);
  // Only this program's own writes cause these.
  sigdelset(&passed, SIGPIPE);
  sigdelset(&passed, SIGXFSZ);
  for (int stream = 0; stream < STREAMS; stream++)
    if (fcntl(stream, F_GETFD) < 0) MUST(open("/dev/null", O_RDWR), "open a stream");

  connect_to_broker();
  int signals = MUST(signalfd(-1, &passed, 0), "watch for signals");
  int terminal = give_up_terminal();
  hand_over(describe_command(argc, argv));
  // Input and output are closed here, so that whoever holds their other ends sees the command close them.
  hand_over(STDIN_FILENO);
  hand_over(STDOUT_FILENO);
  hand_over(MUST(dup(STDERR_FILENO), "pass a stream on"));
  report(START, terminal);

  struct pollfd events[] = {{CHANNEL_FD, POLLIN, 0}, {signals, POLLIN, 0}};
  struct signalfd_siginfo caught;
  for (;;) {
    MUST(poll(events, 2, -1), "wait");
    if (events[0].revents) {
      struct message message = next_command();
      if (message.kind == EXITED) end_as(message.value);
      if (message.kind == TEXT) print_text(message.value);
    } else if (read(signals, &caught, sizeof caught) > 0) {
      // If the command has just ended, its status is still to be read.
      send(CHANNEL_FD, &(struct message){SIGNAL, caught.ssi_signo}, sizeof(struct message), 0);
    }
  }
}
