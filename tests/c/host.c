/* Loads libraries and calls them, as its arguments say. It has no rangemark of its own.
 *
 *   open:a  close:a     dlopen ./liba.so with RTLD_LOCAL; dlclose it
 *   run:a,b             a_run calling b_run; "a_queue" in the list names that function instead
 *   call:a:function     a function with no arguments;  state:a:function prints what one gives
 *   race:a,b            each library on a thread of its own, opened, run and closed at once
 *   mapped:a            prints whether liba.so is loaded
 *
 * Everything happens on a second thread, which exits before the program does. A library that is not
 * open is looked for in the program itself. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *handles[128];
static pthread_barrier_t barrier;

static void *load(const char *name, int flags) {
  char path[64];
  snprintf(path, sizeof path, "./lib%s.so", name);
  return dlopen(path, RTLD_NOW | RTLD_LOCAL | flags);
}

static void *find(const char *library, const char *symbol) {
  void *address = dlsym(handles[(int)*library], symbol);
  if (!address) {
    fprintf(stderr, "%s\n", dlerror());
    exit(2);
  }
  return address;
}

static void run(void *list) {
  char *rest = list, *name = strsep(&rest, ","), symbol[64];
  if (!name) return;
  snprintf(symbol, sizeof symbol, strchr(name, '_') ? "%s" : "%s_run", name);
  ((void (*)(void (*)(void *), void *))find(name, symbol))(run, rest);
}

static void *race(void *name) {
  pthread_barrier_wait(&barrier);
  handles[(int)*(char *)name] = load(name, 0);
  run(name);
  dlclose(handles[(int)*(char *)name]);
  return NULL;
}

static void *obey(void *arguments) {
  for (char **step = arguments; *step; step++) {
    char *rest = *step, *verb = strsep(&rest, ":"), *name = strsep(&rest, ":");
    if (!strcmp(verb, "open")) handles[(int)*name] = load(name, 0);
    if (!strcmp(verb, "close")) dlclose(handles[(int)*name]);
    if (!strcmp(verb, "run")) run(name);
    if (!strcmp(verb, "call")) ((void (*)(void))find(name, rest))();
    if (!strcmp(verb, "state")) printf("state: %d\n", ((int (*)(void))find(name, rest))());
    if (!strcmp(verb, "mapped")) printf("mapped: %d\n", load(name, RTLD_NOLOAD) != NULL);
    if (!strcmp(verb, "race")) {
      pthread_t threads[8];
      char *names[8];
      unsigned count = 0;
      while (name) names[count++] = strsep(&name, ",");
      pthread_barrier_init(&barrier, NULL, count);
      for (unsigned i = 0; i < count; i++) pthread_create(&threads[i], NULL, race, names[i]);
      for (unsigned i = 0; i < count; i++) pthread_join(threads[i], NULL);
    }
  }
  return NULL;
}

int main(int count, char **arguments) {
  pthread_t thread;
  (void)count;
  alarm(60);
  pthread_create(&thread, NULL, obey, arguments + 1);
  return pthread_join(thread, NULL);
}
