//! What a user of the `sprs` crate does: assembles a Laplacian, multiplies, adds, transposes and solves.

use sprs::{CsMat, TriMat};
use std::hint::black_box;

const SIDE: usize = 100;

fn laplacian() -> CsMat<f64> {
    let mut entries = TriMat::new((SIDE * SIDE, SIDE * SIDE));
    for row in 0..SIDE * SIDE {
        entries.add_triplet(row, row, 4.0);
        for other in [row + 1, row + SIDE].into_iter().filter(|&other| other < SIDE * SIDE) {
            entries.add_triplet(row, other, -1.0);
            entries.add_triplet(other, row, -1.0);
        }
    }
    entries.to_csr()
}

fn main() {
    let matrix = laplacian();
    let square = &matrix * &matrix;
    let sum = &square + &matrix.transpose_view().to_csr();
    let (mut x, mut y) = (vec![1.0; SIDE * SIDE], vec![0.0; SIDE * SIDE]);
    for _ in 0..50 {
        y.fill(0.0);
        sprs::prod::mul_acc_mat_vec_csr(sum.view(), &x[..], &mut y[..]);
        x.iter_mut().zip(&y).for_each(|(x, y)| *x += 0.01 * (1.0 - y));
    }
    black_box((x, sum.to_csc(), matrix.diag()));
}
