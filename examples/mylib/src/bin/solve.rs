//! Solves a linear system whose answer is all ones, and prints how close it came.

use anyhow::{Context, Result};
use clap::Parser;
use mylib::Csr;
use std::path::PathBuf;
use std::process::ExitCode;

/// Solve a Poisson problem, or a matrix from a file, by conjugate gradients
#[derive(Parser)]
struct Arguments {
    /// A Matrix Market file of a symmetric positive definite matrix
    matrix: Option<PathBuf>,
    /// Points along each side of the Poisson problem's grid
    #[arg(long, default_value_t = 300, conflicts_with = "matrix", value_parser = clap::value_parser!(u16).range(1..=4000))]
    grid: u16,
}

fn solve(arguments: &Arguments) -> Result<()> {
    let a = match &arguments.matrix {
        Some(path) => {
            let read = || mylib::read_matrix_market(&std::fs::read(path)?);
            read().with_context(|| format!("cannot read {}", path.display()))?
        }
        None => Csr::poisson(arguments.grid),
    };
    let mut b = vec![0.0; a.rows()];
    a.spmv(&vec![1.0; a.rows()], &mut b);
    let solution = mylib::conjugate_gradient(&a, &b, 1e-8)?;
    let error = solution.x.iter().map(|x| (x - 1.0).abs()).fold(0.0, f64::max);
    println!(
        "{} rows, {} entries: {} iterations, residual {:.1e}, largest error {error:.1e}",
        a.rows(),
        a.nnz(),
        solution.iterations,
        solution.residual
    );
    Ok(())
}

fn main() -> ExitCode {
    let result = solve(&Arguments::parse()).inspect_err(|error| eprintln!("solve: {error:#}"));
    if result.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
