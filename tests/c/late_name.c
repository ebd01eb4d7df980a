/* A window ends while a marker reads its name, which no marker has had before. */
#include <assert.h>
#include <pthread.h>
#include <rangemark.h>
#include <rangemark_api.h>
#include <signal.h>
#include <sys/mman.h>

RANGEMARK_DEFINE_DOMAIN(mylib, "MYLIB_ROCTX");

static char *name;
static volatile sig_atomic_t has_stopped;

static void *stop(void *unused) {
  rangemark_record_stop();
  has_stopped = mprotect(name, 1, PROT_READ) == 0;
  return unused;
}

static void on_fault(int number) {
  pthread_t thread;
  (void)number;
  pthread_create(&thread, NULL, stop, NULL);
  pthread_join(thread, NULL);
}

int main(void) {
  /* The table's own Site and Event, which bring the name's length. A C marker would measure it
   * first. */
  static struct {
    void *own[4];
    struct rangemark_impl_text domain, name, file;
    void *keys, *name_of;
    uint32_t line, is_unnamed, style[2];
  } site;
  static struct {
    void *site;
    struct rangemark_impl_text name, fields;
  } event;
  enum { deliver = 3, mark = 3 };
  static struct sigaction action;
  const struct rangemark_impl_table *collector;
  action.sa_handler = on_fault;
  sigaction(SIGSEGV, &action, NULL);
  name = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert(rangemark_record_start("window") == 0);
  { RANGEMARK_SCOPE(mylib, "step"); }
  collector = RANGEMARK_IMPL_DOMAIN(mylib)->found.table;
  event.name = RANGEMARK_IMPL_DOMAIN(mylib)->state.name;
  site.domain = event.name;
  site.is_unnamed = 1;
  event.site = &site;
  event.name.start = name;
  ((void (*)(uint32_t, void *))collector->for_rust[deliver])(mark, &event);
  return !has_stopped;
}
