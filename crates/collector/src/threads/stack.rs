//! The frames that are open on one thread, outermost first.
//!
//! A range's path is the frames that were open when it began. The reader works that out for itself;
//! a path is named here only when another thread needs it.

use crate::names::{self, Entry};
use rangemark_format::MAX_DEPTH;
use rangemark_format::nesting::{Role, reparented};
use rangemark_sink::{Label, Owed, Pushed};

/// All-zero is a valid frame.
#[derive(Clone, Copy, Default)]
pub(super) struct OpenFrame {
    pub(super) token: u64,
    /// What vendors were given; none for an entered context.
    pub(super) site: Option<&'static Entry>,
    /// The path of this frame's children, if it has been named.
    pub(super) path: Option<&'static Entry>,
    pub(super) role: Role,
    /// Whether its caller keeps no token, and will ask for a pop.
    pub(super) is_kept: bool,
    /// How many scopes whose level is off are open right inside it. Their fields are not this frame's.
    pub(super) muted: u16,
    pub(super) owed: Owed,
}

impl OpenFrame {
    #[inline(always)]
    pub(super) fn range(site: &'static Entry) -> Self {
        Self { site: Some(site), ..Self::default() }
    }

    /// Whether a pop in this site's domain is for this frame.
    #[inline(always)]
    pub(super) fn is_kept_in(&self, site: &Entry) -> bool {
        self.is_kept && self.site.is_some_and(|own| core::ptr::eq(own.domain(), site.domain()))
    }

    /// A context, or with a site a poll: its children have `path`, whatever lies below.
    pub(super) fn pinned(site: Option<&'static Entry>, path: Option<&'static Entry>) -> Self {
        let role = if site.is_some() { Role::Poll } else { Role::Context };
        Self { site, path, role, ..Self::default() }
    }
}

impl Pushed for OpenFrame {
    #[inline(always)]
    fn label(&self) -> Option<&'static Label> {
        self.site?.label_for_sinks()
    }

    #[inline(always)]
    fn owed(&mut self) -> &mut Owed {
        &mut self.owed
    }
}

const OWNER_SHIFT: u32 = 40;
/// Set in the token of a scope whose level is off, which is otherwise that of the frame around it.
pub(super) const MUTED: u64 = 1 << 62;

/// The number of the stack that gave a token.
pub(super) fn owner_of(token: u64) -> u64 {
    token >> OWNER_SHIFT
}

pub(super) struct Stack {
    frames: &'static mut [OpenFrame; MAX_DEPTH],
    depth: usize,
    last_token: u64,
}

impl Stack {
    /// Each stack takes its tokens from a span of its own, so another thread's never matches.
    pub(super) fn new(frames: &'static mut [OpenFrame; MAX_DEPTH], number: u64) -> Self {
        Self { frames, depth: 0, last_token: number << OWNER_SHIFT | 1 }
    }

    pub(super) fn number(&self) -> u64 {
        owner_of(self.last_token)
    }

    #[inline(always)]
    pub(super) fn is_full(&self) -> bool {
        self.depth >= MAX_DEPTH
    }

    #[inline(always)]
    pub(super) fn open(&mut self) -> &mut [OpenFrame] {
        &mut self.frames[..self.depth.min(MAX_DEPTH)]
    }

    pub(super) fn clear(&mut self) {
        self.depth = 0;
    }

    /// Gives the frame's token. The stack must not be full.
    #[inline(always)]
    pub(super) fn push(&mut self, frame: OpenFrame) -> u64 {
        self.last_token = self.last_token.wrapping_add(2);
        self.frames[self.depth % MAX_DEPTH] = OpenFrame { token: self.last_token, ..frame };
        self.depth += 1;
        self.last_token
    }

    #[inline(always)]
    pub(super) fn innermost(&self) -> Option<&OpenFrame> {
        self.frames.get(self.depth.wrapping_sub(1))
    }

    /// The stack must not be empty.
    #[inline(always)]
    pub(super) fn pop(&mut self) {
        self.depth -= 1;
    }

    /// Takes off the innermost frame, if `is_it` holds for it.
    #[inline(always)]
    pub(super) fn pop_if(&mut self, is_it: impl FnOnce(&OpenFrame) -> bool) -> Option<&OpenFrame> {
        let index = self.depth.wrapping_sub(1);
        let frame = self.frames.get(index).filter(|frame| is_it(frame))?;
        self.depth = index;
        Some(frame)
    }

    /// How many frames are open inside this token's.
    pub(super) fn count_above(&mut self, token: u64) -> Option<usize> {
        self.open().iter().rev().position(|frame| frame.token == token)
    }

    /// How many frames are open inside the innermost one that is no context, unless that frame is muted.
    pub(super) fn count_above_range(&mut self) -> Option<usize> {
        let mut heard = self.open().iter().rev().take_while(|frame| frame.muted == 0);
        heard.position(|frame| frame.site.is_some())
    }

    #[inline(always)]
    pub(super) fn mute(&mut self) -> Option<u64> {
        let frame = self.open().last_mut()?;
        frame.muted = frame.muted.checked_add(1)?;
        Some(frame.token | MUTED)
    }

    #[inline(always)]
    pub(super) fn unmute(&mut self, token: u64) -> Option<()> {
        let frame = self.open().iter_mut().rfind(|frame| frame.token | MUTED == token)?;
        frame.muted = frame.muted.saturating_sub(1);
        Some(())
    }

    #[inline(always)]
    pub(super) fn keep(&mut self, token: u64) -> Option<()> {
        self.open().iter_mut().rfind(|frame| frame.token == token).map(|frame| frame.is_kept = true)
    }

    #[inline(always)]
    pub(super) fn kept_token(&mut self, site: &Entry) -> Option<u64> {
        self.open().iter().rfind(|frame| frame.is_kept_in(site)).map(|frame| frame.token)
    }

    /// Takes out a frame at any depth. Gives it, and the frames that were inside it.
    pub(super) fn remove(&mut self, token: u64) -> Option<(OpenFrame, &mut [OpenFrame])> {
        let count = self.count_above(token)?;
        let index = self.depth - 1 - count;
        self.open()[index..].rotate_left(1);
        self.depth -= 1;
        let frame = self.frames[self.depth];
        let above = &mut self.open()[index..];
        reparented(above, |frame| frame.role).for_each(|frame| frame.path = None);
        Some((frame, above))
    }

    /// The path of a range's parent, were it to begin now. None past the limits on names.
    pub(super) fn path(&mut self) -> Option<&'static Entry> {
        self.path_within(self.depth)
    }

    /// Whether the frame at `index` has the path of the one below it.
    pub(super) fn continues_path(&mut self, index: usize) -> bool {
        let [below, own] = [index, index + 1].map(|depth| self.path_within(depth));
        below.zip(own).is_some_and(|(below, own)| core::ptr::eq(below, own))
    }

    /// The path of a range's parent, counting only the outermost `depth` frames.
    #[inline]
    pub(super) fn path_within(&mut self, depth: usize) -> Option<&'static Entry> {
        let frames = &mut self.open()[..depth];
        let known = frames.iter().rposition(|frame| frame.path.is_some());
        let mut path = known.and_then(|index| frames[index].path).unwrap_or(&names::ROOT);
        for frame in &mut frames[known.map_or(0, |index| index + 1)..] {
            path = names::path(path, frame.site?)?;
            frame.path = Some(path);
        }
        Some(path)
    }
}
