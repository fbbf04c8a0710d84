#include "program.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { REFREEZE_MS = 20 };

struct program program = {.executable = -1, .ruleset = -1};

static char **words(void) {
  size_t count = number();
  char **list = allocate(count + 1, sizeof *list);
  for (size_t i = 0; i < count; i++) list[i] = word();
  return list;
}

void set_program(void) {
  program.executable = expected_object();
  program.argv = words();
  program.env = words();
}

void set_folder(void) {
  const char *path = word();
  MUST(chdir(path), "enter %s", path);
}

void set_umask(void) { umask(number()); }

void take_terminal(void) {
  MUST(ioctl(TERMINAL_FD, TIOCSCTTY, 0), "take the terminal");
  program.terminal = true;
}

void block_signals(void) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, NULL);
}

static _Noreturn void become_program(void) {
  sigset_t none;
  // A group of its own, whose parent is in the same session: the kernel ignores Ctrl-Z for any other.
  MUST(setpgid(0, 0), "make a process group");
  if (program.terminal) MUST(tcsetpgrp(TERMINAL_FD, getpid()), "take the terminal");
  for (int i = 0; i < STREAMS; i++) MUST(dup2(FIRST_STREAM_FD + i, i), "set up a stream");
  MUST(syscall(SYS_close_range, STREAMS, ~0U, CLOSE_RANGE_CLOEXEC), "close descriptors");
  // Only here, so that the first process lies outside the domain, where signals and ptrace do not reach.
  if (program.ruleset >= 0) MUST(syscall(SYS_landlock_restrict_self, program.ruleset, 0), "apply Landlock");
  for (int resource = 0; resource < RLIM_NLIMITS; resource++)
    if (program.limits[resource]) MUST(setrlimit(resource, program.limits[resource]), "set a limit");
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
  syscall(SYS_execveat, program.executable, "", program.argv, program.env, AT_EMPTY_PATH);
  int cause = errno;
  dprintf(STDERR_FILENO, "cellward: cannot run the program: %s\n", strerror(cause));
  leave(cause == ENOENT ? 127 : 126);
}

// `failed` reports a clean exit as status 1.
static void reap(pid_t child, bool frozen, bool failed) {
  int status;
  for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
    if (pid != child) continue;
    if (!WIFSTOPPED(status)) report(EXITED, status == 0 && failed ? W_EXITCODE(1, 0) : status), leave(0);
    if (!frozen) report(STOPPED, WSTOPSIG(status));
  }
}

static void signal_group(pid_t child, int number) {
  if (kill(-child, number) < 0) kill(child, number);
}

// For the processes of this session that have left the program's group.
static void signal_rest_of_session(pid_t child, int number) {
  DIR *processes = opendir("/proc");
  if (!processes) return;
  for (struct dirent *entry; (entry = readdir(processes));) {
    pid_t pid = atoi(entry->d_name);
    if (pid > 0 && pid != getpid() && getsid(pid) == getpid() && getpgid(pid) != child) kill(pid, number);
  }
  closedir(processes);
}

static void pass_signal(pid_t child, int number, enum role role) {
  signal_group(child, number);
  if (role == ONE_OF_MANY && (number == SIGTERM || number == SIGKILL)) signal_rest_of_session(child, number);
}

static _Noreturn void supervise(pid_t child, int signals, enum role role) {
  struct pollfd events[] = {{CHANNEL_FD, POLLIN, 0}, {signals, POLLIN, 0}};
  struct signalfd_siginfo caught;
  for (bool frozen = false, failed = false;;) {
    // Again and again, since a timer of the cell's can send SIGCONT.
    if (frozen) kill(-1, SIGSTOP);
    MUST(poll(events, 2, frozen ? REFREEZE_MS : -1), "wait");
    if (events[1].revents && read(signals, &caught, sizeof caught) > 0) {
      if (caught.ssi_signo == SIGHUP) signal_group(child, SIGHUP);
      // From the broker: one of the program's writes was refused too late for its call to fail.
      if (caught.ssi_signo == SIGUSR1) failed = true;
      reap(child, frozen, failed);
    }
    if (events[0].revents & POLLHUP) pass_signal(child, SIGKILL, role);
    if (!events[0].revents) continue;
    struct message command = next_command();
    if (command.kind == SIGNAL) pass_signal(child, command.value, role);
    if (command.kind == FREEZE && frozen && !command.value) kill(-1, SIGCONT);
    if (command.kind == FREEZE) frozen = command.value;
  }
}

void run_program(enum role role) {
  sigset_t watched;
  sigemptyset(&watched);
  sigaddset(&watched, SIGCHLD);
  sigaddset(&watched, SIGUSR1);
  if (role == ONE_OF_MANY) sigaddset(&watched, SIGHUP);
  int signals = MUST(signalfd(-1, &watched, SFD_CLOEXEC), "watch for signals");

  pid_t child = MUST(fork(), "start the program");
  if (child == 0) become_program();
  setpgid(child, child); // Also here, so that no signal comes before the group exists.
  for (int i = 0; i < STREAMS; i++) close(FIRST_STREAM_FD + i);
  supervise(child, signals, role);
}
