//! Markers as roctx and NVTX get them: both or either, each with a balanced stack.

use super::names::{self, Entry};
use super::ranges::Marker;
use super::stack::Frame;
use crate::os::text::StackText;
use crate::sink::nvtx::{EventAttributes, Nvtx};
use crate::sink::roctx::Roctx;
use core::ffi::CStr;

/// Room for a name made at run time, as a C string.
pub(super) type Scratch = StackText<{ names::MAX_LENGTH + 1 }>;

#[derive(Clone, Copy)]
pub(super) struct Vendors {
    roctx: Option<Roctx>,
    nvtx: Option<Nvtx>,
}

/// What roctx and NVTX call a started range.
pub(super) type Ids = [u64; 2];

impl Marker<'_> {
    #[inline(always)]
    fn c_name<'a>(&self, scratch: &'a mut Scratch) -> &'a CStr {
        #[inline(never)]
        fn copy<'a>(name: &[u8], scratch: &'a mut Scratch) -> &'a CStr {
            scratch.clear();
            names::c_parts(name).for_each(|part| scratch.push(part));
            scratch.as_c_str()
        }
        self.name.map_or(self.site.c_text, |name| copy(name, scratch))
    }

    #[inline(always)]
    fn attributes(&self, c_name: &CStr) -> EventAttributes {
        EventAttributes::new(
            c_name,
            self.name.is_none().then_some(&self.site.nvtx),
            self.fields,
            self.style,
        )
    }
}

impl Vendors {
    pub(super) fn find() -> Self {
        Self { roctx: Roctx::find(), nvtx: Nvtx::find() }
    }

    #[inline]
    pub(super) fn any(&self) -> bool {
        self.roctx.is_some() || self.nvtx.is_some()
    }

    /// A foreign marker has reached its vendor already.
    #[inline(always)]
    fn want(&self, site: &Entry) -> bool {
        self.any() && !site.is_foreign
    }

    pub(super) fn only_roctx(&self) -> Option<Roctx> {
        self.roctx.filter(|_| self.nvtx.is_none())
    }

    /// Tells NVTX of a domain, or of a literal name whose domain it knows.
    pub(super) fn introduce(&self, entry: &Entry) {
        match (self.nvtx, entry.parent) {
            (None, _) => {}
            (Some(nvtx), None) => nvtx.create_domain(&entry.nvtx, entry.c_text),
            (Some(nvtx), Some(domain)) => nvtx.register(&domain.nvtx, &entry.nvtx, entry.c_text),
        }
    }

    #[inline(always)]
    pub(super) fn push(&self, marker: &Marker<'_>, scratch: &mut Scratch) {
        if self.want(marker.site) {
            let name = marker.c_name(scratch);
            if let Some(roctx) = &self.roctx {
                roctx.push(name);
            }
            if let Some(nvtx) = self.nvtx {
                nvtx.push(&marker.site.domain().nvtx, &marker.attributes(name));
            }
        }
    }

    /// Pops a frame that has ended while the frames `above` it are still open.
    ///
    /// A vendor can pop only its innermost range. Where ours is not that, the pop is left to the
    /// next frame on the same stack: roctx has one stack per thread, NVTX one per domain too.
    #[inline(always)]
    pub(super) fn pop(&self, frame: &Frame, above: &mut [Frame]) {
        let Some(site) = frame.site.filter(|site| self.want(site)) else { return };
        if let Some(nvtx) = self.nvtx {
            let domain = site.domain();
            let is_same_domain = |other: &Entry| core::ptr::eq(other.domain(), domain);
            match above.iter_mut().find(|other| other.site.is_some_and(is_same_domain)) {
                Some(heir) => {
                    heir.owed_nvtx =
                        heir.owed_nvtx.saturating_add(frame.owed_nvtx).saturating_add(1)
                }
                None => (0..=frame.owed_nvtx).for_each(|_| nvtx.pop(&domain.nvtx)),
            }
        }
        if let Some(roctx) = &self.roctx {
            match above.iter_mut().find(|other| other.site.is_some_and(|site| !site.is_foreign)) {
                Some(heir) => {
                    heir.owed_roctx =
                        heir.owed_roctx.saturating_add(frame.owed_roctx).saturating_add(1)
                }
                None => (0..u64::from(frame.owed_roctx) + 1).for_each(|_| roctx.pop()),
            }
        }
    }

    pub(super) fn start(&self, marker: &Marker<'_>, scratch: &mut Scratch) -> Ids {
        if !self.want(marker.site) {
            return [0; 2];
        }
        let name = marker.c_name(scratch);
        [
            self.roctx.map_or(0, |roctx| roctx.start(name)),
            self.nvtx
                .map_or(0, |nvtx| nvtx.start(&marker.site.domain().nvtx, &marker.attributes(name))),
        ]
    }

    pub(super) fn stop(&self, site: &Entry, [roctx_id, nvtx_id]: Ids) {
        if !self.want(site) {
            return;
        }
        if let Some(nvtx) = self.nvtx {
            nvtx.stop(&site.domain().nvtx, nvtx_id);
        }
        if let Some(roctx) = &self.roctx {
            roctx.stop(roctx_id);
        }
    }

    pub(super) fn mark(&self, marker: &Marker<'_>, scratch: &mut Scratch) {
        if self.want(marker.site) {
            let name = marker.c_name(scratch);
            if let Some(roctx) = &self.roctx {
                roctx.mark(name);
            }
            if let Some(nvtx) = self.nvtx {
                nvtx.mark(&marker.site.domain().nvtx, &marker.attributes(name));
            }
        }
    }
}
