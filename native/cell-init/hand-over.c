#include "hand-over.h"
#include "channel.h"
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

void open_missing_streams(void) {
  for (int stream = 0; stream < STREAMS; stream++)
    if (fcntl(stream, F_GETFD) < 0) MUST(open("/dev/null", O_RDWR), "open a stream");
}

void hand_over_command(const char *folder, int argc, char **argv) {
  FILE *file = fdopen(MUST(memfd_create("command", MFD_CLOEXEC), "describe the command"), "w");
  if (!file) fail("describe the command");
  mode_t mask = umask(0);
  umask(mask);
  const char *program = (const char *)getauxval(AT_EXECFN);
  fprintf(file, "%s%c%s%c%u%c%d%c", program, 0, folder, 0, mask, 0, argc, 0);
  for (char **word = argv; *word; word++) fprintf(file, "%s%c", *word, 0);
  for (char **word = environ; *word; word++) fprintf(file, "%s%c", *word, 0);
  MUST(fflush(file) || ferror(file) ? -1 : 0, "describe the command");
  share(fileno(file));
  fclose(file);
  for (int stream = 0; stream < STREAMS; stream++) share(stream);
}

int watch_signals(void) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, NULL);
  // Only this program's own writes cause these.
  sigdelset(&all, SIGPIPE);
  sigdelset(&all, SIGXFSZ);
  return MUST(signalfd(-1, &all, SFD_NONBLOCK), "watch for signals");
}

void let_through(int signal_number) {
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, signal_number);
  sigprocmask(SIG_UNBLOCK, &one, NULL);
  sigprocmask(SIG_BLOCK, &one, NULL);
}

void mention(int kind, int value) {
  send(channel_fd, &(struct message){kind, value}, sizeof(struct message), MSG_NOSIGNAL);
}

void print_text(size_t length) {
  char *text = allocate(length + 1, 1);
  MUST(recv(channel_fd, text, length, MSG_WAITALL), "reach the broker");
  dprintf(STDERR_FILENO, "%s", text);
  free(text);
}
