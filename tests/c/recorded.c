/* recorded MODE: programs whose recordings are easy to get wrong. */
#define _GNU_SOURCE
#include <pthread.h>
#include <rangemark.h>
#include <sched.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

RANGEMARK_DEFINE_DOMAIN(d, "D_ROCTX");

static void on_a_thread(void *(*work)(void *)) {
  pthread_t thread;
  pthread_create(&thread, NULL, work, NULL);
  pthread_join(thread, NULL);
}

static void level(void) {
  RANGEMARK_SCOPE(d, "gemm");
  RANGEMARK_FIELD(d, "flops", 1000000);
  for (int tile = 0; tile < 100; tile++) {
    RANGEMARK_SCOPE_AT(d, 2, "tile");
    RANGEMARK_FIELD(d, "flops", 10000);
  }
  RANGEMARK_FIELD(d, "bytes", 8);
}

static void fields(void) {
  char name[] = "made";
  for (int round = 1; round <= 100; round++) {
    RANGEMARK_SCOPE_FIELDS(d, "gemm", "flops", 2.5 * round, "bytes", (size_t)round);
    RANGEMARK_SCOPE_FIELDS(d, name, "bytes", round, "kind", round % 4 ? "row" : "column");
    RANGEMARK_SCOPE_FIELDS(d, "tile", "m", -round, "n", 2, "k", 3u, "flops", 7);
    RANGEMARK_FIELD(d, "bytes", 1);
  }
}

static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void *spin(void *unused) {
  RANGEMARK_SCOPE(d, "all");
  for (int round = 0; round < 4000; round++) {
    RANGEMARK_SCOPE(d, "spin");
    for (long end = now() + 20000; now() < end;) continue;
  }
  return unused;
}

/* Two threads take turns on one core. */
static void shared_core(void) {
  cpu_set_t one;
  pthread_t thread;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  pthread_create(&thread, NULL, spin, NULL);
  spin(NULL);
  pthread_join(thread, NULL);
}

static void *leave(void *unused) {
  RANGEMARK_PUSH(d, "gone");
  pthread_exit(unused);
}

/* Stands in `barrier` until its input ends, after a thread has exited and its files were closed. */
static void hang(void) {
  char byte;
  RANGEMARK_SCOPE(d, "solve");
  on_a_thread(leave);
  for (int file = 3; file < 4096; file++) close(file);
  RANGEMARK_SCOPE(d, "barrier");
  while (read(0, &byte, 1) > 0) continue;
}

static void crash(void) {
  RANGEMARK_SCOPE(d, "serve");
  for (int id = 0; id < 1000; id++) {
    RANGEMARK_SCOPE_FIELDS(d, "request", "id", id, "bytes", 2);
  }
  RANGEMARK_SCOPE(d, "fatal");
  RANGEMARK_FIELD(d, "id", 424242);
  (void)raise(SIGKILL);
}

static void *request(void *unused) {
  RANGEMARK_SCOPE(d, "request");
  RANGEMARK_SCOPE(d, "reply");
  return unused;
}

static void churn(void) {
  for (int round = 0; round < 30000; round++) on_a_thread(request);
}

int main(int count, char **words) {
  const char *const names[] = {"level", "fields", "shared_core", "hang", "crash", "churn"};
  void (*const modes[])(void) = {level, fields, shared_core, hang, crash, churn};
  for (int mode = 0; mode < 6 && count > 1; mode++)
    if (!strcmp(names[mode], words[1])) modes[mode]();
}
