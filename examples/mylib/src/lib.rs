//! A small sparse library, marked the way a GPU library would be.
//!
//! Its ranges are off until `MYLIB_ROCTX=1`, `mylib_enable_roctx()` or `rangemark run`.

mod cg;
mod csr;
mod matrix_market;
mod vector;

pub use cg::{Solution, conjugate_gradient};
pub use csr::Csr;
pub use matrix_market::read_matrix_market;

/// The library's switch. `#[instrument_gpu]` finds it by this name.
pub static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new("mylib", "MYLIB_ROCTX");
rangemark::export_c_toggles!(GPU_DOMAIN, mylib);
