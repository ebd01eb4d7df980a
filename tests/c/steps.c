/* `steps MS [NAME]` sleeps for ten steps of MS milliseconds, within "solve" or NAME. With the name
 * `crash` it aborts in the third step, and with `exit` it leaves from there. `late` sleeps before
 * "solve". */
#include <rangemark.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

RANGEMARK_DEFINE_DOMAIN(mylib, "MYLIB_ROCTX");

int main(int count, char **arguments) {
  const char *name = count > 2 ? arguments[2] : "solve";
  const int crashes = !strcmp(name, "crash"), exits = !strcmp(name, "exit"),
            is_late = !strcmp(name, "late");
  if (is_late) {
    RANGEMARK_MARK(mylib, "started");
    usleep(60000);
  }
  RANGEMARK_SCOPEF(mylib, "%s", crashes || exits || is_late ? "solve" : name);
  for (int step = 0; step < 10; step++) {
    RANGEMARK_SCOPE(mylib, "step");
    if (crashes && step == 2) abort();
    if (exits && step == 2) exit(0);
    usleep(1000 * strtol(arguments[1], NULL, 10));
  }
  return 0;
}
