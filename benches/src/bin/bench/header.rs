//! What the markers of `rangemark.h` cost in a C shared library.

use crate::libraries::{Driver, collector, in_c};
use crate::tables::{lowest, recorded};
use crate::timing::{case, compare, figures, group, instructions, verdict, wall};
use anyhow::Result;
use std::hint::black_box;

/// Compares the named functions of a library.
pub fn measure(library: &str, rounds: usize, names: &[&str]) -> Result<()> {
    // SAFETY: the library is built from `subjects.c`, whose functions have this type.
    let library = unsafe { libloading::Library::new(library) }?;
    let mut cases = Vec::new();
    for name in names {
        // SAFETY: as above.
        let function = *unsafe { library.get::<extern "C" fn(u64) -> u64>(*name) }?;
        cases.push(case(*name, move |count| {
            wall(|| _ = black_box((0..count).fold(1, |x, _| function(x))))
        }));
    }
    compare(rounds, &mut cases)
}

pub fn table() -> Result<()> {
    let driver = Driver::new()?;
    for compiler in ["gcc", "clang"] {
        let library = in_c(compiler)?;
        let off = figures(
            group("c").arg(&library).args(["200", "unmarked", "scope", "push_pop", "nvtx"]),
        )?;
        let on = lowest(6, || {
            let mut command = group("c");
            command.arg(&library).args(["10", "two_rdtsc", "scope", "push_pop", "built"]);
            recorded(command.env("RANGEMARK_LIBRARY", collector()))
        })?;

        println!("\n## rangemark.h, {compiler}\n");
        for (name, time) in ["scope", "push_pop"].map(|name| (name, off[name])) {
            let ratio = time / off["unmarked"];
            verdict(
                &format!("{name} off, at most 1.05× unmarked"),
                format!("{time:.2} ns against {:.2}: {ratio:.2}×", off["unmarked"]),
                ratio <= 1.05,
            );
            verdict(
                &format!("{name} off, no slower than NVTX"),
                format!("{time:.2} ns against {:.2}", off["nvtx"]),
                time <= off["nvtx"],
            );
            let ratio = on[name] / on["two_rdtsc"];
            verdict(
                &format!("{name} recording, at most 1.3× two `rdtsc`"),
                format!("{:.1} ns against {:.1}: {ratio:.2}×", on[name], on["two_rdtsc"]),
                ratio <= 1.3,
            );
        }
        let count = |name| {
            const CALLS: u64 = 1_000_000;
            anyhow::Ok(instructions(&driver.calling(&library, name, CALLS), None)? / CALLS as f64)
        };
        for (name, unmarked) in
            [("scope", "unmarked"), ("push_pop", "unmarked"), ("scope_launch", "unmarked_launch")]
        {
            let extra = (count(name)? - count(unmarked)?).round();
            verdict(
                &format!("{name} off, at most 5 instructions"),
                extra.to_string(),
                extra <= 5.0,
            );
        }
        let ratio = on["built"] / on["scope"];
        verdict(
            "a name built at run time, at most 2× the literal",
            format!("{:.1} ns: {ratio:.2}×", on["built"]),
            ratio <= 2.0,
        );
    }
    Ok(())
}
