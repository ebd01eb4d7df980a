/* An allocator that has a marker under its lock, to be linked into a program or preloaded. */
#include <pthread.h>
#include <rangemark.h>

RANGEMARK_DEFINE_DOMAIN(heap, "HEAP_ROCTX");

void *libc_malloc(size_t) __asm__("__libc_malloc");
void *libc_calloc(size_t, size_t) __asm__("__libc_calloc");
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void *malloc(size_t bytes) {
  pthread_mutex_lock(&mutex);
  if (bytes >= 30000 && bytes % 512 == 2000 % 512) RANGEMARK_MARK(heap, "refill");
  void *block = libc_malloc(bytes);
  pthread_mutex_unlock(&mutex);
  return block;
}

void *calloc(size_t count, size_t bytes) {
  pthread_mutex_lock(&mutex);
  void *block = libc_calloc(count, bytes);
  pthread_mutex_unlock(&mutex);
  return block;
}
