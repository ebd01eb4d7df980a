/* y = A x, for the five-point Laplacian on a square grid. */
kernel void laplacian(global const float *x, global float *y, uint side) {
  uint i = get_global_id(0), row = i / side, column = i % side;
  y[i] = 4 * x[i] - (column > 0 ? x[i - 1] : 0) - (column + 1 < side ? x[i + 1] : 0) -
         (row > 0 ? x[i - side] : 0) - (row + 1 < side ? x[i + side] : 0);
}

kernel void axpby(float a, global const float *x, float b, global float *y) {
  uint i = get_global_id(0);
  y[i] = a * x[i] + b * y[i];
}

/* The dot product of each row of the grid. The host adds them up. */
kernel void row_dots(global const float *x, global const float *y, global float *sums, uint side) {
  uint row = get_global_id(0);
  float sum = 0;
  for (uint i = row * side; i < (row + 1) * side; i++) sum += x[i] * y[i];
  sums[row] = sum;
}
