//! Square sparse matrices in compressed rows.

use crate::GPU_DOMAIN;
use rangemark::{instrument_gpu, range};

/// A row, a column and a value, counted from 0.
pub(crate) type Entry = (u32, u32, f64);

/// A square sparse matrix.
#[derive(Debug, PartialEq)]
pub struct Csr {
    row_starts: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<f64>,
}

impl Csr {
    /// Entries in the same place add up.
    #[instrument_gpu(name = "compress")]
    pub(crate) fn from_entries(rows: usize, mut entries: Vec<Entry>) -> Self {
        {
            let _sort = range!(GPU_DOMAIN, level = 2, "sort");
            entries.sort_by_key(|&(row, column, _)| (row, column));
        }
        let mut matrix =
            Self { row_starts: vec![0; rows + 1], columns: Vec::new(), values: Vec::new() };
        for place in entries.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            matrix.row_starts[place[0].0 as usize + 1] += 1;
            matrix.columns.push(place[0].1);
            matrix.values.push(place.iter().map(|entry| entry.2).sum());
        }
        for row in 0..rows {
            matrix.row_starts[row + 1] += matrix.row_starts[row];
        }
        matrix
    }

    /// The five-point Laplacian on a grid of `side` by `side` points.
    #[instrument_gpu]
    pub fn poisson(side: u16) -> Self {
        let side = u32::from(side);
        let mut entries = Vec::new();
        for point in 0..side * side {
            entries.push((point, point, 4.0));
            for (has_neighbour, step) in [(point % side > 0, 1), (point >= side, side)] {
                if has_neighbour {
                    entries.extend([(point, point - step, -1.0), (point - step, point, -1.0)]);
                }
            }
        }
        Self::from_entries((side * side) as usize, entries)
    }

    /// How many rows, and columns, it has.
    pub fn rows(&self) -> usize {
        self.row_starts.len() - 1
    }

    /// How many entries it stores.
    pub fn nnz(&self) -> usize {
        self.values.len()
    }

    fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let span = self.row_starts[row]..self.row_starts[row + 1];
        self.columns[span.clone()]
            .iter()
            .map(|&column| column as usize)
            .zip(self.values[span].iter().copied())
    }

    pub(crate) fn get(&self, row: usize, column: usize) -> f64 {
        let start = self.row_starts[row];
        let found = self.columns[start..self.row_starts[row + 1]].binary_search(&(column as u32));
        found.map_or(0.0, |index| self.values[start + index])
    }

    /// A place whose mirror image differs by more than rounding.
    pub(crate) fn asymmetry(&self) -> Option<(usize, usize)> {
        let differs = |row, (column, value): (usize, f64)| {
            (value - self.get(column, row)).abs() > 1e-10 * value.abs()
        };
        (0..self.rows()).find_map(|row| {
            self.row(row).find(|&entry| differs(row, entry)).map(|(column, _)| (row, column))
        })
    }

    /// `y = A x`
    #[instrument_gpu(
        name = "spmv",
        fields(nnz = self.nnz(), flops = 2 * self.nnz(), bytes = 12 * self.nnz() + 24 * self.rows())
    )]
    pub fn spmv(&self, x: &[f64], y: &mut [f64]) {
        for (row, y) in y.iter_mut().enumerate() {
            *y = self.row(row).map(|(column, value)| value * x[column]).sum();
        }
    }
}
