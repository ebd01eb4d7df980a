/* A host that traps floating-point exceptions and reads their flags, with one name in two places.
 */
#include <fenv.h>
#include <rangemark.h>

RANGEMARK_DEFINE_DOMAIN(mylib, "MYLIB_ROCTX");

int feenableexcept(int exceptions);

static void scale(double flops) { RANGEMARK_SCOPE_FIELDS(mylib, __func__, "flops", flops); }

int main(void) {
  int call;
  feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(FE_OVERFLOW);
#pragma omp parallel for default(none) shared(RANGEMARK_SHARED(mylib)) num_threads(1)
  for (call = 0; call < 10; call++) {
    RANGEMARK_SCOPE(mylib, "scale");
    scale(call < 5 ? 666.6667 : 1e308);
  }
  return fetestexcept(FE_ALL_EXCEPT);
}
