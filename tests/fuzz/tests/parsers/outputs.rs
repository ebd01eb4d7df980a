//! What the command does with what it has read. A bad number often shows only there.

use fuzz::{choose, scratch};
use rangemark_analysis::{
    Asked, Diff, Export, Filter, Format, Listing, Options, Profile, Selection, Threshold, Verdict,
    View, export, read,
};
use std::io::sink;
use std::path::PathBuf;

/// Reads the files and writes one output, which `input` chooses. False if they are refused.
pub fn read_and_write(input: &[u8], paths: &[PathBuf]) -> bool {
    let to = |format, name| export(paths, Options::default(), format, &scratch(name)).is_ok();
    // The exports are slow, so they get a small share. A totals file is refused by three of them.
    let is_done = match choose(input, "export", 128) {
        0..=7 => to(Export::Perfetto, "out.pftrace"),
        8..=11 => to(Export::Rocprofv3, "out") | std::fs::remove_dir_all(scratch("out")).is_ok(),
        12 => to(Export::Parquet, "out.parquet"),
        13..=20 => {
            let is_done = to(Export::Totals, "out.rmt");
            if is_done {
                read(&[scratch("out.rmt")], Options::default()).expect("our own totals read");
            }
            is_done
        }
        21..=36 => report(input, paths, Some("nnz")),
        37..=52 => {
            let (skip, from_ns) = (choose(input, "skip", 3), 50 * choose(input, "from", 3) as u64);
            let selection = Selection { skip, from_ns, to_ns: None };
            let profile =
                read(paths, Options { selection, slowest: Some(3), ..Options::default() });
            profile.map(|mut profile| write(input, &mut profile)).is_ok()
        }
        _ => false,
    };
    is_done || report(input, paths, None)
}

fn report(input: &[u8], paths: &[PathBuf], by: Option<&str>) -> bool {
    let profile = read(paths, Options { by: by.map(Into::into), ..Options::default() });
    let profile = profile.map_err(|error| assert_ne!(format!("{error:#}"), ""));
    profile.map(|mut profile| write(input, &mut profile)).is_ok()
}

pub fn write(input: &[u8], profile: &mut Profile) {
    if choose(input, "filter", 8) == 0 {
        profile.filter = Filter { depth: Some(2), top: Some(3), ..Filter::default() };
    }
    let listing = [Listing::Flat, Listing::Kernels].get(choose(input, "listing", 8)).copied();
    profile.arrange(View { listing: listing.unwrap_or_default(), ..View::default() }).unwrap();
    let mut output = Vec::new();
    match choose(input, "format", 16) {
        0 | 1 => profile.write(Format::Table, &mut output).unwrap(),
        2 | 3 => profile.write(Format::Html, &mut output).unwrap(),
        4 => {
            let threshold = Some(Threshold { percent: 10.0, floor_ns: 1000 });
            let runs = std::slice::from_ref(&*profile);
            let diff = Diff::new([runs, runs], &Asked::default());
            diff.inspect(|diff| diff.write_table(&mut sink()).unwrap()).ok();
            // A run that is incomplete is refused.
            let judged = Diff::new([runs, runs], &Asked { threshold, ..Asked::default() });
            return assert_ne!(judged.ok().and_then(|it| it.verdict()), Some(Verdict::Fail));
        }
        5..=10 => {
            profile.warnings();
            profile.write(Format::Csv, &mut output).unwrap();
        }
        _ => {
            profile.write(Format::Json, &mut output).unwrap();
            serde_json::from_slice::<serde_json::Value>(&output).expect("the report is JSON");
        }
    }
    str::from_utf8(&output).expect("the report is text");
}
