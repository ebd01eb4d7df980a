/* A service that sandboxes itself after it has started: opening a file then kills it. */
#define _GNU_SOURCE
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <rangemark.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

RANGEMARK_DEFINE_DOMAIN(mylib, "MYLIB_ROCTX");

static void step(void) { RANGEMARK_SCOPE(mylib, "step"); }

int main(void) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog filter = {4, rules};
  struct pollfd input = {0, POLLIN, 0};
  step();
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) || write(1, "\n", 1) != 1) return 1;
  while (!poll(&input, 1, 1)) step();
  return 0;
}
