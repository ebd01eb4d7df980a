/* Programs that are hard to live in: `hard_host WAY [COUNT]`. Each ends with status 0. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <rangemark.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

RANGEMARK_DEFINE_DOMAIN(hard, "HARD_ROCTX");

static long count;
static pthread_barrier_t gate;
static sigjmp_buf escape;
static volatile sig_atomic_t forks, is_child;

static void require(int holds) {
  if (!holds) _exit(9);
}

static void repeat(const char *name, long times) {
  while (times-- > 0) {
    RANGEMARK_SCOPE(hard, name);
  }
}

static pthread_t on_stack(size_t bytes, void *(*work)(void *)) {
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  require(pthread_attr_setstacksize(&attributes, bytes) == 0);
  require(pthread_create(&thread, &attributes, work, NULL) == 0);
  return thread;
}

static void reap(pid_t child) {
  int status = 1;
  while (waitpid(child, &status, 0) < 0) continue;
  require(status == 0);
}

static void tick(void (*handler)(int), long micros) {
  struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
  struct itimerval timer = {.it_value = {.tv_usec = micros}};
  sigaction(SIGALRM, &action, NULL);
  setitimer(ITIMER_REAL, &timer, NULL);
}

static void *brief(void *result) {
  RANGEMARK_SCOPEF(hard, "brief %d", 1);
  RANGEMARK_FIELD(hard, "bytes", 8);
  return result;
}

static void *member(void *result) {
  pthread_barrier_wait(&gate);
  repeat("work", 10);
  pthread_barrier_wait(&gate);
  return result;
}

static void together(void) {
  pthread_t *threads = calloc((size_t)count, sizeof *threads);
  pthread_barrier_init(&gate, NULL, (unsigned)count);
  for (long index = 0; index < count; index++) threads[index] = on_stack(1 << 18, member);
  for (long index = 0; index < count; index++) pthread_join(threads[index], NULL);
  free(threads);
}

static void *sleeper(void *result) {
  repeat("work", 10);
  pthread_barrier_wait(&gate);
  for (;;) pause();
  return result;
}

static void sleepers(void) {
  pthread_barrier_init(&gate, NULL, 2);
  for (long index = 0; index < count; index++) {
    on_stack(1 << 16, sleeper);
    pthread_barrier_wait(&gate);
  }
}

static void processes(void) {
  for (long index = 0; index < count; index++) {
    pid_t child = fork();
    if (child == 0) {
      repeat("work", 1);
      exit(0);
    }
    reap(child);
  }
}

static void small_stack(void) { pthread_join(on_stack(16384, brief), NULL); }

static void briefly(int signal) { brief(&signal); }

/* The page below the stack cannot be touched. */
static void signal_stack(void) {
  char *pages = mmap(NULL, 3 * 4096UL, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  stack_t stack = {.ss_sp = pages + 4096, .ss_size = 8192};
  struct sigaction action = {.sa_handler = briefly, .sa_flags = SA_ONSTACK};
  require(mprotect(pages, 4096, PROT_NONE) == 0 && sigaltstack(&stack, NULL) == 0);
  sigaction(SIGUSR1, &action, NULL);
  raise(SIGUSR1);
}

/* Other compilers refuse a jump past a scope. */
#ifndef __clang__
__attribute__((noinline)) static void litter(void) {
  volatile unsigned char bytes[1024];
  for (size_t index = 0; index < sizeof bytes; index++) bytes[index] = 0x55;
}

__attribute__((noinline)) static void by_goto(long skips) {
  if (skips) goto end;
  RANGEMARK_SCOPE(hard, "entered");
end:
  getppid();
}

__attribute__((noinline)) static void by_switch(long skips) {
  switch (skips) {
  case 0:;
    RANGEMARK_SCOPE(hard, "entered");
    __attribute__((fallthrough));
  default:
    getppid();
  }
}
#endif

static void past_scopes(void) {
  RANGEMARK_SCOPE(hard, "outer");
#ifndef __clang__
  for (long round = 0; round < 4; round++) {
    litter();
    by_goto(round % 2 * count);
    by_goto(count);
    litter();
    by_switch(round % 2 * count);
    by_switch(count);
  }
#endif
  repeat("last", 1);
}

static void leave(int signal) { siglongjmp(escape, signal); }

static void jumps(void) {
  for (volatile long round = 0; round < count; round++) {
    if (sigsetjmp(escape, 1)) continue;
    tick(leave, 20 + round * 7 % 400);
    for (;;) repeat("left", 100);
  }
  repeat("after", 10);
  pthread_join(on_stack(1 << 16, brief), NULL);
}

static void raw_fork(void) {
  repeat("before", 5);
  pid_t child = _Fork();
  repeat(child ? "parent" : "child", count);
  if (child == 0) _exit(0);
  reap(child);
}

static void fork_here(int signal) {
  pid_t child = fork();
  is_child = child == 0;
  if (!is_child) reap(child);
  forks += signal / SIGALRM;
}

static void fork_in_handler(void) {
  long calls = 1;
  repeat("parent", 1);
  while (forks < count) {
    const long before = forks;
    tick(fork_here, 200);
    for (; forks == before; calls++) {
      RANGEMARK_SCOPE(hard, "parent");
    }
    if (is_child) {
      repeat("child", 3);
      exit(0);
    }
  }
  printf("calls: %ld\n", calls);
}

static void *toggle(void *result) {
  for (;;) {
    hard_enable_roctx();
    hard_disable_roctx();
  }
  return result;
}

static void fork_while_toggling(void) {
  on_stack(1 << 18, toggle);
  for (long index = 0; index < count; index++) {
    pid_t child = fork();
    if (child == 0) {
      alarm(20);
      hard_enable_roctx();
      hard_disable_roctx();
      _exit(0);
    }
    reap(child);
  }
}

/* The switch has a bad value, and stderr is a file that may not grow. */
static void full_stderr(void) {
  require(freopen("stderr.txt", "w", stderr) != NULL);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0});
  setenv("HARD_ROCTX", "maybe", 1);
  repeat("work", 1);
}

#ifndef STATIC
static void nothing(void *unused) { (void)unused; }

/* ./liba.so is `library.c`. */
static void own_namespace(void) {
  void (*run)(void (*)(void *), void *);
  pthread_key_t keys[8];
  for (size_t index = 0; index < 8; index++) {
    pthread_key_create(&keys[index], NULL);
    pthread_setspecific(keys[index], &keys[index]);
  }
  void *library = dlmopen(LM_ID_NEWLM, "./liba.so", RTLD_NOW);
  require(library != NULL);
  *(void **)&run = dlsym(library, "a_run");
  run(nothing, NULL);
  for (size_t index = 0; index < 8; index++)
    require(pthread_getspecific(keys[index]) == &keys[index]);
}

static void wait_for_exit(void) {
  pthread_barrier_wait(&gate);
  pthread_barrier_wait(&gate);
}

static void *fork_once(void *result) {
  if (fork() == 0) _exit(0);
  return result;
}

static ssize_t let_fork_go_on(void *cookie, const char *bytes, size_t size) {
  (void)cookie, (void)bytes;
  pthread_barrier_wait(&gate);
  usleep(200000);
  return (ssize_t)size;
}

/* A thread is in one of two handlers of fork while exit finalises the libraries. Streams are
 * flushed after that. glibc aborts if two handlers have gone by then, and the program's first is
 * one. */
static void fork_at_exit(void) {
  int (*register_for_good)(void (*)(void), void *, void *, void *);
  repeat("work", 1);
  pthread_barrier_init(&gate, NULL, 2);
  pthread_atfork(NULL, NULL, NULL);
  *(void **)&register_for_good = dlsym(RTLD_DEFAULT, "__register_atfork");
  register_for_good(wait_for_exit, NULL, NULL, NULL);
  fputc('.', fopencookie(NULL, "w", (cookie_io_functions_t){.write = let_fork_go_on}));
  on_stack(1 << 18, fork_once);
  pthread_barrier_wait(&gate);
}
#endif

static void truncated(void) {
  repeat("work", 1);
  require(system("for file in \"$RANGEMARK_OUTPUT\"/*; do"
                 "  ! truncate -c -s 0 \"$file\" && ! cp /dev/null \"$file\" || exit; "
                 "done 2>/dev/null") == 0);
  repeat("work", count);
}

int main(int argument_count, char **arguments) {
#define WAY(name) \
  { #name, name }
  static const struct {
    const char *name;
    void (*run)(void);
  } ways[] = {WAY(together),
              WAY(sleepers),
              WAY(processes),
              WAY(small_stack),
              WAY(signal_stack),
              WAY(past_scopes),
              WAY(jumps),
              WAY(raw_fork),
              WAY(fork_in_handler),
              WAY(fork_while_toggling),
              WAY(full_stderr),
              WAY(truncated),
#ifndef STATIC
              WAY(own_namespace),
              WAY(fork_at_exit)
#endif
  };
  count = argument_count > 2 ? strtol(arguments[2], NULL, 10) : 1;
  for (size_t index = 0; argument_count > 1 && index < sizeof ways / sizeof *ways; index++)
    if (strcmp(arguments[1], ways[index].name) == 0) return ways[index].run(), 0;
  return 2;
}
