// A Kokkos program that knows nothing of rangemark.
#include <Kokkos_Core.hpp>
#include <Kokkos_Profiling_ProfileSection.hpp>
#include <cstdio>

int main(int count, char **arguments) {
  Kokkos::ScopeGuard guard(count, arguments);
  Kokkos::View<double *> x(Kokkos::ViewAllocateWithoutInitializing("x"), 1000);
  Kokkos::View<double *> y(Kokkos::ViewAllocateWithoutInitializing("y"), 1000);
  double sum = 0;
  Kokkos::Profiling::ProfilingSection halo("halo");
  Kokkos::Profiling::pushRegion("solve");
  for (int step = 0; step < 3; step++) {
    halo.start();
    Kokkos::Profiling::pushRegion("step");
    halo.stop();
    Kokkos::parallel_for("fill", 1000, [=](int index) { x(index) = index + step; });
    Kokkos::deep_copy(y, x);
    Kokkos::parallel_reduce(
        "norm", 1000, [=](int index, double &part) { part += y(index); }, sum);
    Kokkos::Profiling::popRegion();
  }
  Kokkos::parallel_scan("offsets", 1000, [=](int index, double &part, bool) { part += x(index); });
  // Kokkos 3.4 reports no fence of its own, and later ones report each like this.
  uint64_t fence;
  Kokkos::Tools::beginFence("wait", 0, &fence);
  Kokkos::fence();
  Kokkos::Tools::endFence(fence);
  Kokkos::Profiling::markEvent("converged");
  Kokkos::Profiling::popRegion();
  std::printf("sum: %.0f\n", sum);
}
