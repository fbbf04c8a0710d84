// A part of a file, mapped for writing. JavaScript gets a handle, and never the memory itself.
#include "addon.h"
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

struct mapping {
  char *memory;
  int64_t start, end; // Offsets in the file.
};

// (descriptor, start, end) -> a handle. The file must reach to `end`.
EXPORT(mapping_start) {
  int fd = integer_argument(call, 0);
  int64_t start = integer_argument(call, 1) & -sysconf(_SC_PAGESIZE), end = integer_argument(call, 2);
  if (call->error || start < 0 || end <= start) return integer(call, -EINVAL);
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

// (handle, offset in the file, Latin-1 text) -> how many bytes fitted. A NUL follows them.
EXPORT(mapping_write) {
  struct mapping *mapping;
  size_t length;
  int64_t at = integer_argument(call, 1);
  if (call->error || napi_get_value_external(call->env, call->argv[0], (void **)&mapping) != napi_ok ||
      at < mapping->start || at >= mapping->end)
    return integer(call, -EINVAL);
  char *into = mapping->memory + (at - mapping->start);
  if (napi_get_value_string_latin1(call->env, call->argv[2], into, mapping->end - at, &length) != napi_ok)
    return integer(call, -EINVAL);
  return integer(call, length);
}

// Call once.
EXPORT(mapping_stop) {
  struct mapping *mapping;
  if (napi_get_value_external(call->env, call->argv[0], (void **)&mapping) != napi_ok) return integer(call, -EINVAL);
  munmap(mapping->memory, mapping->end - mapping->start);
  free(mapping);
  return integer(call, 0);
}
