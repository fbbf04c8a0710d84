// Shared plumbing of the addon. A function returns a result, or a negative errno; it throws only when it was
// called with the wrong types, which is a fault in the binding.
#pragma once
#include <errno.h>
#include <limits.h>
#include <node_api.h>
#include <stdbool.h>
#include <stdint.h>

#define MAX_ARGUMENTS 8

struct call {
  napi_env env;
  napi_value argv[MAX_ARGUMENTS];
  const void *data;
  int error; // Set by the first argument that could not be converted.
};

struct export {
  const char *name;
  napi_value (*function)(struct call *);
  const void *data;
  struct export *next;
};

void add_export(struct export *entry);

// Defines a function that JavaScript can call under the same name.
#define EXPORT(name)                                                                                                   \
  static napi_value name(struct call *call);                                                                           \
  __attribute__((constructor)) static void export_##name(void) {                                                       \
    static struct export entry = {#name, name, NULL, NULL};                                                            \
    add_export(&entry);                                                                                                \
  }                                                                                                                    \
  static napi_value name(__attribute__((unused)) struct call *call)

int64_t integer_argument(struct call *call, int index);
// One character is one byte. A NUL or an over-long name sets `error`, so a name is never cut short.
const char *path_argument(struct call *call, int index, char path[PATH_MAX]);
void *buffer_argument(struct call *call, int index, size_t *length);
napi_value integer(struct call *call, int64_t value);
napi_value latin1(struct call *call, const char *text, size_t length);

// Evaluates a system call only if every argument was good.
#define RESULT(expression)                                                                                             \
  ({                                                                                                                   \
    int64_t value_ = call->error ? (errno = call->error, -1) : (expression);                                           \
    integer(call, value_ < 0 ? -errno : value_);                                                                       \
  })
