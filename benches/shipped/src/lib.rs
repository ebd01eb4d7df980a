//! A library as an adopter ships it, with `client` or with `std`.

#[macro_use]
mod subjects;

use rangemark::{Domain, range};
use subjects::{random_size, solver_size};

pub static GPU_DOMAIN: Domain = Domain::new("bench", "BENCH_ROCTX");
rangemark::export_c_toggles!(GPU_DOMAIN, bench);

subject!(unmarked, _n = solver_size, {});
subject!(scope, _n = solver_size, {
    let _range = range!(GPU_DOMAIN, "range");
});
subject!(fields, n = solver_size, {
    let _range = range!(GPU_DOMAIN, "range"; flops = 2 * n, bytes = 16 * n);
});
subject!(random_fields, n = random_size, {
    let _range = range!(GPU_DOMAIN, "range"; flops = 2 * n, bytes = 16 * n);
});
