// Markers in functions that are compiled for the host and for the device.
#include <rangemark.h>

#ifndef __host__
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#endif

RANGEMARK_INLINE_DOMAIN(mylib, "MYLIB_ROCTX");

template <typename T> struct Vector {
  __host__ __device__ T twice(T x, const char *name) const {
    RANGEMARK_METHOD(mylib);
    RANGEMARK_FIELD(mylib, "flops", x);
    rangemark_range range = RANGEMARK_BEGIN(mylib, name);
    rangemark_handle handle = RANGEMARK_START(mylib, "upload");
    RANGEMARK_STOP(handle);
    RANGEMARK_END(range);
    return 2 * x;
  }
};

__host__ __device__ int both(int x) {
  RANGEMARK_FUNCTION(mylib);
  RANGEMARK_SCOPEF(mylib, "size %d", x);
  RANGEMARK_PUSH(mylib, "pushed");
  RANGEMARK_MARK(mylib, "mark");
  RANGEMARK_POP(mylib);
  return Vector<int>().twice(x, "named");
}

__device__ int only_device(int x) {
  RANGEMARK_SCOPE(mylib, "device");
  RANGEMARK_PUSH(mylib, "pushed");
  RANGEMARK_POP(mylib);
  return both(x);
}

#ifdef WITH_KERNEL
__global__ void kernel(int *x) { *x = only_device(*x); }
#endif

int main() { return both(1) == 2 && mylib_state_roctx() == 1 ? 0 : 1; }
