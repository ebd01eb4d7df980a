/* Leaves a warm-up out, as a program does for rocprofv3. */
#include <pthread.h>
#include <rangemark.h>
#include <stdio.h>

RANGEMARK_DEFINE_DOMAIN(mylib, "MYLIB_ROCTX");

int roctxRangePushA(const char *name);
int roctxRangePop(void);
void roctxMarkA(const char *name);
/* libroctx64 has neither. */
__attribute__((weak)) int roctxProfilerPause(unsigned long thread);
__attribute__((weak)) int roctxProfilerResume(unsigned long thread);

static void *step(void *name) {
  roctxRangePushA(name);
  RANGEMARK_STOP(RANGEMARK_START(mylib, "started"));
  roctxMarkA("mark");
  roctxRangePop();
  return NULL;
}

static void steps(char *name) {
  pthread_t thread;
  step(name);
  pthread_create(&thread, NULL, step, name);
  pthread_join(thread, NULL);
}

int main(void) {
  RANGEMARK_SCOPE(mylib, "main");
  roctxRangePushA("ends in the pause");
  printf("result: %d\n", roctxProfilerPause(0));
  roctxRangePop();
  steps("warm-up");
  roctxRangePushA("begins in the pause");
  printf("result: %d\n", roctxProfilerResume(0));
  roctxRangePop();
  steps("timed");
  return 0;
}
