//! What `report`'s questions cost, and how fast it reads PyTorch's traces.

use crate::report::rangemark;
use crate::tables::lowest;
use crate::timing::{Figures, figures, group, scratch, succeed, verdict};
use anyhow::Result;
use std::io::{BufWriter, Write};
use std::path::Path;

fn report(input: &Path, options: &[&str]) -> Result<Figures> {
    let mut command = group("command");
    command.arg(rangemark().get_program()).args(["report", "--format", "json", "-o", "/dev/null"]);
    figures(command.arg(input).args(options))
}

fn single_calls() -> Result<()> {
    let directory = scratch()?;
    succeed(&mut crate::scale::solver(directory.path(), 100_000_000))?;
    let [plain, slowest] = [&[][..], &["--slowest", "10"]]
        .map(|options| lowest(5, || report(directory.path(), options)));
    let (before, slowest) = (plain?["cpu"], slowest?);
    let (seconds, megabytes) = (slowest["cpu"], slowest["megabytes"]);
    verdict(
        "100 million ranges with --slowest in under 200 MB and at most 1.3× the plain report",
        format!(
            "{megabytes:.1} MB, and {seconds:.2} s against {before:.2}: {:.2}×",
            seconds / before
        ),
        megabytes < 200.0 && seconds <= 1.3 * before,
    );
    Ok(())
}

/// Laid out as the profiler does with its default options, where nearly every event is one that we use.
pub fn write_trace(path: &Path, megabytes: u64) -> Result<()> {
    let mut file = BufWriter::with_capacity(1 << 20, std::fs::File::create(path)?);
    write!(file, "{{\n  \"schemaVersion\": 1,\n  \"traceEvents\": [")?;
    let (mut text, mut written) = (Vec::new(), 0);
    for id in 1u64.. {
        let us = 1_419_247_332_972 + 50 * id;
        let mut event = |category: &str,
                         name: &str,
                         offset: u64,
                         duration: u64,
                         arguments: &str| {
            write!(
                text,
                "\n  {{\n    \"ph\": \"X\", \"cat\": \"{category}\", \"name\": \"{name}\", \"pid\": 19392, \"tid\": 19392,\n    \
                 \"ts\": {}.313, \"dur\": {duration}.114,\n    \"args\": {{\n      \"External id\": {id},{arguments}\n    }}\n  }},",
                us + offset
            )
        };
        let operator = format!("\"Record function id\": 0, \"Ev Idx\": {id}");
        event("cpu_op", &format!("aten::layer_{}", id % 40), 0, 40, &operator)?;
        for (name, offset) in [("aten::t", 1), ("aten::empty", 5), ("aten::view", 9)] {
            event("cpu_op", name, offset, 2, &operator)?;
        }
        event("cpu_op", "aten::addmm", 15, 20, &operator)?;
        event(
            "cuda_runtime",
            "cudaLaunchKernel",
            20,
            5,
            &format!("\"cbid\": 211, \"correlation\": {id}"),
        )?;
        let kernel = format!(
            "void at::native::vectorized_elementwise_kernel<{}, at::native::CUDAFunctor_add<c10::BFloat16>, \
             std::array<char*, 3ul> >(int, at::native::CUDAFunctor_add<c10::BFloat16>, std::array<char*, 3ul>)",
            id % 60
        );
        let launch = format!(
            "\"queued\": 0, \"device\": 0, \"context\": 1, \"stream\": 7, \"correlation\": {id}, \
             \"registers per thread\": 32, \"shared memory\": 0, \"blocks per SM\": 1.068182, \"warps per SM\": 4.272727, \
             \"grid\": [141, 1, 1], \"block\": [128, 1, 1], \"est. achieved occupancy %\": 7"
        );
        event("kernel", &kernel, 30, 8, &launch)?;
        for phase in ["s", "f"] {
            write!(
                text,
                "\n  {{\n    \"ph\": \"{phase}\", \"id\": {id}, \"pid\": 0, \"tid\": 7, \"ts\": {us}.313,\n    \
                 \"cat\": \"ac2g\", \"name\": \"ac2g\"\n  }},"
            )?;
        }
        written += text.len() as u64;
        file.write_all(&text)?;
        text.clear();
        if written >= 1_000_000 * megabytes {
            break;
        }
    }
    write!(file, "\n  {{\"name\": \"Record Window End\", \"ph\": \"i\"}}\n  ]\n}}")?;
    Ok(file.flush()?)
}

fn pytorch() -> Result<()> {
    let directory = scratch()?;
    let trace = directory.path().join("trace.json");
    let read = |megabytes| {
        write_trace(&trace, megabytes)?;
        lowest(3, || report(&trace, &[]))
    };
    let (small, large) = (read(100)?, read(1000)?);
    let load = ["python3", "-c", "import json, os, sys; json.load(open(sys.argv[1])); os._exit(0)"];
    // Its time in the kernel is left out, as that is mostly this machine's cost of fresh memory.
    let python = figures(group("command").args(load).arg(&trace))?["user"];
    let (seconds, megabytes, growth) =
        (large["cpu"], large["megabytes"], large["cpu"] / small["cpu"]);
    verdict(
        "a PyTorch trace of 1 GB at least 5× faster than Python's json.load",
        format!("{seconds:.2} s against {python:.2}: {:.1}×", python / seconds),
        python >= 5.0 * seconds,
    );
    verdict("in under a quarter of its size", format!("{megabytes:.0} MB"), megabytes < 250.0);
    verdict("and in at most 12× the time of 100 MB", format!("{growth:.1}×"), growth <= 12.0);
    Ok(())
}

pub fn table() -> Result<()> {
    println!("\n## Questions\n");
    single_calls().and_then(|()| pytorch())
}
