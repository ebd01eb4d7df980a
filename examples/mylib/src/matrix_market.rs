//! Matrix Market files of real square matrices, in coordinate or array form.

use crate::csr::{Csr, Entry};
use anyhow::{Context, Result, bail, ensure};
use rangemark::instrument_gpu;
use std::collections::HashSet;

struct Layout {
    is_dense: bool,
    is_symmetric: bool,
}

/// Reads the content of a `.mtx` file. An error names the line at fault.
#[instrument_gpu(name = "read", fields(bytes = content.len()))]
pub fn read_matrix_market(content: &[u8]) -> Result<Csr> {
    let text = String::from_utf8_lossy(content);
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
    let mut lines = lines.filter(|(line, _)| !line.is_empty());
    let layout = banner(lines.next().context("the file is empty")?.0)?;
    let mut lines = lines.filter(|(line, _)| !line.starts_with('%'));
    let at = |(line, number): (&str, usize)| {
        format!("line {number}, {:?}", line.chars().take(60).collect::<String>())
    };

    let line = lines.next().context("the file ends before the matrix's size")?;
    let (rows, expected) = size(line.0, &layout).with_context(|| at(line))?;
    let mut places = (0..rows).flat_map(|column| {
        (if layout.is_symmetric { column } else { 0 }..rows).map(move |row| (row, column))
    });
    let (mut entries, mut found) = (Vec::new(), 0);
    let mut listed = HashSet::new();
    for line in lines {
        found += 1;
        ensure!(found <= expected, "{}: the size line promises only {expected} entries", at(line));
        let place = places.next().filter(|_| layout.is_dense);
        let (row, column, value) = entry(line.0, rows, place).with_context(|| at(line))?;
        entries.push((row, column, value));
        if layout.is_symmetric && row != column {
            listed.insert((row, column));
            ensure!(
                !listed.contains(&(column, row)),
                "{}: a symmetric file lists only one of each mirrored pair",
                at(line)
            );
            entries.push((column, row, value));
        }
    }
    ensure!(found == expected, "the file ends after {found} of {expected} entries");
    ensure!(
        found >= rows.into(),
        "{found} entries cannot fill the diagonal of {rows} rows, so the matrix is singular"
    );
    entries.retain(|entry| entry.2 != 0.0);
    Ok(Csr::from_entries(rows as usize, entries))
}

fn banner(line: &str) -> Result<Layout> {
    let line = line.to_ascii_lowercase();
    let words: Vec<_> = line.split_whitespace().collect();
    let ["%%matrixmarket", "matrix", form @ ("coordinate" | "array"), field, symmetry] = words[..]
    else {
        bail!(
            "it does not start with \"%%MatrixMarket matrix coordinate\" or \"array\", a field and a symmetry"
        );
    };
    ensure!(
        ["real", "double", "integer"].contains(&field),
        "its entries are {field:?}; the solver needs real values"
    );
    ensure!(
        ["general", "symmetric"].contains(&symmetry),
        "it is {symmetry:?}; the solver needs a symmetric matrix"
    );
    Ok(Layout { is_dense: form == "array", is_symmetric: symmetry == "symmetric" })
}

/// The number of rows, and of lines to come.
fn size(line: &str, layout: &Layout) -> Result<(u32, u64)> {
    let numbers: Result<Vec<u64>, _> = line.split_whitespace().map(str::parse).collect();
    let (rows, columns, listed) = match (numbers.as_deref(), layout.is_dense) {
        (Ok(&[rows, columns]), true) => (rows, columns, None),
        (Ok(&[rows, columns, listed]), false) => (rows, columns, Some(listed)),
        (_, true) => bail!("expected the numbers of rows and columns"),
        (_, false) => bail!("expected the numbers of rows, columns and entries"),
    };
    ensure!(rows == columns && rows > 0, "the solver needs a square matrix with at least one row");
    let count =
        u32::try_from(rows).ok().with_context(|| format!("the limit is {} rows", u32::MAX))?;
    Ok((
        count,
        listed.unwrap_or(if layout.is_symmetric { rows * (rows + 1) / 2 } else { rows * rows }),
    ))
}

/// `place` is given for the array form, whose lines hold only a value.
fn entry(line: &str, rows: u32, place: Option<(u32, u32)>) -> Result<Entry> {
    let index = |word: &str| {
        let index = word.parse::<u32>().ok().filter(|index| (1..=rows).contains(index));
        index
            .map(|index| index - 1)
            .with_context(|| format!("{word:?} is not an index from 1 to {rows}"))
    };
    let words: Vec<_> = line.split_whitespace().collect();
    let ((row, column), word) = match (place, &words[..]) {
        (Some(place), &[value]) => (place, value),
        (None, &[row, column, value]) => ((index(row)?, index(column)?), value),
        (Some(_), _) => bail!("expected one value"),
        (None, _) => bail!("expected a row, a column and a value"),
    };
    // Fortran writes a double's exponent with a D.
    let value = word.replace(['d', 'D'], "e").parse().ok().filter(|value: &f64| value.is_finite());
    Ok((row, column, value.with_context(|| format!("{word:?} is not a finite number"))?))
}
