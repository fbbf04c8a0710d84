// A part of a file, mapped for writing. JavaScript gets a handle, and never the memory itself.
#include "addon.h"
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

struct mapping {
  char *memory;
  int64_t start, end; // Offsets in the file.
};

// A store that the file system cannot take raises SIGBUS, as on a full disk that does not overwrite in place.
static sigjmp_buf after_fault;
static const struct mapping *volatile storing;

static void on_fault(int number, siginfo_t *fault, __attribute__((unused)) void *context) {
  const struct mapping *mapping = storing;
  char *at = fault->si_addr;
  if (fault->si_code > 0 && mapping && at >= mapping->memory && at < mapping->memory + (mapping->end - mapping->start))
    siglongjmp(after_fault, 1);
  signal(number, SIG_DFL);
  raise(number);
}

// The last byte is stored last, so it is there only if all the others are.
static bool store(const struct mapping *mapping, int64_t at, const char *bytes, size_t length) {
  if (sigsetjmp(after_fault, 0)) {
    storing = NULL;
    return false;
  }
  char *into = mapping->memory + (at - mapping->start);
  storing = mapping;
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  memcpy(into, bytes, length - 1);
  __atomic_store_n(into + length - 1, bytes[length - 1], __ATOMIC_RELEASE);
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  storing = NULL;
  return true;
}

// (descriptor, start, end) -> a handle. The file must reach to `end`.
EXPORT(mapping_start) {
  int fd = integer_argument(call, 0);
  int64_t start = integer_argument(call, 1) & -sysconf(_SC_PAGESIZE), end = integer_argument(call, 2);
  if (call->error || start < 0 || end <= start) return integer(call, -EINVAL);
  struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_NODEFER};
  if (sigaction(SIGBUS, &action, NULL) < 0) return integer(call, -errno);
  char *memory = mmap(NULL, end - start, PROT_READ | PROT_WRITE, MAP_SHARED, fd, start);
  if (memory == MAP_FAILED) return integer(call, -errno);
  // EFAULT stands for the SIGBUS that a store would get, which in a file of this size means a full disk.
  int error = madvise(memory, end - start, MADV_POPULATE_WRITE) == 0 ? 0 : errno == EFAULT ? ENOSPC : errno;
  struct mapping *mapping = error ? NULL : malloc(sizeof *mapping);
  if (!mapping) {
    munmap(memory, end - start);
    return integer(call, error ? -error : -ENOMEM);
  }
  *mapping = (struct mapping){memory, start, end};
  napi_value handle = NULL;
  napi_create_external(call->env, mapping, NULL, NULL, &handle);
  return handle;
}

// (handle, offset in the file, Latin-1 text). For the main thread only.
EXPORT(mapping_write) {
  struct mapping *mapping;
  size_t length;
  int64_t at = integer_argument(call, 1);
  if (call->error || napi_get_value_external(call->env, call->argv[0], (void **)&mapping) != napi_ok ||
      napi_get_value_string_latin1(call->env, call->argv[2], NULL, 0, &length) != napi_ok)
    return integer(call, -EINVAL);
  if (length == 0) return integer(call, 0);
  if (at < mapping->start || at >= mapping->end || length > (size_t)(mapping->end - at)) return integer(call, -ERANGE);
  // Copied first, since a fault must not jump out of Node's code.
  char *bytes = malloc(length + 1);
  if (!bytes) return integer(call, -ENOMEM);
  napi_get_value_string_latin1(call->env, call->argv[2], bytes, length + 1, NULL);
  bool is_stored = store(mapping, at, bytes, length);
  free(bytes);
  return integer(call, is_stored ? 0 : -ENOSPC);
}

// Call once.
EXPORT(mapping_stop) {
  struct mapping *mapping;
  if (napi_get_value_external(call->env, call->argv[0], (void **)&mapping) != napi_ok) return integer(call, -EINVAL);
  munmap(mapping->memory, mapping->end - mapping->start);
  free(mapping);
  return integer(call, 0);
}
