// The floor for brokered writes. It makes the system calls that any safe broker has to make for an unpacking, a checkout
// or a removal, and decides, records and watches nothing. It runs its program outside any cell.
//
// usage: supervisor KEEP PROGRAM...     Removed files are first linked into the folder KEEP, as undo needs.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int listener = -1;
static int root, keep;

static void copy_from(const struct seccomp_notif *call, int argument, void *into, size_t length) {
  struct iovec here = {into, length}, there = {(void *)call->data.args[argument], length};
  if (process_vm_readv(call->pid, &here, 1, &there, 1, 0) < 0) abort();
}

// The caller's descriptor. These programs have one thread that writes, so the last pidfd is nearly always the right one.
static int descriptor_of(const struct seccomp_notif *call, int number) {
  static unsigned pid;
  static int pidfd = -1;
  if (pid != call->pid) close(pidfd), pidfd = syscall(SYS_pidfd_open, pid = call->pid, 0);
  return syscall(SYS_pidfd_getfd, pidfd, number, 0);
}

static int open_beneath(int folder, const char *path, int flags, int mode) {
  struct open_how how = {.flags = flags, .mode = mode, .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
  return syscall(SYS_openat2, folder, path, &how, sizeof how);
}

// Finds the true path of the name in `argument`, as a rule needs it, and opens its folder. Sets `name` to its last part.
static int resolve(const struct seccomp_notif *call, int directory, int argument, char **name) {
  static char path[2 * PATH_MAX];
  char link[64];
  int copy = directory == AT_FDCWD ? -1 : descriptor_of(call, directory);
  if (copy < 0) sprintf(link, "/proc/%d/cwd", call->pid);
  else sprintf(link, "/proc/self/fd/%d", copy);
  ssize_t length = readlink(link, path, PATH_MAX);
  if (copy >= 0) close(copy);
  if (length < 0) abort();
  path[length] = '/';
  char *given = path + length + 1, *whole;
  copy_from(call, argument, given, 256);
  whole = *given == '/' ? given : path;
  *name = strrchr(whole, '/') + 1;
  (*name)[-1] = '\0';
  return open_beneath(root, whole + 1, O_PATH | O_DIRECTORY, 0);
}

// A broker must apply the caller's umask, and the kernel shows that nowhere else.
static void read_umask(const struct seccomp_notif *call) {
  static unsigned pid;
  static int status = -1;
  char text[128];
  sprintf(text, "/proc/%d/status", call->pid);
  if (pid != call->pid) close(status), status = open(text, O_RDONLY), pid = call->pid;
  if (pread(status, text, sizeof text, 0) < 0) abort();
}

// Returns the call's result, or -1 with errno set. For an `openat` that is the descriptor to hand over.
static int perform(const struct seccomp_notif *call) {
  static unsigned kept;
  const __u64 *a = call->data.args;
  int number = call->data.nr, result, held;
  char *name, number_kept[16];
  struct timespec times[2];
  if (number == SCMP_SYS(utimensat)) copy_from(call, 2, times, sizeof times);
  if (number == SCMP_SYS(utimensat) && !a[1]) held = descriptor_of(call, a[0]);
  else if (number == SCMP_SYS(mkdir)) held = resolve(call, AT_FDCWD, 0, &name);
  else held = resolve(call, a[0], 1, &name);
  if (number != SCMP_SYS(utimensat) && number != SCMP_SYS(unlinkat)) read_umask(call);
  if (held < 0 || ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) < 0) return -1;

  if (number == SCMP_SYS(openat)) result = open_beneath(held, name, a[2], a[3]);
  else if (number == SCMP_SYS(mkdir)) result = mkdirat(held, name, a[1]);
  else if (number == SCMP_SYS(mkdirat)) result = mkdirat(held, name, a[2]);
  else if (number == SCMP_SYS(utimensat)) result = a[1] ? utimensat(held, name, times, a[3]) : futimens(held, times);
  else {
    sprintf(number_kept, "%u", kept++);
    if (!a[2]) linkat(held, name, keep, number_kept, 0);
    result = unlinkat(held, name, a[2]);
  }
  int error = errno;
  close(held);
  errno = error;
  return result;
}

static void *supervise(void *unused) {
  while (listener < 0) usleep(100);
  ioctl(listener, _IOW('!', 4, __u64), 1); // SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP
  for (struct seccomp_notif call;;) {
    memset(&call, 0, sizeof call);
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call)) continue;
    int result = perform(&call);
    if (result >= 0 && call.data.nr == SCMP_SYS(openat)) {
      struct seccomp_notif_addfd handed = {.id = call.id, .flags = SECCOMP_ADDFD_FLAG_SEND, .srcfd = result};
      ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &handed);
      close(result);
    } else {
      struct seccomp_notif_resp reply = {.id = call.id, .error = result < 0 ? -errno : 0};
      ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
    }
  }
  return unused;
}

int main(int count, char **words) {
  pthread_t thread;
  if (count < 3 || (keep = open(words[1], O_PATH)) < 0 || (root = open("/", O_PATH)) < 0) return 1;
  if (pthread_create(&thread, NULL, supervise, NULL)) return 1;
  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
  int creates = O_CREAT | O_EXCL;
  seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(openat), 1, SCMP_A2(SCMP_CMP_MASKED_EQ, creates, creates));
  int calls[] = {SCMP_SYS(mkdir), SCMP_SYS(mkdirat), SCMP_SYS(utimensat), SCMP_SYS(unlinkat)};
  for (unsigned i = 0; i < sizeof calls / sizeof *calls; i++) seccomp_rule_add(filter, SCMP_ACT_NOTIFY, calls[i], 0);
  if (seccomp_load(filter)) return 1;
  listener = seccomp_notify_fd(filter);
  int status;
  if (fork() == 0) _exit(execvp(words[2], words + 2));
  return wait(&status) < 0 || status != 0;
}
