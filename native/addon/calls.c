// System calls whose arguments need no more than converting. One letter stands for one JavaScript argument:
// i an integer, p a path, b a buffer's address, B a buffer's address and length.
// For `b` the binding supplies a buffer of the size that the kernel expects.
#include "addon.h"
#include <sys/syscall.h>
#include <unistd.h>

struct plain_call {
  const char *name;
  long number;
  const char *signature;
};

#define CALL(name, signature) {#name, SYS_##name, signature}
static const struct plain_call CALLS[] = {
    CALL(close, "i"),
    CALL(fcntl, "iii"),
    CALL(openat2, "ipB"),
    CALL(statx, "ipiib"),
    CALL(getdents64, "iB"),
    CALL(faccessat2, "ipii"),
    CALL(mkdirat, "ipi"),
    CALL(mknodat, "ipii"),
    CALL(unlinkat, "ipi"),
    CALL(symlinkat, "pip"),
    CALL(linkat, "ipipi"),
    CALL(renameat2, "ipipi"),
    CALL(fchmodat, "ipi"),
    CALL(fchownat, "ipiii"),
    CALL(utimensat, "ipbi"),
    CALL(setxattr, "ppBi"),
    CALL(removexattr, "pp"),
    CALL(sendfile, "iiii"),
    CALL(lseek, "iii"),
    CALL(memfd_create, "pi"),
    CALL(inotify_init1, "i"),
    CALL(inotify_add_watch, "ipi"),
    CALL(read, "iB"),
    CALL(pidfd_open, "ii"),
    CALL(pidfd_getfd, "iii"),
    CALL(pidfd_send_signal, "iiii"),
    CALL(capget, "bb"),
    CALL(capset, "bb"),
    CALL(umask, "i"),
    CALL(pipe2, "bi"),
    CALL(flock, "ii"),
    CALL(socket, "iii"),
    CALL(socketpair, "iiib"),
    CALL(bind, "iB"),
    CALL(listen, "ii"),
    CALL(accept4, "iiii"),
    CALL(connect, "iB"),
    CALL(getsockname, "ibb"),
    CALL(getsockopt, "iiibb"),
    CALL(setsockopt, "iiiB"),
    CALL(epoll_create1, "i"),
    CALL(epoll_ctl, "iiib"),
    CALL(sendto, "iBiB"),
    CALL(recvfrom, "iBibb"),
    CALL(prlimit64, "iibi"),
};
#define CALL_COUNT (sizeof CALLS / sizeof *CALLS)

static napi_value plain(struct call *call) {
  const struct plain_call *entry = call->data;
  char paths[2][PATH_MAX];
  long a[6] = {0};
  int used = 0, paths_used = 0;
  for (int index = 0; entry->signature[index]; index++) {
    char kind = entry->signature[index];
    size_t length;
    if (kind == 'i') a[used++] = integer_argument(call, index);
    if (kind == 'p') a[used++] = (long)path_argument(call, index, paths[paths_used++]);
    if (kind == 'b' || kind == 'B') a[used++] = (long)buffer_argument(call, index, &length);
    if (kind == 'B') a[used++] = length;
  }
  return RESULT(syscall(entry->number, a[0], a[1], a[2], a[3], a[4], a[5]));
}

__attribute__((constructor)) static void export_calls(void) {
  static struct export entries[CALL_COUNT];
  for (size_t i = 0; i < CALL_COUNT; i++) {
    entries[i] = (struct export){CALLS[i].name, plain, &CALLS[i], NULL};
    add_export(&entries[i]);
  }
}

// (descriptor) -> what a single read gives from the file's start, a character for each byte
EXPORT(read_text) {
  static _Thread_local char text[128 << 10];
  int fd = integer_argument(call, 0);
  ssize_t length = call->error ? (errno = call->error, -1) : pread(fd, text, sizeof text, 0);
  return length < 0 ? integer(call, -errno) : latin1(call, text, length);
}

// (directory, path) -> the target, a character for each byte
EXPORT(read_link) {
  char path[PATH_MAX], target[PATH_MAX];
  int directory = integer_argument(call, 0);
  path_argument(call, 1, path);
  if (call->error) return integer(call, -call->error);
  ssize_t length = readlinkat(directory, path, target, sizeof target);
  if (length < 0) return integer(call, -errno);
  return (size_t)length < sizeof target ? latin1(call, target, length) : integer(call, -ENAMETOOLONG);
}
