//! Solves a Poisson problem whose answer is all ones, by conjugate gradients on an OpenCL device.

mod grid;

use anyhow::{Result, bail};
use grid::{Grid, Vector};
use rangemark::{Domain, instrument_gpu, range};

static GPU_DOMAIN: Domain = Domain::new("mylib", "MYLIB_ROCTX");

/// Gives the solution, and how many iterations it took.
#[instrument_gpu(name = "solve")]
fn conjugate_gradient(grid: &Grid, r: &Vector, tolerance: f64) -> Result<(Vector, usize)> {
    let [x, p, q] = [grid.filled(0.0)?, grid.filled(0.0)?, grid.filled(0.0)?];
    let first = grid.dot(r, r)?;
    let (mut rho, mut beta) = (first, 0.0);
    for iterations in 0..grid.points {
        if rho <= first * tolerance * tolerance {
            return Ok((x, iterations));
        }
        let _iteration = range!(GPU_DOMAIN, "iteration");
        grid.axpby(1.0, r, beta, &p)?;
        grid.spmv(&p, &q)?;
        let alpha = rho / grid.dot(&p, &q)?;
        grid.axpby(alpha, &p, 1.0, &x)?;
        grid.axpby(-alpha, &q, 1.0, r)?;
        let next = grid.dot(r, r)?;
        (rho, beta) = (next, next / rho);
    }
    bail!("no convergence")
}

fn main() -> Result<()> {
    let grid = Grid::new(384)?;
    let setup = range!(GPU_DOMAIN, "setup");
    let b = grid.filled(0.0)?;
    grid.spmv(&grid.filled(1.0)?, &b)?;
    drop(setup);
    let (x, iterations) = conjugate_gradient(&grid, &b, 1e-6)?;
    let _check = range!(GPU_DOMAIN, "check");
    let error = grid.download(&x, grid.points)?.iter().map(|x| (x - 1.0).abs()).fold(0.0, f32::max);
    println!(
        "{} points on {}: {iterations} iterations, largest error {error:.1e}",
        grid.points, grid.device
    );
    Ok(())
}
