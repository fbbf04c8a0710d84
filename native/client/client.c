// The installed `cellward`. It offers `cellward run` to the user's daemon, and executes the Node program for all else.
//
// A monitor parses the command line, and relays the streams and the terminal: see monitor/control/native-caller.ts. This
// program does only what no other process can do for it. docs/protocol.md has the messages.
#include "../cell-init/channel.h"
#include "../cell-init/hand-over.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <termios.h>
#include <unistd.h>

enum { ANSWER_MS = 30000, KERNEL_TERMIOS_BYTES = 36 };

// Both files are named from this program's true folder, so an installation can be moved and linked to.
static _Noreturn void execute_node(int argc, char **argv) {
  char folder[PATH_MAX] = {0}, *node, **words = allocate(argc + 3, sizeof *words);
  MUST(readlink("/proc/self/exe", folder, sizeof folder - 1), "find the installation");
  *strrchr(folder, '/') = 0;
  MUST(asprintf(&node, "%s/node", folder), "allocate memory");
  MUST(asprintf(&words[1], "%s/../broker/cli/start.cjs", folder), "allocate memory");
  words[0] = "node";
  for (int index = 1; index < argc; index++) words[index + 1] = argv[index];
  execv(node, words);
  execvp("node", words);
  fail("start Node, which must be on PATH");
}

// --no-daemon must work while the daemon is stuck, so that one option is looked for here.
static bool may_use_daemon(char **argv) {
  if (!argv[0] || !argv[1] || strcmp(argv[1], "run")) return false;
  for (; *argv && strcmp(*argv, "--"); argv++)
    if (!strcmp(*argv, "--no-daemon")) return false;
  // A monitor would write this command's output without that limit.
  struct rlimit size;
  return !getrlimit(RLIMIT_FSIZE, &size) && size.rlim_cur == RLIM_INFINITY;
}

// The name is opened first, since it may be too long for an address.
static bool connect_beneath(const char *variable, const char *rest) {
  const char *folder = getenv(variable);
  char *name;
  if (!folder || *folder != '/' || asprintf(&name, "%s/%s/daemon.sock", folder, rest) < 0) return false;
  int file = open(name, O_PATH | O_CLOEXEC);
  if (file < 0) return false;
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", file);
  channel_fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  return !connect(channel_fd, (struct sockaddr *)&address, sizeof address) && !fcntl(channel_fd, F_SETFL, 0);
}

// The places are those of daemonSockets in broker/protocol/control/sockets.ts. Root's socket is one that systemd opened.
static bool reach_own_daemon(void) {
  const char *state = getenv("XDG_STATE_HOME");
  bool is_connected = connect_beneath("XDG_RUNTIME_DIR", "cellward") ||
                      (state && *state == '/' ? connect_beneath("XDG_STATE_HOME", "cellward/run")
                                              : connect_beneath("HOME", ".local/state/cellward/run"));
  struct ucred peer;
  if (!is_connected || getsockopt(channel_fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer})) return false;
  return peer.uid == geteuid() || peer.uid == 0;
}

static struct message receive(void) {
  struct message message;
  return read(channel_fd, &message, sizeof message) == sizeof message ? message : (struct message){-1, 0};
}

// Copies standard input to a pipe. A monitor could wait for input only by making it non-blocking for all who share it.
// `next` is what to wait for before the next call.
static void feed(int pipe_end, struct pollfd *next) {
  static char chunk[1 << 16];
  static ssize_t length, written;
  bool is_reading = written == length;
  ssize_t count =
      is_reading ? read(STDIN_FILENO, chunk, sizeof chunk) : write(pipe_end, chunk + written, length - written);
  if (count < 0 && errno == EAGAIN) return;
  if (count <= 0) {
    close(pipe_end);
    next->fd = -1;
    return;
  }
  if (is_reading) length = count;
  written = is_reading ? 0 : written + count;
  *next = written == length ? (struct pollfd){STDIN_FILENO, POLLIN, 0} : (struct pollfd){pipe_end, POLLOUT, 0};
}

// While a monitor has the terminal in raw mode, it keeps in `undo` the former modes and a text that resets the screen.
static _Noreturn void report_death(int undo, struct message last) {
  char note[4096];
  ssize_t length = pread(undo, note, sizeof note, 0);
  int terminal = isatty(0) ? 0 : isatty(1) ? 1 : 2;
  if (length >= KERNEL_TERMIOS_BYTES && (tcgetpgrp(terminal) < 0 || tcgetpgrp(terminal) == getpgrp())) {
    dprintf(terminal, "%.*s", (int)length - KERNEL_TERMIOS_BYTES, note + KERNEL_TERMIOS_BYTES);
    // This also discards the keys that were meant for the cell.
    ioctl(terminal, TCSETSF, note);
  }
  if (last.kind == TEXT) print_text(last.value);
  else dprintf(STDERR_FILENO, "cellward: the run's monitor has died, and its cells with it\n");
  leave(OWN_FAILURE);
}

// `input` is the pipe to feed, or -1.
static _Noreturn void follow_run(int input, int undo) {
  int signals = watch_signals();
  uint32_t passed = 0;
  struct pollfd events[] = {{channel_fd, POLLIN, 0}, {signals, POLLIN, 0}, {input < 0 ? -1 : STDIN_FILENO, POLLIN, 0}};
  struct signalfd_siginfo caught;
  for (;;) {
    MUST(poll(events, 3, -1), "wait");
    if (events[0].revents) {
      struct message message = receive();
      if (message.kind == EXITED) leave(message.value);
      else if (message.kind == SIGNAL) passed = message.value;
      else if (message.kind == STOPPED) {
        kill(0, SIGTSTP);
        let_through(SIGTSTP);
        mention(STOPPED, 0);
      } else report_death(undo, message);
    } else if (!events[1].revents) feed(input, &events[2]);
    else if (read(signals, &caught, sizeof caught) > 0) {
      if (caught.ssi_signo < 32 && passed >> caught.ssi_signo & 1) mention(SIGNAL, caught.ssi_signo);
      else if (caught.ssi_signo != SIGCONT && !raise(caught.ssi_signo)) let_through(caught.ssi_signo);
    }
  }
}

// Returns if no monitor has taken the run. Nothing has happened then, since a monitor says READY before it acts.
static void offer_run(int argc, char **argv) {
  static const char opening[] = "{\"kind\":\"native\"}\n";
  char folder[PATH_MAX];
  int input[2], undo;
  open_missing_streams();
  if (!getcwd(folder, sizeof folder) || !reach_own_daemon()) return;
  if (send(channel_fd, opening, sizeof opening - 1, MSG_NOSIGNAL) < 0) return;
  if (pipe2(input, O_CLOEXEC) || fcntl(input[1], F_SETFL, O_NONBLOCK)) return;
  if ((undo = memfd_create("undo", MFD_CLOEXEC)) < 0) return;
  int answers = poll(&(struct pollfd){channel_fd, POLLIN, 0}, 1, ANSWER_MS);
  if (answers < 0) return;
  if (answers == 0) {
    dprintf(STDERR_FILENO, "cellward: the daemon does not answer. Restart it, or pass --no-daemon\n");
    leave(OWN_FAILURE);
  }
  // A second monitor asks if the first serves another workspace.
  struct message message;
  while ((message = receive()).kind == PREPARE) {
    hand_over_command(folder, argc, argv);
    share(input[0]);
    share(undo);
  }
  if (message.kind != READY) return;
  close(input[0]);
  follow_run(message.value ? input[1] : -1, undo);
}

int main(int argc, char **argv) {
  if (may_use_daemon(argv)) offer_run(argc, argv);
  execute_node(argc, argv);
}
