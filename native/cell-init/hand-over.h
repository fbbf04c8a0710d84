// What the shell stand-in and the `cellward` client share: each hands its own command line to a monitor, and then
// stands for that command towards its parent.
#pragma once
#include <signal.h>

enum { STREAMS = 3 };

// Without this, a descriptor of this program's own could pass for a stream.
void open_missing_streams(void);
// Hands over a file that describes the command, and then the three streams. The file holds strings that each end with
// a NUL: the program, the folder, the umask, the number of arguments, the arguments and the environment.
void hand_over_command(const char *folder, int argc, char **argv);
// Blocks all signals, and gives a signalfd for those that come from outside.
int watch_signals(void);
// Lets a blocked signal that is pending have its effect.
void let_through(int signal_number);
// Sends a message that does not matter once the monitor has finished, since its last words are still to be read.
void mention(int kind, int value);
// Copies the text that follows a TEXT message to standard error.
void print_text(size_t length);
