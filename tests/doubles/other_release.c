/* Stands in for the librangemark.so of another release: the real table, at REAL, with WORDS words.
   What lies past the end, or past what the real one has, aborts if it is called. */
#include <dlfcn.h>
#include <stdlib.h>

const void *rangemark_collector(void) {
  static size_t table[64];
  const size_t *real =
      ((const size_t *(*)(void))dlsym(dlopen(REAL, RTLD_NOW), "rangemark_collector"))();
  for (size_t word = 1; word < 64; word++)
    table[word] = word < WORDS && word < real[0] / sizeof(size_t) ? real[word] : (size_t)abort;
  table[0] = WORDS * sizeof(size_t);
  return table;
}
