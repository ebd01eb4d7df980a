#include "matrix.hpp"
#include <iostream>

int main() {
  mylib::Matrix<double> a(64, 0.5);
  std::cout << a.times(a).times(a).at(0, 0) << '\n';
}
