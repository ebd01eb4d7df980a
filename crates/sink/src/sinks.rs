//! Markers as roctx and NVTX get them: both or either, each with a balanced stack.

use crate::label::{Label, Message, Scratch};
use crate::nvtx::Nvtx;
use crate::roctx::Roctx;

#[derive(Clone, Copy)]
pub struct Sinks {
    roctx: Option<Roctx>,
    nvtx: Option<Nvtx>,
}

/// What roctx and NVTX call a started range.
pub type Ids = [u64; 2];

/// Pops that are due when a frame ends, for frames below it that ended first.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Owed {
    roctx: u32,
    nvtx: u32,
}

/// A frame that is open on a thread.
pub trait Pushed {
    /// The frame's site, if the vendors were given the frame.
    fn label(&self) -> Option<&'static Label>;
    fn owed(&mut self) -> &mut Owed;
}

impl Sinks {
    pub fn find() -> Self {
        Self { roctx: Roctx::find(), nvtx: Nvtx::find() }
    }

    #[inline]
    pub fn any(&self) -> bool {
        self.roctx.is_some() || self.nvtx.is_some()
    }

    pub fn only_roctx(&self) -> Option<Roctx> {
        self.roctx.filter(|_| self.nvtx.is_none())
    }

    /// Tells NVTX of a domain, or of a literal name whose domain it knows.
    pub fn introduce(&self, label: &Label) {
        match (self.nvtx, label.domain) {
            (None, _) => {}
            (Some(nvtx), None) => nvtx.create_domain(&label.nvtx, label.text),
            (Some(nvtx), Some(domain)) => nvtx.register(&domain.nvtx, &label.nvtx, label.text),
        }
    }

    #[inline(always)]
    pub fn push<'a>(&self, message: &Message<'a>, scratch: &'a mut Scratch) {
        let name = message.c_name(scratch);
        if let Some(roctx) = &self.roctx {
            roctx.push(name);
        }
        if let Some(nvtx) = self.nvtx {
            nvtx.push(&message.site.domain().nvtx, &message.attributes(name));
        }
    }

    /// Pops a frame that has ended while the frames `above` it are still open.
    ///
    /// A vendor can pop only its innermost range. Where the frame is not the innermost, the pop is left to the
    /// next frame on the same stack: roctx has one stack per thread, NVTX one per domain too.
    #[inline(always)]
    pub fn pop<F: Pushed>(&self, mut frame: F, above: &mut [F]) {
        let Some(domain) = self.any().then(|| frame.label()).flatten().map(Label::domain) else {
            return;
        };
        let owed = *frame.owed();
        let inherit =
            |heir: &mut u32, owed: u32| *heir = heir.saturating_add(owed).saturating_add(1);
        if let Some(nvtx) = self.nvtx {
            let is_same_domain = |other: &Label| core::ptr::eq(other.domain(), domain);
            match above.iter_mut().find(|other| other.label().is_some_and(is_same_domain)) {
                Some(heir) => inherit(&mut heir.owed().nvtx, owed.nvtx),
                None => (0..=owed.nvtx).for_each(|_| nvtx.pop(&domain.nvtx)),
            }
        }
        if let Some(roctx) = &self.roctx {
            match above.iter_mut().find(|other| other.label().is_some()) {
                Some(heir) => inherit(&mut heir.owed().roctx, owed.roctx),
                None => (0..u64::from(owed.roctx) + 1).for_each(|_| roctx.pop()),
            }
        }
    }

    pub fn start<'a>(&self, message: &Message<'a>, scratch: &'a mut Scratch) -> Ids {
        let (name, domain) = (message.c_name(scratch), &message.site.domain().nvtx);
        [
            self.roctx.map_or(0, |roctx| roctx.start(name)),
            self.nvtx.map_or(0, |nvtx| nvtx.start(domain, &message.attributes(name))),
        ]
    }

    pub fn stop(&self, site: &Label, [roctx_id, nvtx_id]: Ids) {
        if let Some(nvtx) = self.nvtx {
            nvtx.stop(&site.domain().nvtx, nvtx_id);
        }
        if let Some(roctx) = &self.roctx {
            roctx.stop(roctx_id);
        }
    }

    pub fn mark<'a>(&self, message: &Message<'a>, scratch: &'a mut Scratch) {
        let name = message.c_name(scratch);
        if let Some(roctx) = &self.roctx {
            roctx.mark(name);
        }
        if let Some(nvtx) = self.nvtx {
            nvtx.mark(&message.site.domain().nvtx, &message.attributes(name));
        }
    }
}
