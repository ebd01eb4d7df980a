//! From inputs to files for other programs. `docs/exports.md` describes each format.

mod parquet;
mod perfetto;
mod rocprofv3;

use crate::model::Timeline;
use crate::read::{Options, read_into};
use crate::{Naming, Profile, replace_file};
use anyhow::Result;
use std::path::{Path, PathBuf};

/// The formats of `rangemark export`.
#[derive(Clone, Copy, PartialEq)]
pub enum Export {
    /// A timeline, as protobuf.
    Perfetto,
    /// A directory of CSV files.
    Rocprofv3,
    /// One row for each event.
    Parquet,
    /// The sums alone, which `report` merges.
    Totals,
}

/// Gives the profile, for its warnings.
pub fn export(
    paths: &[PathBuf],
    options: Options,
    format: Export,
    output: &Path,
) -> Result<Profile> {
    let timeline: Box<dyn Timeline> = match format {
        Export::Perfetto => Box::new(perfetto::Writer::new(output)?),
        Export::Rocprofv3 => Box::new(rocprofv3::Writer::new(output)?),
        Export::Parquet => Box::new(parquet::Writer::new(output)?),
        Export::Totals => {
            let profile = read_into(paths, options, None)?;
            return replace_file(output, |file| Ok(serde_json::to_writer(file, &profile.saved())?))
                .map(|()| profile);
        }
    };
    // A timeline has no rows to merge, so its names stay exact.
    let naming = Naming { is_raw: true, ..Naming::default() };
    read_into(paths, Options { naming, ..options }, Some(timeline))
}
