// How the programs in this folder talk to the broker. cell-launcher/spawn/channel.ts is the other end.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { CHANNEL_FD = 3, PLAN_FD = 4 };
enum { OWN_FAILURE = 125 };

enum kind { DESCRIPTOR, MISSED, READY, STOPPED, EXITED, PREPARE, START, SIGNAL, FREEZE, TEXT };
struct message {
  int32_t kind, value;
};

// Exits without exit_group, which the broker may trap. With one thread there is no difference.
_Noreturn void leave(int code);
// Prints the cause to standard error and exits.
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define MUST(call, ...)                                                                                                \
  ({                                                                                                                   \
    long result_ = (call);                                                                                             \
    if (result_ < 0) fail(__VA_ARGS__);                                                                                \
    result_;                                                                                                           \
  })

// CHANNEL_FD, unless the program has connected by itself.
extern int channel_fd;

void report(enum kind kind, int value);
// Passes a copy of the descriptor to the broker.
void share(int fd);
// The same, and closes it.
void hand_over(int fd);
// Exits when the broker has gone.
struct message next_command(void);
// The same for a command that comes with up to MOST_DESCRIPTORS. One that did not arrive is -1.
enum { MOST_DESCRIPTORS = 5 };
struct message receive_descriptors(int *fds, size_t count);

// A plan comes from the broker alone. It is a list of steps, each a name and its operands; all of them are words.
struct step {
  const char *name;
  void (*run)(void);
};
// `steps` ends with an empty entry.
void follow_plan(const struct step *steps);
// The next operand, which ends with a NUL that `length` does not count.
char *bytes(size_t *length);
char *word(void);
uint64_t number(void);
// Opens the path in the next operand, and fails unless it is the object with the device and inode in the two after.
int expected_object(void);
void *allocate(size_t count, size_t size);
