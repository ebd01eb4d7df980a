//! Totals files, which `export --format totals` writes.

use crate::Profile;
use crate::model::{Anomaly, Saved, TOTALS_VERSION};
use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use std::path::Path;

#[derive(Deserialize)]
struct Version {
    rangemark_totals: u32,
}

pub(super) fn read(path: &Path, profile: &mut Profile) -> Result<()> {
    const DAMAGED: &str = "it is cut short or damaged";
    ensure!(profile.by.is_none(), "totals have no fields; give --by the recordings");
    ensure!(profile.tap.is_none(), "totals have no timeline; export the recordings");
    ensure!(
        profile.sieve.is_none() && profile.slowest.is_none(),
        "totals have no single calls; give --skip, --from, --to or --slowest the recordings"
    );
    let bytes = std::fs::read(path)?;
    let version = serde_json::from_slice::<Version>(&bytes).context(DAMAGED)?.rangemark_totals;
    ensure!(
        (1..=TOTALS_VERSION).contains(&version),
        "it has format version {version}, and this release reads up to version {TOTALS_VERSION}; upgrade rangemark"
    );
    let saved: Saved<'_> = serde_json::from_slice(&bytes).context(DAMAGED)?;
    let identities = saved
        .processes
        .iter()
        .map(|(identity, _)| identity)
        .filter(|identity| !identity.is_empty());
    let is_new: Vec<_> =
        identities.map(|identity| profile.identities.insert(identity.to_string())).collect();
    if is_new.iter().all(|&is_new| is_new) {
        return profile.merge(saved, path);
    }
    ensure!(
        !is_new.contains(&true),
        "some of its processes are in another file too, and would count twice"
    );
    profile.count(Anomaly::DuplicateRecording, is_new.len() as u64);
    Ok(())
}
