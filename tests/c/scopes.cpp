// Scopes under exceptions, and the names of methods.
#include <iostream>
#include <map>
#include <stdexcept>
#include <vector>

#include <rangemark.h>

RANGEMARK_INLINE_DOMAIN(mylib, "MYLIB_ROCTX");

namespace sparse {

template <typename T, int N> struct Csr {
  Csr() { RANGEMARK_METHOD(mylib); }
  ~Csr() { RANGEMARK_METHOD(mylib); }
  std::map<int, T> spmv(std::vector<T> (*)(int)) const {
    RANGEMARK_METHOD(mylib);
    return {};
  }
  template <typename U> static void convert(U) { RANGEMARK_METHOD(mylib); }
  bool operator<(int) const {
    RANGEMARK_METHOD(mylib);
    return true;
  }
  void operator()() { RANGEMARK_METHOD(mylib); }
};

} // namespace sparse

static void plain() { RANGEMARK_METHOD(mylib); }

static void fails() {
  RANGEMARK_FUNCTION(mylib);
  RANGEMARK_SCOPE(mylib, "inner");
  throw std::runtime_error("failed");
}

static rangemark_range at_load = RANGEMARK_BEGIN(mylib, "static initialiser");

int main() {
  RANGEMARK_END(at_load);
  for (int round = 0; round < 2; round++) {
    sparse::Csr<std::vector<int>, 2> a;
    a.spmv(nullptr);
    a.convert(1.0);
    if (a < 1) a();
    try {
      fails();
    } catch (const std::exception &) {
      plain();
    }
  }
}
