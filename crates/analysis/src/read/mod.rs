//! From paths on the command line to events. To add a format, write its file and a line in the list below.

mod autograd;
mod files;
mod json;
mod progress;
mod reading;
mod runs;
mod sqlite;
mod trace;

pub use files::is_input;
pub(crate) use progress::Progress;
pub(crate) use reading::read_into;
pub use reading::{Options, read, read_runs};
pub(crate) use rocprofv3::RUNTIME as ROCM;

use crate::feed::Feed;
use anyhow::Result;
use files::Input;
use std::path::Path;

/// What a reader gives after the work of all the files that are read together, as its threads' positions.
type Rest = Box<dyn FnOnce(&mut Feed) -> Result<()>>;

fn one_after_another(all: Vec<Rest>) -> Rest {
    Box::new(|feed| all.into_iter().try_for_each(|rest| rest(feed)))
}

trait Reader: Sync {
    /// The format's name, such as "a trace of PyTorch".
    fn name(&self) -> &'static str;

    /// In a directory, the reader is asked only about files with these extensions.
    fn extensions(&self) -> &'static [&'static str];

    /// Whether the format is rangemark's own, so that a file's extension vouches for it.
    fn is_ours(&self) -> bool {
        false
    }

    /// Whether a file is in this reader's format. `start` is the file's first bytes.
    fn sniff(&self, path: &Path, start: &[u8]) -> Result<bool>;

    /// Why a file that is nearly in this reader's format cannot be read.
    fn near_miss(&self, _: &Path, _start: &[u8]) -> Option<&'static str> {
        None
    }

    /// Finds out a file's identity and pass, without reading all of it.
    fn describe(&self, input: &mut Input) -> Result<()> {
        input.describe_by_content()
    }

    /// Whether the file `name` has only what the file `sibling`, in the same folder, has too.
    fn repeats(&self, _name: &str, _sibling: &str) -> bool {
        false
    }

    /// Divides this reader's files into groups that have to be read together.
    fn group(&self, inputs: Vec<Input>) -> Vec<Vec<Input>> {
        inputs.into_iter().map(|input| vec![input]).collect()
    }

    /// Gives the events of one group, as far as its work.
    fn read(&self, files: &[Input], feed: &mut Feed) -> Result<Rest>;
}

macro_rules! readers {
    ($($module:ident::$reader:ident,)*) => {
        $(mod $module;)*

        /// Of several tools' files in one directory, only those of the tool that comes first in this list are read.
        const READERS: &[&dyn Reader] = &[$(&$module::$reader,)*];
    };
}

readers! {
    totals::TotalsFiles,
    rmk::Recordings,
    rocpd::Rocpd,
    nsys::Nsys,
    chrome::Chrome,
    rocprofv3::Rocprofv3,
    rocprofv3_json::Rocprofv3Json,
}
