//! The traces in JSON: PyTorch's, plain and gzipped, other Chrome traces and rocprofv3's.

use crate::outputs::read_and_write;
use crate::{fixture, saved};
use fuzz::Target;

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "cpu_op", "kernel", "cuda_driver", "gpu_memset", "Runtime", "hipLaunchKernel", "traceEvents",
    "null", "true", "[]", "{}", "\\u0000", "\\ud800", ", seq = 1", "stream 7", "host_name", "rank",
    "correlation", "_Z3dotIfEvPT_i", "ProfilerStep#3", "fwdbwd", "[memory]", "aten::mm", "aten::bmm",
    "aten::convolution", "Input Dims", "Input type", "[[9,4294967296],[4294967296,9]]", "c10::Half",
    "autograd::engine::evaluate_function: A", "\"B\"", "\"E\"", "\"b\"", "\"e\"",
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

#[test]
fn mutations_of_a_chrome_trace_and_of_rocprofv3s_json() {
    let chrome = br#"[{"ph":"B","name":"a","pid":1,"tid":"io","ts":1,"args":{"flops":8}},
        {"ph":"X","name":"b","cat":"c","pid":1,"tid":"io","ts":2.5,"dur":1},{"ph":"i","name":"m","ts":3},
        {"ph":"b","name":"d","id":"0x1","pid":1,"ts":3},{"ph":"e","name":"d","id":"0x1","pid":1,"ts":4},
        {"ph":"E","pid":1,"tid":"io","ts":9}]"#;
    Target::new([chrome.to_vec(), std::fs::read(fixture("rocprofv3.json")).unwrap()])
        .words(WORDS)
        .by_default(1500)
        .run(|input| read_and_write(input, &[saved("trace.json", input)]));
}
