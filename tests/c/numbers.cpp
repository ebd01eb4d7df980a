// Fields of C++ types that are no built-in numbers.
#include <rangemark.h>

RANGEMARK_DEFINE_DOMAIN(mylib, "MYLIB_ROCTX");

struct Half {
  operator float() const { return 0.75F; }
};
enum class Layout { rows = 3 };

int main() {
  RANGEMARK_SCOPE_FIELDS(mylib, "step", "half", Half(), "layout", Layout::rows, "ratio", 0.5F,
                         "is_last", true);
}
