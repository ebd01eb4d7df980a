/* attached LIBRARY FUNCTION RANGEMARK DIRECTORY: times a busy loop before and after it is attached
 * to. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

typedef uint64_t (*subject)(uint64_t);

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

__attribute__((noinline)) static double seconds(subject function) {
  const double start = now();
  uint64_t x = 1;
  for (int count = 0; count < 1000000; count++) x = function(x);
  return now() - start;
}

/* The two take turns, so that both meet the machine at its quietest. */
static double ratio(subject marked, subject unmarked) {
  double lowest[2] = {1e9, 1e9};
  for (int round = 0; round < 100; round++) {
    const double time = seconds(round % 2 ? unmarked : marked);
    if (time < lowest[round % 2]) lowest[round % 2] = time;
  }
  return lowest[0] / lowest[1];
}

static void *rest(void *unused) {
  for (;;) pause();
  return unused;
}

int main(int count, char **arguments) {
  void *library = count == 5 ? dlopen(arguments[1], RTLD_NOW) : NULL;
  subject marked, unmarked;
  int (*is_on)(void), status = 1;
  char pid[16];
  if (!library) return 2;
  *(void **)&marked = dlsym(library, arguments[2]);
  *(void **)&unmarked = dlsym(library, "unmarked");
  *(void **)&is_on = dlsym(library, "bench_state_roctx");
  printf("figure\tbefore\t%f\n", ratio(marked, unmarked));
  (void)snprintf(pid, sizeof pid, "%d", getpid());
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  for (int threads = 0; threads < 100; threads++) {
    pthread_t thread;
    pthread_create(&thread, NULL, rest, NULL);
  }
  const double start = now();
  if (fork() == 0) {
    dup2(open("/dev/null", O_WRONLY), 1);
    execl(arguments[3], "rangemark", "attach", pid, "--for", "200ms", "-o", arguments[4], NULL);
    _exit(127);
  }
  double longest = 0, last = now();
  for (int was_on = 0; !was_on && last < start + 5;) {
    was_on = is_on();
    marked(1);
    const double before = last;
    if ((last = now()) - before > longest) longest = last - before;
  }
  printf("figure\tpause\t%f\n", longest);
  printf("figure\tdelay\t%f\n", now() - start);
  while (waitpid(-1, &status, WNOHANG) == 0) seconds(marked);
  printf("figure\tafter\t%f\n", ratio(marked, unmarked));
  return status != 0;
}
