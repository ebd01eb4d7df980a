//! A counter data image in a file: its ranges and their metrics.
//!
//! NVIDIA's library trusts an image, and reads past the end of one that is cut. The image is put
//! right before pages that cannot be read, so that this crashes and does not give wrong numbers.

use super::host::Host;
use super::library::{Cupti, Names, texts};
use super::sys;
use crate::search::text;
use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::{ptr, slice};

const MAGIC: &[u8] = b"LOPDATA\0";
/// Further than an image's offsets reach.
const GUARD_BYTES: usize = 8 << 30;

/// What an image holds.
#[derive(Serialize, Deserialize)]
pub struct Image {
    /// The chip that it was collected on.
    pub chip: String,
    /// How many ranges it has.
    pub range_count: usize,
    /// In the image's order.
    pub ranges: Vec<ImageRange>,
}

/// One range of an image.
#[derive(Serialize, Deserialize)]
pub struct ImageRange {
    /// From 0.
    pub index: usize,
    /// The path, joined by the delimiter.
    pub name: String,
    /// The last part of the path.
    pub leaf: String,
    /// Its descriptions, outermost first.
    pub path: Vec<String>,
    /// None for a metric that was not collected.
    pub metrics: IndexMap<String, Option<f64>>,
}

/// Where the ranges' values end, which is the image's end, if its header has the layout that CUDA 12
/// and 13 write. NVIDIA has no call for this, and does not notice a cut in room that is unused.
fn stated_length(image: &[u8]) -> Option<u64> {
    let word =
        |at: u64| Some(u64::from(u32::from_le_bytes(*image.get(at as usize..)?.first_chunk()?)));
    let values = word(0x38)?;
    let is_known = word(0xC)? == 1 && word(0x10)? == 0x3C && word(values)? == 0x28;
    is_known.then(|| Some(word(values + 8)? + word(values + 16)? * word(values + 24)?))?
}

/// The file's bytes, for good, with nothing readable after them.
fn guarded(path: &Path) -> Result<&'static [u8]> {
    let mut file = File::open(path)?;
    let length = file.metadata()?.len() as usize;
    let (mut start, readable) = (Vec::new(), length.next_multiple_of(64 << 10));
    (&mut file).take(MAGIC.len() as u64).read_to_end(&mut start)?;
    ensure!(start == MAGIC, "it is not a counter data image");
    ensure!(length > MAGIC.len(), "it is cut short, or is not a plain file");
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: the pages are fresh and never unmapped, and the slice lies in those made writable.
    let image = unsafe {
        let first =
            libc::mmap(ptr::null_mut(), readable + GUARD_BYTES, libc::PROT_NONE, flags, -1, 0);
        if first == libc::MAP_FAILED
            || libc::mprotect(first, readable, libc::PROT_READ | libc::PROT_WRITE) != 0
        {
            return Err(io::Error::last_os_error().into());
        }
        slice::from_raw_parts_mut(first.cast::<u8>().add(readable - length), length)
    };
    start.chain(file).read_exact(image)?;
    let stated = stated_length(image).unwrap_or(0);
    ensure!(length as u64 >= stated, "it is cut short: it has {length} of {stated} bytes");
    Ok(image)
}

/// Reads an image.
///
/// # Safety
/// A damaged image makes the process crash, or write where it should not. Call this only in a process of its own.
pub unsafe fn decode(path: &Path, metrics: &[String], delimiter: &str) -> Result<Image> {
    const DAMAGED: &str = "it is cut short or damaged";
    let cannot_read = || format!("cannot read {}", path.display());
    let image = guarded(path).with_context(cannot_read)?;
    let (cupti, start) = (Cupti::load()?, image.as_ptr());
    // SAFETY: the caller's promise. The library gives C strings, as many as it says.
    unsafe {
        cupti.call(sys::InitializePerf::default())?;
        let chip = cupti.call(sys::GetChipName {
            pCounterDataImage: start,
            counterDataImageSize: image.len(),
            ..Default::default()
        });
        let chip = text(chip.context(DAMAGED).with_context(cannot_read)?.pChipName);
        let host = Host::new(&cupti, &chip)?;
        let metrics = metrics.iter().map(|name| host.metric(name)).collect::<Result<Vec<_>>>()?;
        let names = Names::new(&metrics)?;
        let range = |index: usize| {
            let describe = |first, count| {
                cupti.call(sys::GetRangeDescriptions {
                    pCounterDataImage: start,
                    rangeIndex: index,
                    numDescriptions: count,
                    ppDescriptions: first,
                    ..Default::default()
                })
            };
            let mut descriptions = vec![ptr::null(); describe(ptr::null(), 0)?.numDescriptions];
            describe(descriptions.as_mut_ptr(), descriptions.len())?;
            let path = texts(descriptions.as_ptr(), descriptions.len());
            let values =
                if metrics.is_empty() { Vec::new() } else { host.evaluate(image, index, &names)? };
            ensure!(values.iter().all(|value| !value.is_infinite()), "a metric is infinite");
            let values =
                values.into_iter().map(|value| Some(value).filter(|value| !value.is_nan()));
            let (name, leaf) = (path.join(delimiter), path.last().cloned().unwrap_or_default());
            Ok(ImageRange {
                index,
                name,
                leaf,
                path,
                metrics: metrics.iter().cloned().zip(values).collect(),
            })
        };
        let ranges = cupti
            .call(sys::GetNumRanges { pCounterDataImage: start, ..Default::default() })
            .and_then(|given| (0..given.numRanges).map(range).collect::<Result<Vec<_>>>());
        let ranges = ranges.context(DAMAGED).with_context(cannot_read)?;
        Ok(Image { chip, range_count: ranges.len(), ranges })
    }
}

#[cfg(test)]
#[path = "../../../../tests/unit/image_mutations.rs"]
mod mutations;
