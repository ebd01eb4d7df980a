//! A site for each name and its keys, so that the collector is told of them once.

use crate::fields::{self, OwnedField};
use pyo3::prelude::*;
use pyo3::types::PyString;
use rangemark::__ffi::MadeDomain;
use rangemark_abi::field::Text;
use rangemark_abi::site::Site;
use std::sync::OnceLock;

/// Names may be made without end, and no site is ever freed. Names that find no place are passed with each call.
const PLACES: usize = 1 << 13;
const PROBES: usize = 8;

struct Known {
    domain: &'static MadeDomain,
    /// The name, and then the keys.
    texts: Vec<String>,
    site: Site<'static>,
}

/// The site with this name and these keys, or else the domain's unnamed one. Finding its `source` takes long.
pub(crate) fn find<'py>(
    domain: &'static MadeDomain,
    name: &Bound<'py, PyString>,
    given: &[OwnedField],
    source: impl FnOnce() -> Option<(Bound<'py, PyString>, u32)>,
) -> Result<&'static Site<'static>, &'static Site<'static>> {
    static ALL: [OnceLock<Box<Known>>; PLACES] = [const { OnceLock::new() }; PLACES];
    let py = name.py();
    let texts = || std::iter::once(name).chain(given.iter().map(|field| field.0.bind(py)));
    let is_it = |known: &Known| {
        let is_same = |(kept, text): (&String, &Bound<'py, PyString>)| *kept == fields::text(text);
        std::ptr::eq(known.domain, domain)
            && known.texts.len() == 1 + given.len()
            && known.texts.iter().zip(texts()).all(is_same)
    };
    let first = name.hash().unwrap_or(0) as usize ^ std::ptr::from_ref(domain).addr() >> 4;
    let mut places = (0..PROBES).map(|probe| &ALL[first.wrapping_add(probe) % PLACES]);
    let place =
        places.find(|place| place.get().is_none_or(|known| is_it(known))).ok_or(&domain.site)?;
    if place.get().is_none() {
        let keep = |text: &Bound<'py, PyString>| fields::text(text).into_owned().leak().as_bytes();
        let keys = Vec::from_iter(texts().skip(1).map(fields::text));
        // A key reaches the collector as a C string, and there loses the `r#` of a raw identifier.
        if keys.iter().any(|key| key.contains(['\0', '#'])) {
            return Err(&domain.site);
        }
        let mut site = Site::new(domain.name().as_bytes(), keep(name), 0);
        site.keys = (keys.join("\0") + "\0").leak().as_ptr().cast();
        if let Some((file, line)) = source() {
            (site.file, site.line) = (Text::new(keep(&file)), line);
        }
        let texts = texts().map(|text| fields::text(text).into_owned()).collect();
        let _ = place.set(Box::new(Known { domain, texts, site }));
    }
    place.get().filter(|known| is_it(known)).map(|known| &known.site).ok_or(&domain.site)
}
