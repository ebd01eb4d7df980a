/* Serves a request each millisecond until its input ends. Each line names the requests that follow,
 * and is answered with the switch's state. A line that starts with + or - also starts a recording
 * in a directory of that name, or stops it. */
#include <dlfcn.h>
#include <poll.h>
#include <rangemark.h>
#include <stdio.h>
#include <string.h>

RANGEMARK_DEFINE_DOMAIN(mylib, "MYLIB_ROCTX");
RANGEMARK_DEFINE_DOMAIN(other, "OTHER_ROCTX");

static void serve(const char *name) {
  RANGEMARK_SCOPE(mylib, name);
  RANGEMARK_FIELD(mylib, "bytes", 8);
  { RANGEMARK_SCOPE_AT(mylib, 2, "fine"); }
  RANGEMARK_PUSH(other, "pushed");
  poll(NULL, 0, 1);
  RANGEMARK_POP(other);
}

static int record(const char *line) {
  void *library = dlopen("librangemark.so", RTLD_NOW);
  if (*line == '+')
    return ((int (*)(const char *))dlsym(library, "rangemark_record_start"))(line + 1);
  ((void (*)(void))dlsym(library, "rangemark_record_stop"))();
  return 0;
}

int main(void) {
  char name[64] = "first";
  struct pollfd input = {0, POLLIN, 0};
  RANGEMARK_SCOPE(mylib, "serving");
  for (;;) {
    RANGEMARK_PUSH(mylib, "batch");
    while (poll(&input, 1, 0) == 0) serve(name);
    RANGEMARK_POP(mylib);
    if (!fgets(name, sizeof name, stdin)) return 7;
    name[strcspn(name, "\n")] = 0;
    if (strchr("+-", *name)) printf("%d ", record(name));
    serve(name);
    printf("%s %d\n", name, mylib_state_roctx());
    fflush(stdout);
  }
}
