/* A C library and its caller, marked with rangemark.h.
 *
 *   cc -I ffi/include examples/c/saxpy.c -o saxpy -ldl && rangemark run -- ./saxpy
 */
#include <rangemark.h>
#include <stdio.h>

RANGEMARK_DEFINE_DOMAIN(mylib, "MYLIB_ROCTX");

static void saxpy(int n, float a, const float *x, float *y) {
  RANGEMARK_FUNCTION(mylib);
  RANGEMARK_FIELD(mylib, "flops", 2 * n);
  for (int i = 0; i < n; i++) y[i] += a * x[i];
}

int main(void) {
  enum { n = 100000 };
  static float x[n], y[n];
  RANGEMARK_SCOPE(mylib, "solve");

  rangemark_range fill = RANGEMARK_BEGIN(mylib, "fill");
  for (int i = 0; i < n; i++) x[i] = 1;
  RANGEMARK_END(fill);

  for (int step = 0; step < 10; step++) saxpy(n, 0.5f, x, y);
  RANGEMARK_MARK(mylib, "done");
  printf("%g\n", (double)y[0]);
  return 0;
}
