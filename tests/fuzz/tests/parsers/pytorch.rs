//! The traces of PyTorch's profiler, plain and gzipped.

use crate::outputs::read_and_write;
use crate::{fixture, saved};
use fuzz::Target;

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "cpu_op", "kernel", "cuda_driver", "gpu_memset", "Runtime", "hipLaunchKernel", "traceEvents",
    "null", "true", "[]", "{}", "\\u0000", "\\ud800", ", seq = 1", "stream 7", "host_name", "rank",
    "correlation", "_Z3dotIfEvPT_i",
];

#[test]
fn mutations_of_pytorchs_traces() {
    let path = fixture("pytorch.json");
    let gzipped = std::process::Command::new("gzip").arg("-nc").arg(&path).output().unwrap().stdout;
    let plain = std::fs::read(path).unwrap();
    let valid = std::iter::repeat_n(plain, 15).chain([gzipped]);
    Target::new(valid)
        .words(WORDS)
        .by_default(1500)
        .run(|input| read_and_write(input, &[saved("trace.json", input)]));
}
