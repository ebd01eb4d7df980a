/* A library that calls roctx, and with MARKED has rangemark's ranges in between. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef MARKED
#define RANGEMARK_OFF
#endif
#include <rangemark.h>
RANGEMARK_DEFINE_DOMAIN(mylib, "MYLIB_ROCTX");

int roctxRangePushA(const char *name);
int roctxRangePop(void);
uint64_t roctxRangeStartA(const char *name);
void roctxRangeStop(uint64_t id);
void roctxMarkA(const char *name);

static void solve(void) {
  uint64_t id;
  dprintf(1, "result: %d\n", roctxRangePushA("solve"));
  dprintf(1, "result: %d\n", (int)(id = roctxRangeStartA("upload")));
  for (int round = 0; round < 2; round++) {
    RANGEMARK_SCOPE(mylib, "ours");
    RANGEMARK_STOP(RANGEMARK_START(mylib, "started"));
    dprintf(1, "result: %d\n", roctxRangePushA("spmv"));
    roctxMarkA("converged");
    dprintf(1, "result: %d\n", roctxRangePop());
  }
  roctxRangeStop(id);
  dprintf(1, "result: %d\n", roctxRangePop());
  dprintf(1, "result: %d\n", roctxRangePop());
}

/* Nests `count` ranges, and then has as many started at once. */
static void flood(long count) {
  uint64_t *ids = calloc((size_t)count, sizeof *ids);
  roctxRangePushA("outer");
  for (long index = 0; index < count; index++) roctxRangePushA("deep");
  for (long index = 0; index < count; index++) roctxRangePop();
  for (long index = 0; index < count; index++) ids[index] = roctxRangeStartA("open");
  for (long index = 0; index < count; index++) roctxRangeStop(ids[index]);
  roctxRangePop();
  free(ids);
}

int main(int count, char **arguments) {
  if (count > 1) flood(strtol(arguments[1], NULL, 10));
  else solve();
  return 0;
}
