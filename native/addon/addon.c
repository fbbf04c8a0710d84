#include "addon.h"
#include <string.h>

static struct export *all_exports;

void add_export(struct export *entry) {
  entry->next = all_exports;
  all_exports = entry;
}

static void wrong_type(struct call *call) {
  if (!call->error) napi_throw_type_error(call->env, NULL, "wrong argument type for a system call");
  call->error = EINVAL;
}

int64_t integer_argument(struct call *call, int index) {
  int64_t value = 0;
  bool lossless;
  if (napi_get_value_int64(call->env, call->argv[index], &value) != napi_ok &&
      napi_get_value_bigint_int64(call->env, call->argv[index], &value, &lossless) != napi_ok)
    wrong_type(call);
  return value;
}

const char *path_argument(struct call *call, int index, char path[PATH_MAX]) {
  size_t length = 0;
  path[0] = '\0';
  if (napi_get_value_string_latin1(call->env, call->argv[index], NULL, 0, &length) != napi_ok) wrong_type(call);
  if (!call->error && length >= PATH_MAX) call->error = ENAMETOOLONG;
  if (!call->error) napi_get_value_string_latin1(call->env, call->argv[index], path, PATH_MAX, NULL);
  if (!call->error && strlen(path) != length) call->error = EINVAL;
  return path;
}

void *buffer_argument(struct call *call, int index, size_t *length) {
  void *bytes = NULL;
  *length = 0;
  if (napi_get_buffer_info(call->env, call->argv[index], &bytes, length) != napi_ok) wrong_type(call);
  return bytes;
}

napi_value integer(struct call *call, int64_t value) {
  napi_value result = NULL;
  napi_create_int64(call->env, value, &result);
  return result;
}

napi_value latin1(struct call *call, const char *text, size_t length) {
  napi_value result = NULL;
  napi_create_string_latin1(call->env, text, length, &result);
  return result;
}

static napi_value dispatch(napi_env env, napi_callback_info info) {
  struct call call = {.env = env};
  size_t count = MAX_ARGUMENTS;
  void *data;
  if (napi_get_cb_info(env, info, &count, call.argv, NULL, &data) != napi_ok) return NULL;
  const struct export *entry = data;
  call.data = entry->data;
  return entry->function(&call);
}

NAPI_MODULE_INIT() {
  for (struct export *entry = all_exports; entry; entry = entry->next) {
    napi_value function;
    if (napi_create_function(env, entry->name, NAPI_AUTO_LENGTH, dispatch, entry, &function) != napi_ok ||
        napi_set_named_property(env, exports, entry->name, function) != napi_ok)
      return NULL;
  }
  return exports;
}
