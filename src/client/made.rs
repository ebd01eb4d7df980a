//! A domain that another language makes at run time.

use super::markers::look_up;
use crate::Domain;
use core::ffi::c_void;
use core::sync::atomic::{AtomicPtr, Ordering::*};
use rangemark_abi::field::Text;
use rangemark_abi::table::Name;
use std::string::String;

/// Its markers have names that are made at run time too.
pub struct MadeDomain {
    /// Its switch.
    pub switch: Domain,
    site: AtomicPtr<c_void>,
}

impl MadeDomain {
    /// Whether a domain may have this variable.
    pub fn takes(variable: &str) -> bool {
        (1..=Domain::MAX_VARIABLE).contains(&variable.len())
    }

    /// Its texts are never freed. None unless it [takes](Self::takes) the variable.
    pub fn new(name: &str, variable: &str) -> Option<Self> {
        let [name, variable] = Self::takes(variable)
            .then(|| [name, variable].map(|text| &*String::from(text).leak()))?;
        Some(Self { switch: Domain::new(name, variable), site: AtomicPtr::default() })
    }

    /// What reports call it.
    pub fn name(&self) -> &'static str {
        self.switch.name
    }

    /// The site to deliver a marker with, if the domain is on. `is_heard` says that the language has a listener of its own.
    pub fn site(&'static self, is_heard: bool) -> Option<Name> {
        self.switch.is_enabled().then(|| {
            if self.site.load(Acquire).is_null() {
                self.site.store(look_up(&self.switch, Text::NONE, is_heard).cast_mut(), Release);
            }
            self.site.load(Acquire).cast_const()
        })
    }
}
