//! A domain that another language makes at run time.

use crate::Domain;
use rangemark_abi::site::{Site, UNNAMED};
use std::string::String;

/// A domain made at run time, as its markers' names are.
pub struct MadeDomain {
    /// The domain's switch.
    pub switch: Domain,
    /// The unnamed site that the domain's markers share.
    pub site: Site<'static>,
}

impl MadeDomain {
    /// Whether a domain may have this variable.
    pub fn takes(variable: &str) -> bool {
        (1..=Domain::MAX_VARIABLE).contains(&variable.len())
    }

    /// The copies of the texts are never freed. None unless a domain [takes](Self::takes) the variable.
    pub fn new(name: &str, variable: &str) -> Option<Self> {
        let [name, variable] = Self::takes(variable)
            .then(|| [name, variable].map(|text| &*String::from(text).leak()))?;
        Some(Self {
            switch: Domain::new(name, variable),
            site: Site::new(name.as_bytes(), b"", UNNAMED),
        })
    }

    /// The domain's name in reports.
    pub fn name(&self) -> &'static str {
        self.switch.name
    }

    /// The highest level that is on.
    #[inline]
    pub fn level(&'static self) -> u8 {
        self.switch.switch.level(self.switch.variable)
    }
}
