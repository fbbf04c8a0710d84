// The supervisor's side of seccomp user notification. A notification is passed around as its bytes.
#include "addon.h"
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1
#endif

EXPORT(notify_wake_synchronously) {
  int listener = integer_argument(call, 0);
  return RESULT(ioctl(listener, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP));
}

// Receiving ignores O_NONBLOCK, hence the poll. EAGAIN: nothing came in time. EPIPE: the cell has ended.
EXPORT(notify_receive) {
  struct pollfd listener = {.fd = integer_argument(call, 0), .events = POLLIN};
  size_t length;
  void *notification = buffer_argument(call, 1, &length);
  struct timespec patience = {.tv_nsec = integer_argument(call, 2) * 1000};
  if (call->error || length != sizeof(struct seccomp_notif)) return integer(call, -EINVAL);
  if (ppoll(&listener, 1, &patience, NULL) <= 0) return integer(call, -EAGAIN);
  if (!(listener.revents & POLLIN)) return integer(call, -EPIPE);
  memset(notification, 0, length);
  return RESULT(ioctl(listener.fd, SECCOMP_IOCTL_NOTIF_RECV, notification));
}

EXPORT(notify_is_waiting) {
  int listener = integer_argument(call, 0);
  uint64_t id = integer_argument(call, 1);
  return RESULT(ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &id));
}

EXPORT(notify_reply) {
  int listener = integer_argument(call, 0);
  int64_t result = integer_argument(call, 2);
  struct seccomp_notif_resp reply = {.id = integer_argument(call, 1),
                                     .val = result < 0 ? 0 : result,
                                     .error = result < 0 ? result : 0,
                                     .flags = integer_argument(call, 3)};
  return RESULT(ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &reply));
}

// With the flag SEND the kernel marks the call as answered, and then waits for the caller to take the descriptor. A
// signal to the broker would end that wait, and the caller's `open` would give 0.
EXPORT(notify_add_descriptor) {
  int listener = integer_argument(call, 0);
  struct seccomp_notif_addfd request = {.id = integer_argument(call, 1),
                                        .srcfd = integer_argument(call, 2),
                                        .flags = integer_argument(call, 3),
                                        .newfd = integer_argument(call, 4),
                                        .newfd_flags = integer_argument(call, 5)};
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  napi_value result = RESULT(ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &request));
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return result;
}

// Unlike /proc/PID/mem this works for a process that is not dumpable. The read is short at an unmapped page.
EXPORT(read_memory) {
  pid_t pid = integer_argument(call, 0);
  struct iovec remote = {.iov_base = (void *)integer_argument(call, 1), .iov_len = integer_argument(call, 3)}, local;
  local.iov_base = buffer_argument(call, 2, &local.iov_len);
  return RESULT(process_vm_readv(pid, &local, 1, &remote, 1, 0));
}

// (thread, address, most bytes) -> the text up to its NUL, a character for each byte
EXPORT(read_string) {
  // Most strings are short paths, and each further page that is read takes time.
  static _Thread_local char text[128 << 10];
  const size_t usual = 256;
  pid_t pid = integer_argument(call, 0);
  void *address = (void *)integer_argument(call, 1);
  size_t most = integer_argument(call, 2);
  if (call->error || most > sizeof text) return integer(call, -EINVAL);
  for (size_t wanted = most < usual ? most : usual;; wanted = most) {
    struct iovec local = {text, wanted}, remote = {address, wanted};
    ssize_t length = process_vm_readv(pid, &local, 1, &remote, 1, 0);
    if (length < 0) return integer(call, -errno);
    const char *end = memchr(text, '\0', length);
    if (end) return latin1(call, text, end - text);
    if ((size_t)length < wanted) return integer(call, -EFAULT);
    if (wanted == most) return integer(call, -ENAMETOOLONG);
  }
}
