/* Reads a number from stdin, and does that much work on the double's device in each of its ranges.
 * It makes one more call in the pass that its argument names. */
#include <rangemark.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

RANGEMARK_DEFINE_DOMAIN(mylib, "MYLIB_ROCTX");
void sim_do(uint64_t units);

int main(int count, char **arguments) {
  const char *pass = getenv("RANGEMARK_PASS");
  int units = getchar() - '0';
  if (units < 0) return 3;
  RANGEMARK_SCOPE(mylib, "solve");
  RANGEMARK_MARK(mylib, "ready");
  for (int i = count > 1 && pass && strcmp(pass, arguments[1]) == 0 ? -1 : 0; i < 3; i++) {
    RANGEMARK_SCOPE(mylib, "spmv");
    sim_do((uint64_t)units);
  }
  return puts("ran") < 0;
}
