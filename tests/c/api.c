/* Every function of rangemark_api.h, used well and used badly, beside rangemark.h. */
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <rangemark.h>
#include <rangemark_api.h>

RANGEMARK_DEFINE_DOMAIN(mylib, "MYLIB_ROCTX");

static const rangemark_domain *domain;
static const rangemark_context *context;

static void *work(void *handle) {
  uint64_t inside = rangemark_context_enter(context);
  rangemark_end(rangemark_begin(domain, "block"));
  rangemark_end(inside);
  rangemark_stop(*(uint64_t *)handle);
  return NULL;
}

static void nothing(const rangemark_domain *off) {
  assert(!rangemark_domain_level(off) && !rangemark_begin(off, "off") &&
         !rangemark_start(off, NULL));
  rangemark_mark(off, NULL);
  rangemark_field_int(off, NULL, 1);
  rangemark_field_double(off, NULL, 1);
  rangemark_field_text(off, NULL, NULL);
  rangemark_end(rangemark_context_enter(NULL));
  rangemark_stop(0);
  rangemark_flush();
}

int main(void) {
  pthread_t thread;
  uint64_t solve, upload;
  errno = EDOM;
  assert(!rangemark_domain_get(NULL, "X") && !rangemark_domain_get("x", NULL) &&
         !rangemark_domain_get("x", ""));
  rangemark_domain_set(NULL, 1);
  nothing(NULL);

  domain = rangemark_domain_get("mylib", "MYLIB_ROCTX");
  assert(domain == rangemark_domain_get("mylib", "MYLIB_ROCTX") && rangemark_collector());
  mylib_disable_roctx();
  nothing(domain);
  assert(!rangemark_context_current());
  rangemark_domain_set(domain, 1);
  assert(mylib_state_roctx() == 1 && rangemark_domain_level(domain) == 1);

  solve = rangemark_begin(domain, "solve");
  rangemark_field_int(domain, "bytes", 8);
  rangemark_field_double(domain, "flops", 0.5);
  rangemark_field_text(domain, "kind", "cg");
  rangemark_field_text(domain, NULL, NULL);
  upload = rangemark_start(domain, "upload");
  {
    RANGEMARK_SCOPE(mylib, "header");
    rangemark_end(rangemark_begin(domain, NULL));
  }
  rangemark_mark(domain, "converged");
  context = rangemark_context_current();
  rangemark_flush();
  assert(errno == EDOM);

  pthread_create(&thread, NULL, work, &upload);
  pthread_join(thread, NULL);
  rangemark_end(solve);
  rangemark_end(solve);
  rangemark_stop(upload);
  return 0;
}
