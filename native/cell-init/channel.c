#include "channel.h"
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

int channel_fd = CHANNEL_FD;
static char *cursor, *end;

void leave(int code) {
  for (;;) syscall(SYS_exit, code);
}

void fail(const char *format, ...) {
  const char *cause = strerror(errno);
  va_list arguments;
  va_start(arguments, format);
  dprintf(STDERR_FILENO, "cellward: cannot ");
  vdprintf(STDERR_FILENO, format, arguments);
  dprintf(STDERR_FILENO, ": %s\n", cause);
  leave(OWN_FAILURE);
}

void report(enum kind kind, int value) {
  MUST(write(channel_fd, &(struct message){kind, value}, sizeof(struct message)), "reach the broker");
}

void share(int fd) {
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {0};
  struct iovec content = {&(struct message){DESCRIPTOR, 0}, sizeof(struct message)};
  struct msghdr message = {.msg_iov = &content, .msg_iovlen = 1, .msg_control = control};
  message.msg_controllen = sizeof control;
  struct cmsghdr *header = CMSG_FIRSTHDR(&message);
  *header = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  memcpy(CMSG_DATA(header), &fd, sizeof fd);
  MUST(sendmsg(channel_fd, &message, MSG_NOSIGNAL), "reach the broker");
}

void hand_over(int fd) {
  share(fd);
  close(fd);
}

struct message next_command(void) {
  struct message command;
  if (read(channel_fd, &command, sizeof command) != sizeof command) leave(OWN_FAILURE);
  return command;
}

struct message receive_descriptors(int *fds, size_t count) {
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(MOST_DESCRIPTORS * sizeof *fds)];
  struct message command = {0};
  struct iovec content = {&command, sizeof command};
  struct msghdr message = {.msg_iov = &content, .msg_iovlen = 1, .msg_control = control};
  message.msg_controllen = CMSG_LEN(count * sizeof *fds);
  if (count > MOST_DESCRIPTORS || recvmsg(channel_fd, &message, 0) <= 0) leave(OWN_FAILURE);
  memset(fds, -1, count * sizeof *fds);
  struct cmsghdr *header = CMSG_FIRSTHDR(&message);
  if (header) memcpy(fds, CMSG_DATA(header), header->cmsg_len - CMSG_LEN(0));
  return command;
}

// A word is its length in 32 bits, its bytes and a NUL.
char *bytes(size_t *length) {
  uint32_t size;
  errno = EPROTO;
  if ((size_t)(end - cursor) <= sizeof size) fail("read the plan");
  memcpy(&size, cursor, sizeof size);
  char *start = cursor + sizeof size;
  if ((size_t)(end - start) <= size || start[size]) fail("read the plan");
  cursor = start + size + 1;
  *length = size;
  return start;
}

char *word(void) {
  size_t length;
  return bytes(&length);
}

uint64_t number(void) { return strtoull(word(), NULL, 10); }

int expected_object(void) {
  const char *path = word();
  uint64_t device = number(), inode = number();
  struct stat found;
  int fd = MUST(open(path, O_PATH | O_CLOEXEC), "open %s", path);
  MUST(fstat(fd, &found), "examine %s", path);
  errno = ESTALE;
  if (found.st_ino != inode || found.st_dev != makedev(device & UINT32_MAX, device >> 32))
    fail("use %s, which is not the file that was checked", path);
  return fd;
}

void *allocate(size_t count, size_t size) {
  void *memory = calloc(count, size);
  if (!memory) fail("allocate memory");
  return memory;
}

void follow_plan(const struct step *steps) {
  size_t size = MUST(lseek(PLAN_FD, 0, SEEK_END), "read the plan");
  cursor = (char *)MUST((long)mmap(NULL, size, PROT_READ, MAP_PRIVATE, PLAN_FD, 0), "read the plan");
  for (end = cursor + size; cursor < end;) {
    const char *name = word();
    const struct step *step = steps;
    while (step->name && strcmp(step->name, name)) step++;
    if (!step->name) fail("follow the step %s", name);
    step->run();
  }
}
