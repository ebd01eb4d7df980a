//! From `--device` to a catalogue.

use super::{Catalogue, process::Process};
use crate::{cupti, gpa, rocprofiler};
use anyhow::{Context, Result, ensure};
use std::path::Path;

/// Products that people know better than their chips.
const PRODUCTS: [(&[&str], &str); 11] = [
    (&["V100"], "GV100"),
    (&["T4"], "TU104"),
    (&["A100", "A30"], "GA100"),
    (&["L4"], "AD104"),
    (&["L40", "L40S"], "AD102"),
    (&["H100", "H200", "GH200"], "GH100"),
    (&["B200"], "GB100"),
    (&["MI100"], "gfx908"),
    (&["MI210", "MI250", "MI250X"], "gfx90a"),
    (&["MI300", "MI300A", "MI300X", "MI325X"], "gfx942"),
    (&["MI350X", "MI355X"], "gfx950"),
];

/// The catalogue of a chip, an architecture or `gpa:ID`; with none, of this machine's backends.
/// `definitions` is AMD's `counter_defs.yaml`. Messages about plug-ins go to `warn`.
pub fn open(
    device: Option<&str>,
    definitions: Option<&Path>,
    warn: &dyn Fn(&str),
) -> Result<Box<dyn Catalogue>> {
    let device = device.map(|device| {
        let product =
            PRODUCTS.iter().find(|(names, _)| names.contains(&&*device.trim().to_uppercase()));
        product.map_or(device, |(_, chip)| chip).trim().to_lowercase()
    });
    if let Some(architecture) = device.as_deref().filter(|device| device.starts_with("gfx")) {
        // `rocminfo` shows features after the name, as in `gfx90a:sramecc+:xnack-`.
        let architecture = architecture.split(':').next().unwrap_or(architecture);
        return Ok(Box::new(rocprofiler::Definitions::load(definitions, architecture)?));
    }
    ensure!(definitions.is_none(), "--defs goes with an AMD architecture, such as --device gfx90a");
    let Some(device) = device else { return Ok(Box::new(Process::load(warn))) };
    if let Some(ids) = device.strip_prefix("gpa:") {
        let number = |text: &str| u32::from_str_radix(text.trim_start_matches("0x"), 16).ok();
        let ids = match ids.split_once(':') {
            Some((id, revision)) => number(id).zip(number(revision).map(Some)),
            None => number(ids).map(|id| (id, None)),
        };
        let (id, revision) =
            ids.context("write the PCI device id in hexadecimal, as in gpa:0x744C")?;
        return Ok(Box::new(gpa::Gpa::open(id, revision)?));
    }
    let is_chip =
        ["gv", "tu", "ga", "gh", "ad", "gb", "gr"].iter().any(|family| device.starts_with(family));
    ensure!(
        is_chip,
        "there is no device {device:?}; name an NVIDIA chip such as GH100, an AMD architecture \
         such as gfx90a, or a Radeon such as gpa:0x744C"
    );
    Ok(Box::new(cupti::Chip::open(&device.to_uppercase())?))
}
