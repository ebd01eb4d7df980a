/* `steps MS [NAME]` sleeps for ten steps of MS milliseconds, within "solve" or NAME. With the name
 * `crash` it aborts in the third step. */
#include <rangemark.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

RANGEMARK_DEFINE_DOMAIN(mylib, "MYLIB_ROCTX");

int main(int count, char **arguments) {
  const int crashes = count > 2 && strcmp(arguments[2], "crash") == 0;
  RANGEMARK_SCOPEF(mylib, "%s", count > 2 && !crashes ? arguments[2] : "solve");
  for (int step = 0; step < 10; step++) {
    RANGEMARK_SCOPE(mylib, "step");
    if (crashes && step == 2) abort();
    usleep(1000 * strtol(arguments[1], NULL, 10));
  }
  return 0;
}
