//! Matrix Market files as people write them, and the solver on what they hold.

use mylib::{Csr, conjugate_gradient, read_matrix_market};

/// The lower triangle of `Csr::poisson(2)`.
const CLEAN: &str = "%%MatrixMarket matrix coordinate real symmetric\n% a comment\n4 4 8\n\
                     1 1 4\n2 1 -1\n3 1 -1\n2 2 4\n4 2 -1\n3 3 4\n4 3 -1\n4 4 4\n";

fn error(text: &str) -> String {
    let solve = |a: Csr| conjugate_gradient(&a, &[1.0, 2.0, 3.0, 4.0], 1e-8);
    format!("{:#}", read_matrix_market(text.as_bytes()).and_then(solve).unwrap_err())
}

#[test]
fn each_way_of_saving_it_gives_the_same_matrix() {
    let variants = [
        CLEAN.into(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', " \n\n").replace(' ', "\t "),
        CLEAN.to_uppercase().trim_end().into(),
        CLEAN.replace("1 1 4", "1 1 +0.4D+01").replace("2 1 -1", "1 2 -1e0"),
        CLEAN.replace("4 4 8", "4 4 9").replace("1 1 4", "1 1 3\n1 1 1"),
        "%%MatrixMarket matrix array integer symmetric\n4 4\n4\n-1\n-1\n0\n4\n0\n-1\n4\n-1\n4\n"
            .into(),
    ];
    for text in variants {
        assert_eq!(read_matrix_market(text.as_bytes()).unwrap(), Csr::poisson(2), "{text}");
    }
}

#[test]
fn each_fault_is_named() {
    let faults = [
        (String::new(), "the file is empty"),
        ("1,2,3".into(), "it does not start with"),
        (CLEAN.replace("real", "complex"), "its entries are \"complex\""),
        (CLEAN.replace("4 4 8", "4 5 8"), "line 3, \"4 5 8\": the solver needs a square matrix"),
        (CLEAN.replace("4 4 8", "4 4 9"), "the file ends after 8 of 9 entries"),
        (CLEAN.replace("4 4 8", "4 4 7"), "line 11, \"4 4 4\": the size line promises only 7"),
        (CLEAN.replace("4 4 8", "4000000000 4000000000 8"), "8 entries cannot fill the diagonal"),
        (
            CLEAN.replace("2 1 -1", "2 0 -1"),
            "line 5, \"2 0 -1\": \"0\" is not an index from 1 to 4",
        ),
        (
            CLEAN.replace("2 1 -1", "2 1 -1,5"),
            "line 5, \"2 1 -1,5\": \"-1,5\" is not a finite number",
        ),
        (
            CLEAN.replace("4 4 8", "4 4 9\n1 2 -1"),
            "line 6, \"2 1 -1\": a symmetric file lists only one",
        ),
        (CLEAN.replace("symmetric", "general"), "the matrix is not symmetric: see row 2, column 1"),
        (
            CLEAN.replace("2 2 4", "2 2 -4"),
            "the matrix is not positive definite: see the diagonal in row 2",
        ),
        (CLEAN.replace("-1", "-9"), "the matrix is not positive definite"),
    ];
    for (text, message) in faults {
        assert!(
            error(&text).starts_with(message),
            "{} does not start with {message}",
            error(&text)
        );
    }
}

#[test]
fn the_solver_finds_a_known_answer() {
    let a = Csr::poisson(20);
    let expected: Vec<_> = (0..a.rows()).map(|row| (row as f64).sin()).collect();
    let mut b = vec![0.0; a.rows()];
    a.spmv(&expected, &mut b);
    let solution = conjugate_gradient(&a, &b, 1e-10).unwrap();
    assert!(solution.x.iter().zip(expected).all(|(x, expected)| (x - expected).abs() < 1e-8));
}
