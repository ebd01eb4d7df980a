/* attached MODE [PLUG-IN]: hosts whose markers stand where nothing may be loaded or waited for.
 *
 * The markers are those of a library, in C or in Rust, whose function is RUN. Each host answers a
 * line of its input with a line, and exits with 7 when that ends. It aborts if it has been harmed.
 * With -DREGISTRANT this file is the plug-in of `registry`. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

void enrol(void);

#ifdef REGISTRANT
__attribute__((constructor)) static void on_load(void) { enrol(); }
#else

#ifndef RUN
#define RUN a_run
#endif
typedef void run_function(void (*)(void *), void *);
run_function RUN;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static const char *plug_in, *plug_in_run;

static void nothing(void *unused) { (void)unused; }
static void mark(void) { RUN(nothing, NULL); }

static void check(int holds, const char *what) {
  if (holds) return;
  (void)fprintf(stderr, "%s\n", what);
  abort();
}

void enrol(void) {
  pthread_mutex_lock(&mutex);
  pthread_mutex_unlock(&mutex);
}

static void load_registrant(void) {
  dlclose(dlopen("./registrant.so", RTLD_NOW));
  usleep(300);
}

/* The other thread holds the loader's lock while it waits for the mutex. */
static void registry(void) {
  pthread_mutex_lock(&mutex);
  usleep(500);
  mark();
  pthread_mutex_unlock(&mutex);
  usleep(200);
}

static void on_alarm(int signal) {
  (void)signal;
  mark();
}

/* Nearly every marker is in a handler that has interrupted malloc. */
static void handler(void) {
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
  for (int round = 0; round < 20000; round++) {
    void *volatile block = malloc(2000 + round % 64 * 512);
    free(block);
  }
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
  mark();
}

/* Fresh memory where the plug-in was stays zero. */
static void canary(void) {
  Dl_info found;
  void *library = dlopen(plug_in, RTLD_NOW), *entry = dlsym(library, plug_in_run);
  check(dladdr(entry, &found), "no plug-in");
  mark();
  ((run_function *)entry)(nothing, NULL);
  usleep(50);
  struct link_map *object;
  dlinfo(library, RTLD_DI_LINKMAP, &object);
  /* Its switches follow its dynamic section. */
  char *start = (char *)((size_t)object->l_ld & ~(size_t)4095);
  dlclose(library);
  for (int page = 0; page < 3; page++, start += 4096) {
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
    char *fresh = mmap(start, 4096, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (fresh == MAP_FAILED) continue;
    usleep(30);
    check(!fresh[0] && !memcmp(fresh, fresh + 1, 4095), "my memory has changed");
    munmap(fresh, 4096);
  }
}

static void dlerr(void) {
  check(!dlopen("./nothing.so", RTLD_NOW), "it is there");
  errno = EDOM;
  mark();
  check(errno == EDOM, "errno has changed");
  const char *error = dlerror();
  check(error && strstr(error, "nothing.so"), "dlerror() is not mine");
  check(poll(NULL, 0, 1) == 0, "a call was interrupted");
}

static int open_a_file(struct dl_phdr_info *object, size_t size, void *data) {
  (void)object, (void)size, (void)data;
  FILE *file = fopen("/dev/null", "r");
  usleep(50);
  return file ? fclose(file) : 0;
}

static void walk_objects(void) { dl_iterate_phdr(open_a_file, NULL); }

static void idle(void) {
  mark();
  usleep(300);
}

static void serve(void *unused) {
  (void)unused;
  mark();
}

static void wait_for_ever(void) { pause(); }

static void allocate(void) {
  for (int round = 0; round < 100; round++) {
    void *volatile block = malloc(2000 + 60 * 512);
    free(block);
  }
  idle();
}

static void prefork(void) {
  int status;
  pid_t child = (mark(), fork());
  if (!child) {
    RUN(serve, NULL);
    _exit(3);
  }
  check(waitpid(child, &status, 0) == child && status == 3 << 8, "a child has failed");
  usleep(1000);
}

/* It has one thread, so its children may load. */
static void loading_children(void) {
  int status;
  mark();
  for (int left = 4; left > 0; left--, usleep(200))
    if (!fork()) _exit((alarm(20), dlopen(plug_in, RTLD_NOW)) ? 3 : 1);
  while (wait(&status) > 0) check(status == 3 << 8, "a child has failed");
}

/* Likewise, it may close whatever it has not opened. */
static void closer(void) {
  mark();
  for (int file = 3; file < 16; file++) close(file);
  const int files[2] = {open("/dev/null", O_WRONLY), open("/dev/null", O_WRONLY)};
  usleep(100);
  for (int index = 0; index < 2; index++)
    check(write(files[index], "x", 1) == 1 && !close(files[index]), "my descriptor has gone");
}

static void *repeat(void *work) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  for (;;) ((void (*)(void))work)();
}

int main(int count, char **words) {
  const struct {
    const char *name;
    void (*step)(void), (*beside)(void);
  } * mode, modes[] = {{"registry", registry, load_registrant},
                       {"handler", handler, wait_for_ever},
                       {"canary", canary, NULL},
                       {"dlerr", dlerr, NULL},
                       {"walker", idle, walk_objects},
                       {"prefork", prefork, NULL},
                       {"alloc", allocate, NULL},
                       {"loading_children", loading_children, NULL},
                       {"closer", closer, NULL},
                       {"idle", idle, NULL}};
  for (mode = modes; strcmp(mode->name, words[1]) != 0;) mode++;
  if (count > 3) plug_in = words[2], plug_in_run = words[3];
  pthread_t thread;
  if (mode->beside) pthread_create(&thread, NULL, repeat, (void *)mode->beside);
  for (char byte;;) {
    mode->step();
    if (poll(&(struct pollfd){0, POLLIN, 0}, 1, 0) <= 0) continue;
    if (read(0, &byte, 1) < 1) break;
    if (byte == '\n') check(write(1, "\n", 1) == 1, "nobody reads");
  }
  pthread_mutex_lock(&mutex);
  _exit(7);
}

#endif
