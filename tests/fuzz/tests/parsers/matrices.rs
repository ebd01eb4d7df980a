//! The example's Matrix Market reader.

use fuzz::Target;

#[test]
fn mutations_of_matrix_market_files() {
    let valid = [
        "%%MatrixMarket matrix coordinate real symmetric\n% a comment\n3 3 5\n\
         1 1 4\n2 1 -1\n2 2 0.4D+01\n3 2 -1e0\n3 3 4\n",
        "%%MatrixMarket matrix array integer general\n2 2\n4\n-1\n-1\n4\n",
    ];
    let words = &["array", "coordinate", "general", "symmetric", "%", "4294967295 4294967295"];
    Target::new(valid).words(words).run(|input| {
        let Ok(matrix) = mylib::read_matrix_market(input) else { return false };
        assert!(matrix.rows() <= input.len() && matrix.nnz() <= input.len());
        // Every index is within the matrix, or this panics.
        matrix.spmv(&vec![1.0; matrix.rows()], &mut vec![0.0; matrix.rows()]);
        true
    });
}
