/* Threads that record, fork, load and unload the libraries that its arguments name, and exit. It
 * answers each byte of its input once every one of them has moved on, and exits when that ends. */
#include <dlfcn.h>
#include <pthread.h>
#include <rangemark.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

RANGEMARK_DEFINE_DOMAIN(mylib, "MYLIB_ROCTX");

static char **libraries;

static void work(void *unused) {
  (void)unused;
  for (int step = 0; step < 10; step++) {
    RANGEMARK_SCOPE(mylib, "step");
    RANGEMARK_FIELD(mylib, "bytes", step);
    RANGEMARK_STOP(RANGEMARK_START(mylib, "started"));
  }
}

static void record(void) {
  RANGEMARK_PUSH(mylib, "round");
  work(NULL);
  usleep(200);
  RANGEMARK_POP(mylib);
}

static void *work_once(void *unused) {
  work(unused);
  return NULL;
}

static void spawn(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, work_once, NULL);
  pthread_join(thread, NULL);
}

static void fork_once(void) {
  RANGEMARK_SCOPE(mylib, "fork");
  int status;
  pid_t child = fork();
  if (!child) {
    alarm(60);
    work(NULL);
    _exit(3);
  }
  if (waitpid(child, &status, 0) != child || !WIFEXITED(status) || WEXITSTATUS(status) != 3)
    _exit(1);
}

static void load(void) {
  for (char **name = libraries; *name; name++) {
    char text[64];
    snprintf(text, sizeof text, "./lib%s.so", *name);
    void *library = dlopen(text, RTLD_NOW);
    snprintf(text, sizeof text, "%s_run", *name);
    ((void (*)(void (*)(void *), void *))dlsym(library, text))(work, NULL);
    dlclose(library);
  }
}

static struct job {
  void (*once)(void);
  unsigned rounds;
  pthread_t thread;
} jobs[] = {
    {.once = load}, {.once = record}, {.once = record}, {.once = spawn}, {.once = fork_once}};
static int is_ending;

static void *repeat(void *argument) {
  struct job *job = argument;
  while (job != jobs || !__atomic_load_n(&is_ending, __ATOMIC_RELAXED)) {
    job->once();
    __atomic_add_fetch(&job->rounds, 1, __ATOMIC_RELAXED);
    usleep(500);
  }
  return NULL;
}

int main(int count, char **arguments) {
  struct job *end = jobs + sizeof jobs / sizeof *jobs;
  char byte;
  (void)count;
  libraries = arguments + 1;
  for (struct job *job = jobs; job < end; job++) pthread_create(&job->thread, NULL, repeat, job);
  while (read(0, &byte, 1) == 1) {
    alarm(60);
    for (struct job *job = jobs; job < end; job++) {
      unsigned rounds = __atomic_load_n(&job->rounds, __ATOMIC_RELAXED);
      while (__atomic_load_n(&job->rounds, __ATOMIC_RELAXED) == rounds) usleep(100);
    }
    if (write(1, &byte, 1) != 1) return 1;
  }
  /* glibc's exit does not bear a dlclose beside it. The other threads run on. */
  __atomic_store_n(&is_ending, 1, __ATOMIC_RELAXED);
  pthread_join(jobs->thread, NULL);
  return 7;
}
