//! The kinds of arithmetic for which a device has different peaks.

use anyhow::{Context, Error, Result};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Precision {
    Fp64,
    /// fp64 on the matrix units.
    Fp64Matrix,
    Fp32,
    Tf32,
    /// fp16, and also bfloat16.
    Fp16,
    Fp8,
}

impl Precision {
    pub(crate) const ALL: [Self; 6] =
        [Self::Fp64, Self::Fp64Matrix, Self::Fp32, Self::Tf32, Self::Fp16, Self::Fp8];
    const NAMES: [&str; 6] = ["fp64", "fp64_matrix", "fp32", "tf32", "fp16", "fp8"];

    pub(crate) fn named(name: &str) -> Option<Self> {
        let name = if name == "bf16" { "fp16" } else { name };
        Self::NAMES.iter().position(|known| *known == name).map(|place| Self::ALL[place])
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::NAMES[*self as usize])
    }
}

impl FromStr for Precision {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self> {
        Self::named(&written.to_lowercase()).with_context(|| {
            format!("there is no type {written:?}; there are {} and bf16", Self::NAMES.join(", "))
        })
    }
}
