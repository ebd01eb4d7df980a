/* driver LIBRARY FUNCTION COUNT: calls a function of a library that it has loaded, as a host does.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static uint64_t (*subject)(uint64_t);
static uint64_t last = 1;

static void run(uint64_t count) {
  uint64_t (*const function)(uint64_t) = subject;
  uint64_t x = last;
  while (count--) x = function(x);
  last = x;
}

int main(int count, char **arguments) {
  void *library = count == 4 ? dlopen(arguments[1], RTLD_NOW) : NULL;
  void (*around)(void (*)(uint64_t), uint64_t);
  if (!library || !(*(void **)&subject = dlsym(library, arguments[2]))) {
    (void)fprintf(stderr, "usage: driver LIBRARY FUNCTION COUNT: %s\n", dlerror());
    return 2;
  }
  *(void **)&around = dlsym(library, "around");
  if (around) around(run, strtoull(arguments[3], NULL, 10));
  else run(strtoull(arguments[3], NULL, 10));
  return 0;
}
