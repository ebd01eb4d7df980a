/* Every macro, as strict C99 and as C++11. The first argument chooses what to do. */
#include <assert.h>
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rangemark.h>

RANGEMARK_DECLARE_DOMAIN(mylib);
RANGEMARK_DEFINE_DOMAIN(mylib, "MYLIB_ROCTX");
RANGEMARK_DEFINE_DOMAIN_WITH(eager, "EAGER_ROCTX", RANGEMARK_ON_WHEN_PROFILED, 0xFF76B900, 3);

static int effects;

static const char *effect(void) {
  effects++;
  return "effect";
}

static int spmv(int rows) {
  RANGEMARK_FUNCTION(mylib);
  RANGEMARK_FIELD(mylib, "flops", 2.5 * rows);
  if (rows > 1) return rows;
  RANGEMARK_SCOPE_AT(mylib, 2, "tile");
  return 0;
}

static void *stop(void *handle) {
  RANGEMARK_STOP(*(rangemark_handle *)handle);
  return NULL;
}

static void tree(void) {
  rangemark_range solve = RANGEMARK_BEGIN(mylib, "solve");
  rangemark_handle upload = RANGEMARK_START(mylib, "upload");
  pthread_t thread;
  int before;
  RANGEMARK_FIELD(mylib, "bytes", sizeof(double));
  spmv(1);
  spmv(3);
  {
    RANGEMARK_SCOPEF(mylib, "gemm %dx%d", 2, 3);
    RANGEMARK_SCOPEF(mylib, "100%%");
  }
  RANGEMARK_PUSH(mylib, "old style");
  RANGEMARK_MARK(mylib, "converged");
  RANGEMARK_POP(mylib);
  /* A profiler wraps these two, and may leave any errno. */
  before = errno;
  pthread_create(&thread, NULL, stop, &upload);
  pthread_join(thread, NULL);
  errno = before;
  RANGEMARK_END(solve);
}

static void styles(void) {
  RANGEMARK_SCOPE(eager, "by domain");
  RANGEMARK_SCOPE_STYLED(mylib, "by scope", 0xFFFF0000, 7);
  RANGEMARK_PUSH_STYLED(eager, "by push", 0xFF0000FF, 0);
  RANGEMARK_POP(eager);
}

static void fields(void) {
  char text[] = "array";
  const char *none = NULL;
  enum { choice = 4 };
#define FIELD(value)                    \
  {                                     \
    RANGEMARK_SCOPE(mylib, "field");    \
    RANGEMARK_FIELD(mylib, "n", value); \
  }
  FIELD(-3)
  FIELD(0u)
  FIELD(choice)
  FIELD((short)5)
  FIELD(0.5f)
  FIELD(UINT64_MAX)
  FIELD("literal")
  FIELD(text)
  FIELD(none)
}

static void named(const char *name) { RANGEMARK_SCOPE(mylib, name); }

static void names(void) {
  char *freed = (char *)malloc(2000);
  rangemark_range range;
  named("first");
  named("second");
  named(NULL);
  strcpy(freed, "reused");
  named(freed);
  strcpy(freed, "freed\xff");
  range = RANGEMARK_BEGIN(mylib, freed);
  memset(freed, 'x', 1999);
  freed[1999] = 0;
  RANGEMARK_END(range);
  { RANGEMARK_SCOPEF(mylib, "%s!", freed); }
  free(freed);
}

static void flips(void) {
  rangemark_range began_on;
  RANGEMARK_PUSH(mylib, "outer");
  mylib_disable_roctx();
  RANGEMARK_PUSH(mylib, "silent");
  mylib_enable_roctx();
  RANGEMARK_PUSH(mylib, "inner");
  began_on = RANGEMARK_BEGIN(mylib, "began on");
  mylib_disable_roctx();
  RANGEMARK_END(began_on);
  RANGEMARK_POP(mylib);
  mylib_enable_roctx();
  RANGEMARK_POP(mylib);
  RANGEMARK_MARK(mylib, "in outer");
  mylib_disable_roctx();
  RANGEMARK_POP(mylib);
  mylib_enable_roctx();
  RANGEMARK_POP(mylib);
  RANGEMARK_MARK(mylib, "outside");
}

/* The switch comes on, for the first time, inside two pushes. */
static void late(void) {
  RANGEMARK_PUSH(mylib, "silent");
  RANGEMARK_PUSH(mylib, "silent");
  mylib_enable_roctx();
  RANGEMARK_PUSH(mylib, "heard");
  RANGEMARK_POP(mylib);
  {
    RANGEMARK_SCOPE(mylib, "scope");
    RANGEMARK_POP(mylib);
    RANGEMARK_MARK(mylib, "in scope");
  }
  RANGEMARK_POP(mylib);
}

/* Flips before every push and every pop, far deeper than one word of bits. */
static void deep(int depth) {
  if (depth % 3) mylib_enable_roctx();
  else mylib_disable_roctx();
  RANGEMARK_PUSH(mylib, "deep");
  if (depth > 1) deep(depth - 1);
  if (depth % 2) mylib_enable_roctx();
  else mylib_disable_roctx();
  RANGEMARK_POP(mylib);
}

static void arguments(void) {
  RANGEMARK_SCOPE(mylib, effect());
  RANGEMARK_SCOPEF(mylib, "%s", effect());
  RANGEMARK_SCOPE_AT(mylib, 2, effect());
  RANGEMARK_FIELD(mylib, effect(), effect());
  RANGEMARK_PUSH(mylib, effect());
  RANGEMARK_POP(mylib);
  RANGEMARK_END(RANGEMARK_BEGIN(mylib, effect()));
  RANGEMARK_STOP(RANGEMARK_START(mylib, effect()));
  RANGEMARK_MARK(mylib, effect());
  printf("effects: %d\n", effects);
}

int main(int count, char **words) {
  int index;
  for (index = 1; index < count; index++) {
    const char *step = words[index];
    errno = EDOM;
    if (!strcmp(step, "tree")) tree();
    if (!strcmp(step, "styles")) styles();
    if (!strcmp(step, "flips")) flips();
    if (!strcmp(step, "late")) late();
    if (!strcmp(step, "deep")) deep(300);
    if (!strcmp(step, "fields")) fields();
    if (!strcmp(step, "names")) names();
    assert(errno == EDOM);
    if (!strcmp(step, "arguments")) arguments();
    if (!strcmp(step, "state")) printf("state: %d %d\n", mylib_state_roctx(), mylib_state_roctx());
    if (!strcmp(step, "eager")) printf("state: %d\n", eager_state_roctx());
    if (!strcmp(step, "enable")) mylib_enable_roctx();
  }
  return 0;
}
