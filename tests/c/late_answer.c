/* A marker hears between two windows that none is open, and acts on that after the second has
 * opened, as a thread does that loses its processor there. */
#include <assert.h>
#include <rangemark.h>
#include <rangemark_api.h>

RANGEMARK_DEFINE_DOMAIN(mylib, "MYLIB_ROCTX");

static const struct rangemark_impl_table *collector;

static unsigned char answer_late(struct rangemark_impl_switch *state) {
  unsigned char answer;
  RANGEMARK_IMPL_DOMAIN(mylib)->found.table = collector;
  rangemark_record_stop();
  answer = collector->lend(state);
  assert(rangemark_record_start("second") == 0);
  return answer;
}

static void step(void) { RANGEMARK_SCOPE(mylib, "step"); }

int main(void) {
  static struct rangemark_impl_table slow;
  step();
  assert(rangemark_record_start("first") == 0);
  collector = rangemark_impl_published(RANGEMARK_IMPL_DOMAIN(mylib));
  slow = *collector;
  slow.lend = answer_late;
  RANGEMARK_IMPL_DOMAIN(mylib)->found.table = &slow;
  step();
  step();
  step();
  rangemark_record_stop();
  return 0;
}
