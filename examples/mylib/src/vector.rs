//! Dense vector kernels.

use rangemark::instrument_gpu;

#[instrument_gpu(name = "dot", fields(flops = 2 * x.len(), bytes = 16 * x.len()))]
pub(crate) fn dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

/// `y = a x + b y`
#[instrument_gpu(name = "axpby", fields(flops = 3 * x.len(), bytes = 24 * x.len()))]
pub(crate) fn axpby(a: f64, x: &[f64], b: f64, y: &mut [f64]) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y = a * x + b * *y);
}

/// `z = x y`, element by element.
#[instrument_gpu(name = "precondition", fields(flops = x.len(), bytes = 24 * x.len()))]
pub(crate) fn multiply(x: &[f64], y: &[f64], z: &mut [f64]) {
    z.iter_mut().zip(x).zip(y).for_each(|((z, x), y)| *z = x * y);
}
