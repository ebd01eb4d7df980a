use rangemark::{Domain, instrument_gpu};

static GPU_DOMAIN: Domain = Domain::new("mylib", "MYLIB_ROCTX");

#[instrument_gpu(nmae = "spmv")]
fn misspelt() {}

#[instrument_gpu(name = "a", name = "b")]
fn twice() {}

#[instrument_gpu(skip_all)]
fn skips() {}

#[instrument_gpu(level = "debug")]
fn named_level() {}

struct Csr;

#[instrument_gpu(name = "all")]
impl Csr {}

fn main() {
    let name = "spmv";
    let _range = rangemark::range!(GPU_DOMAIN, name);
}
