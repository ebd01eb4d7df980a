// Ranges on OpenMP's workers and on std::threads, under the range that gave them their work.
//
//   c++ -O2 -fopenmp -Iffi/include examples/cpp/pools.cpp -o pools
//   rangemark run --counters cpu:time -- ./pools
#include <rangemark.h>

#include <cmath>
#include <cstdio>
#include <thread>

RANGEMARK_DEFINE_DOMAIN(pools, "POOLS_ROCTX");

static double block(int seed) {
  RANGEMARK_FUNCTION(pools);
  double sum = 0;
  for (int step = 0; step < 1000000; step++) sum += std::sin(seed + step);
  return sum;
}

static double openmp() {
  RANGEMARK_FUNCTION(pools);
  rangemark_context context = RANGEMARK_CONTEXT(pools);
  double sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int seed = 0; seed < 32; seed++) {
    RANGEMARK_SCOPE_CONTEXT(context);
    sum += block(seed);
  }
  return sum;
}

static double threads() {
  RANGEMARK_FUNCTION(pools);
  rangemark_context context = RANGEMARK_CONTEXT(pools);
  double theirs = 0;
  std::thread worker([&] {
    RANGEMARK_SCOPE_CONTEXT(context);
    theirs = block(1);
  });
  double ours = block(2);
  worker.join();
  return ours + theirs;
}

int main() { std::printf("%.3f\n", openmp() + threads()); }
