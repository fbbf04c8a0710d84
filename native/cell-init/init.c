// A cell's first process. It has no capabilities. It raises the last walls, starts the program and reaps; when it
// exits, the kernel kills every other process of the cell.
#include "program.h"
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LANDLOCK_PATH_BENEATH = 1 };

static int listener = -1;

static void set_limit(void) {
  uint64_t resource = number(), value = number();
  struct rlimit *limit = allocate(1, sizeof *limit);
  MUST(getrlimit(resource, limit), "read a limit");
  limit->rlim_cur = limit->rlim_max = value < limit->rlim_max ? value : limit->rlim_max;
  program.limits[resource] = limit;
}

static void replace_stream(void) {
  int stream = FIRST_STREAM_FD + number();
  int opened = MUST(open(word(), O_RDWR | O_CLOEXEC), "open a stream");
  MUST(dup2(opened, stream), "replace a stream");
}

static void make_ruleset(void) {
  uint64_t handled[3] = {0}; // Files, network, scopes. An older kernel accepts the fields it lacks if they are zero.
  handled[0] = number();
  handled[2] = number();
  program.ruleset = MUST(syscall(SYS_landlock_create_ruleset, handled, sizeof handled, 0), "set up Landlock");
}

static void add_rule(void) {
  const char *path = word();
  struct __attribute__((packed)) {
    uint64_t rights;
    int32_t fd;
  } rule = {number(), MUST(open(path, O_PATH | O_CLOEXEC), "open %s", path)};
  MUST(syscall(SYS_landlock_add_rule, program.ruleset, LANDLOCK_PATH_BENEATH, &rule, 0), "add a rule for %s", path);
  close(rule.fd);
}

static void await(enum kind kind) {
  if (next_command().kind != (int)kind) leave(OWN_FAILURE);
}

// They come this late so that bubblewrap can be started before a cell is asked for. The kernel gives them the lowest free
// numbers, which are those where they belong.
static void await_streams(void) {
  int fds[STREAMS];
  MUST(syscall(SYS_close_range, FIRST_STREAM_FD, ~0U, 0), "close descriptors");
  if (receive_descriptors(fds, STREAMS).kind != PREPARE) leave(OWN_FAILURE);
  for (int i = 0; i < STREAMS; i++) {
    errno = EBADF;
    if (fds[i] != FIRST_STREAM_FD + i) fail("take the streams");
  }
}

// Filters bind this process too. The one with the traps comes last, and nothing below makes a call that it traps.
static long try_filter(unsigned flags) {
  size_t length;
  struct sock_fprog filter = {.filter = (struct sock_filter *)bytes(&length)};
  filter.len = length / sizeof *filter.filter;
  return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter);
}

static void load_filter(void) {
  unsigned flags = number();
  int result = MUST(try_filter(flags), "load a seccomp filter");
  if (flags & SECCOMP_FILTER_FLAG_NEW_LISTENER) listener = result;
}

// A failure waits for the view too: the broker would otherwise stumble over a vanished process, and miss the cause.
static void filter_and_await_view(void) {
  int error = try_filter(0) < 0 ? errno : 0;
  await(PREPARE);
  errno = error;
  if (error) fail("load a seccomp filter");
}

static const struct step STEPS[] = {
    {"program", set_program},
    {"folder", set_folder},
    {"umask", set_umask},
    {"limit", set_limit},
    {"terminal", take_terminal},
    {"stream", replace_stream},
    {"landlock", make_ruleset},
    {"rule", add_rule},
    {"filter", load_filter},
    {"filter-and-await-view", filter_and_await_view},
    {0},
};

int main(void) {
  errno = EINVAL;
  if (getpid() != 1) fail("run outside a cell");
  block_signals();

  hand_over(MUST(syscall(SYS_pidfd_open, 1, 0), "open a pidfd"));
  hand_over(MUST(open("/", O_PATH), "open the root"));
  hand_over(MUST(open("/proc/self/ns/mnt", O_RDONLY), "open the mount namespace"));
  hand_over(MUST(open("/proc/self/ns/net", O_RDONLY), "open the network namespace"));
  await_streams();
  follow_plan(STEPS);
  // The program has the same user id. This keeps it from this process's memory and descriptors.
  MUST(prctl(PR_SET_DUMPABLE, 0), "become undumpable");
  // The broker fetches the listener itself: sendmsg may be trapped by now, with nobody to answer.
  report(READY, listener);
  await(START);
  close(listener);
  run_program(WHOLE_CELL);
}
