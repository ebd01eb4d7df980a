/* The leaf of benches/src/lib.rs, in a C shared library, unmarked and marked in each way. */
#include <nvtx3/nvToolsExt.h>
#include <rangemark.h>
#include <x86intrin.h>

RANGEMARK_DEFINE_DOMAIN(bench, "BENCH_ROCTX");

/* Not const, so the compiler cannot take it for a literal. */
char built_name[] = "gemm 4096x4096";

static uint64_t work(uint64_t x) {
  uint64_t product = x * 0x9E3779B97F4A7C15u;
  return (product << 17 | product >> 47) ^ x;
}

#define SUBJECT(name, before, after) \
  uint64_t name(uint64_t x) {        \
    before;                          \
    x = work(x);                     \
    after;                           \
    return x;                        \
  }

SUBJECT(unmarked, , )
SUBJECT(scope, RANGEMARK_SCOPE(bench, "range"), )
SUBJECT(push_pop, RANGEMARK_PUSH(bench, "range"), RANGEMARK_POP(bench))
SUBJECT(built, RANGEMARK_SCOPE(bench, built_name), )
SUBJECT(nvtx, nvtxRangePushA("range"), nvtxRangePop())
SUBJECT(two_rdtsc, uint64_t start = __rdtsc(), __asm__ volatile("" ::"r"(__rdtsc() - start)))

#define FIELDS(n) RANGEMARK_SCOPE_FIELDS(bench, "range", "flops", 2 * (n), "bytes", 16 * (n))

SUBJECT(fields, FIELDS(90000), )
SUBJECT(random_fields, FIELDS(1 + (x >> 54)), )

/* A function that calls another, as one that launches a kernel does. */
uint64_t (*volatile kernel)(uint64_t) = work;

uint64_t unmarked_launch(uint64_t x) { return kernel(x) + x; }

uint64_t scope_launch(uint64_t x) {
  RANGEMARK_SCOPE(bench, "launch");
  return kernel(x) + x;
}
