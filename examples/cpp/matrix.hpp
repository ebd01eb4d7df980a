// A header-only C++ library, marked with rangemark.h.
#ifndef MATRIX_HPP
#define MATRIX_HPP

#include <cstddef>
#include <rangemark.h>
#include <vector>

RANGEMARK_INLINE_DOMAIN(mylib, "MYLIB_ROCTX");

namespace mylib {

template <typename T> class Matrix {
public:
  Matrix(std::size_t n, T value) : n_(n), values_(n * n, value) {}

  T at(std::size_t row, std::size_t column) const { return values_[row * n_ + column]; }

  Matrix times(const Matrix &other) const {
    RANGEMARK_METHOD(mylib);
    Matrix product(n_, 0);
    RANGEMARK_SCOPEF(mylib, "gemm %zux%zu", n_, n_);
    RANGEMARK_FIELD(mylib, "flops", 2 * n_ * n_ * n_);
    for (std::size_t row = 0; row < n_; row++) {
      RANGEMARK_SCOPE_AT(mylib, 2, "row");
      for (std::size_t k = 0; k < n_; k++)
        for (std::size_t column = 0; column < n_; column++)
          product.values_[row * n_ + column] += at(row, k) * other.at(k, column);
    }
    return product;
  }

private:
  std::size_t n_;
  std::vector<T> values_;
};

} // namespace mylib

#endif
