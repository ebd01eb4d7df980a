//! The conjugate gradient method, with a Jacobi preconditioner.

use crate::vector::{axpby, dot, multiply};
use crate::{Csr, GPU_DOMAIN};
use anyhow::{Result, bail, ensure};
use rangemark::{instrument_gpu, mark, range};

/// What [`conjugate_gradient`] found.
#[derive(Debug)]
pub struct Solution {
    /// The unknowns.
    pub x: Vec<f64>,
    /// How many iterations it took.
    pub iterations: usize,
    /// The residual's norm over the right-hand side's.
    pub residual: f64,
}

/// Solves `A x = b` for a symmetric positive definite `A`, to a relative residual of `tolerance`.
#[instrument_gpu(name = "solve", fields(rows = a.rows()))]
pub fn conjugate_gradient(a: &Csr, b: &[f64], tolerance: f64) -> Result<Solution> {
    let setup = range!(GPU_DOMAIN, "setup");
    if let Some((row, column)) = a.asymmetry() {
        bail!("the matrix is not symmetric: see row {}, column {}", row + 1, column + 1);
    }
    let inverse_diagonal: Vec<_> = (0..a.rows()).map(|row| a.get(row, row).recip()).collect();
    if let Some(row) =
        inverse_diagonal.iter().position(|value| !(value.is_finite() && *value > 0.0))
    {
        bail!("the matrix is not positive definite: see the diagonal in row {}", row + 1);
    }
    let [mut x, mut z, mut p, mut q] = [(); 4].map(|()| vec![0.0; a.rows()]);
    let mut r = b.to_vec();
    let b_norm = dot(b, b).sqrt();
    let (mut residual, mut last_rho) = (if b_norm == 0.0 { 0.0 } else { 1.0 }, 1.0);
    drop(setup);

    let most_iterations = 100 + 10 * a.rows();
    for iterations in 0..most_iterations {
        if residual <= tolerance {
            mark!(GPU_DOMAIN, "converged"; iterations);
            return Ok(Solution { x, iterations, residual });
        }
        let _iteration = range!(GPU_DOMAIN, "iteration");
        multiply(&inverse_diagonal, &r, &mut z);
        let rho = dot(&r, &z);
        axpby(1.0, &z, rho / last_rho, &mut p);
        a.spmv(&p, &mut q);
        let curvature = dot(&p, &q);
        ensure!(curvature > 0.0, "the matrix is not positive definite");
        axpby(rho / curvature, &p, 1.0, &mut x);
        axpby(-rho / curvature, &q, 1.0, &mut r);
        (residual, last_rho) = (dot(&r, &r).sqrt() / b_norm, rho);
    }
    bail!("no convergence in {most_iterations} iterations; the residual is {residual:.1e}")
}
