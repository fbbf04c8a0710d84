// Sends one request to a socket of the broker, and ends as the reply says. broker/monitor/gates/signing/ is the other end.
//
//   ask SOCKET FIELD... <BODY
//
// The request is a frame (broker/protocol/framing.ts) with each field and a NUL, and then the body. The reply is one
// byte, the exit code, and then a text: for standard output if the code is 0, and else for standard error.
#include "channel.h"
#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static void copy(FILE *from, FILE *to) {
  char chunk[4096];
  for (size_t count; (count = fread(chunk, 1, sizeof chunk, from));) fwrite(chunk, 1, count, to);
  if (fflush(to) || ferror(to)) fail("pass data on");
}

int main(int argc, char **argv) {
  if (argc < 2) return OWN_FAILURE;
  char *request;
  size_t size;
  FILE *draft = open_memstream(&request, &size);
  if (!draft) fail("allocate memory");
  for (char **field = argv + 2; *field; field++) fwrite(*field, 1, strlen(*field) + 1, draft);
  copy(stdin, draft);
  if (ferror(stdin)) fail("read the request");

  struct sockaddr_un address = {.sun_family = AF_UNIX};
  strncpy(address.sun_path, argv[1], sizeof address.sun_path - 1);
  int broker = MUST(socket(AF_UNIX, SOCK_STREAM, 0), "reach the broker");
  MUST(connect(broker, (struct sockaddr *)&address, sizeof address), "reach the broker");
  FILE *out = fdopen(dup(broker), "w"), *in = fdopen(broker, "r");
  if (!out || !in) fail("reach the broker");
  // The broker may refuse a request before it has read all of it. The reply then says why.
  signal(SIGPIPE, SIG_IGN);
  fwrite(&(uint32_t){htonl(size > UINT32_MAX ? UINT32_MAX : size)}, sizeof(uint32_t), 1, out);
  fwrite(request, 1, size, out);
  fflush(out);

  int code = MUST(fgetc(in), "get a reply from the broker");
  copy(in, code == 0 ? stdout : stderr);
  return code;
}
