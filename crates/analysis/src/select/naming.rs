//! Names that differ from call to call, made equal so that their rows merge.

use anyhow::{Context, Error, Result, anyhow};
use regex_lite::Regex;
use std::borrow::Cow;
use std::str::FromStr;

/// `REGEX=TEXT`, as `--rename` takes it.
#[derive(Clone, Debug)]
pub struct Rename {
    pattern: Regex,
    text: String,
}

impl FromStr for Rename {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self> {
        let (pattern, text) =
            written
                .rsplit_once('=')
                .filter(|(pattern, _)| !pattern.is_empty())
                .context(r"write a pattern, = and what replaces it, such as 'step \d+=step'")?;
        let pattern = Regex::new(pattern).map_err(|error| anyhow!("bad pattern: {error}"))?;
        Ok(Self { pattern, text: text.into() })
    }
}

/// What is done to each name as it is read.
#[derive(Clone, Default)]
pub struct Naming {
    /// Leaves in the numbers that PyTorch gives each call.
    pub is_raw: bool,
    /// Makes ranges of the `nn.Module` frames in PyTorch's traces.
    pub has_modules: bool,
    /// Applied in order, after PyTorch's numbers are stripped.
    pub renames: Vec<Rename>,
}

/// The name of every step of PyTorch's profiler.
pub(crate) const STEP: &str = "ProfilerStep";
/// The field that tells which instance of a module's class a range is.
pub(crate) const MODULE: &str = "module";

/// The N of `ProfilerStep#N`.
pub(crate) fn step_of(name: &str) -> Option<u64> {
    name.strip_prefix(STEP)?.strip_prefix('#')?.split(',').next()?.parse().ok()
}

/// The name without the first `key` and the digits after it.
fn without_number<'a>(name: Cow<'a, str>, key: &str) -> Cow<'a, str> {
    let Some((before, after)) = name.split_once(key) else { return name };
    let rest = after.trim_start_matches(|c: char| c.is_ascii_digit());
    if rest.len() < after.len() { format!("{before}{rest}").into() } else { name }
}

impl Naming {
    /// Leaves every name as it is.
    pub(crate) const NONE: Self = Self { is_raw: true, has_modules: false, renames: Vec::new() };

    pub(crate) fn of_range<'a>(&self, name: &'a str) -> Cow<'a, str> {
        let keys = [", seq = ", ", op_id = "].into_iter().filter(|_| !self.is_raw);
        let name = if !self.is_raw && step_of(name).is_some() { STEP } else { name };
        Rename::all(&self.renames, keys.fold(name.into(), without_number))
    }
}

impl Rename {
    /// Applies each rename in turn.
    pub(crate) fn all<'a>(renames: &[Self], name: Cow<'a, str>) -> Cow<'a, str> {
        renames.iter().fold(name, |name, Self { pattern, text }| {
            pattern.replace_all(&name, text.as_str()).into_owned().into()
        })
    }
}
