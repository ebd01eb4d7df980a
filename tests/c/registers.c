/* Keeps every register busy across markers, and prints what is in them at the end. */
#include <rangemark.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

RANGEMARK_DEFINE_DOMAIN(mylib, "MYLIB_ROCTX");

#ifndef ATTRIBUTE
#define ATTRIBUTE
#endif
#ifndef LANES
#define LANES 2
#endif
typedef double vector __attribute__((vector_size(8 * LANES)));

#define FOUR(each, a) each(a##0) each(a##1) each(a##2) each(a##3)
#define ALL(each) \
  FOUR(each, 1) FOUR(each, 2) FOUR(each, 3) FOUR(each, 4) FOUR(each, 5) FOUR(each, 6) FOUR(each, 7)
#define DECLARE(n)                 \
  vector v##n = (vector){0} + (n); \
  unsigned long i##n = (n);
#define STEP(n) v##n = v##n * 0.5 + (double)round, i##n = i##n * (n) + (unsigned long)round;
#define ADD(n) vectors += v##n * (n), integers ^= i##n;

/* A leaf, so that it has locals below the stack pointer as well. */
ATTRIBUTE __attribute__((noinline)) static double work(int rounds, const char *name) {
  vector vectors = {0};
  unsigned long integers = 0;
  long double wide = 1;
  ALL(DECLARE)
  for (int round = 0; round < rounds; round++) {
    RANGEMARK_SCOPE(mylib, "round");
    ALL(STEP)
    RANGEMARK_FIELD(mylib, "bytes", round);
    wide = wide / 3 + round;
    RANGEMARK_PUSH(mylib, name);
    ALL(STEP)
    RANGEMARK_POP(mylib);
  }
  ALL(ADD)
  return vectors[0] + vectors[LANES - 1] + (double)(integers % 1000003) + (double)wide;
}

static long long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int main(int count, char **arguments) {
  printf("sums: %a\n", work(20000 * count, arguments[0] + 2));
  long long start = now();
  {
    RANGEMARK_SCOPE(mylib, "sleep");
    usleep(200000);
  }
  printf("slept: %lld\n", now() - start);
  return 0;
}
