//! The rules for paths and self time, for the host's totals, a capture and every reader.
//!
//! A thread has a stack of open frames, outermost first. Time and counters are treated alike, as
//! measures that only grow. A frame's self value is its total less what its children have covered.

/// What a frame is to those around it.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(u8)]
pub enum Role {
    /// Adds its name to the path, and covers the frame below for as long as it is open.
    #[default]
    Range,
    /// Sets the path. What its children cover counts for the frame below only if that frame has the same path.
    Context,
    /// One poll of a started range. It sets the path, and covers nothing.
    Poll,
}

/// Of the frames `inside` one that has ended first, those whose later children get a new path: the
/// ranges up to the first frame that sets the path itself.
pub fn reparented<F>(inside: &mut [F], role: impl Fn(&F) -> Role) -> impl Iterator<Item = &mut F> {
    inside.iter_mut().take_while(move |frame| role(frame) == Role::Range)
}

/// The time, or one counter, of one open frame.
#[derive(Clone, Copy)]
pub struct Measure {
    start: u64,
    covered: u64,
    /// How much this frame has credited to the frame below so far.
    credited: u64,
}

impl Measure {
    /// For a frame that opens when the measure reads `start`.
    #[inline(always)]
    pub fn starting_at(start: u64) -> Self {
        Self { start, covered: 0, credited: 0 }
    }

    /// What the measure read when the frame opened.
    #[inline(always)]
    pub fn start(&self) -> u64 {
        self.start
    }

    /// Adds what children that have no frames have covered.
    #[inline(always)]
    pub fn cover(&mut self, amount: u64) {
        self.covered = self.covered.wrapping_add(amount);
    }

    /// Hands over what has been covered so far.
    pub fn take_covered(&mut self) -> u64 {
        core::mem::take(&mut self.covered)
    }

    /// The total and the self value of a frame that has been [settled](settle) at `now`.
    #[inline(always)]
    pub fn total_and_own(&self, now: u64) -> [u64; 2] {
        let total = now.wrapping_sub(self.start);
        [total, total.saturating_sub(self.covered)]
    }
}

/// Credits what the frame at `index` and those inside it have covered up to `now`, each to the frame
/// below it. `measures` has `now.len()` for each of `depth` frames.
///
/// `continues_path` says whether the context at an index has the path of the frame below it.
#[inline(always)]
pub fn settle(
    measures: &mut [Measure],
    now: &[u64],
    [index, depth]: [usize; 2],
    role: impl Fn(usize) -> Role,
    mut continues_path: impl FnMut(usize) -> bool,
) {
    for index in (index.max(1)..depth).rev() {
        let is_range = match role(index) {
            Role::Range => true,
            Role::Context if continues_path(index) => false,
            Role::Context | Role::Poll => continue,
        };
        let (below, own) = measures[(index - 1) * now.len()..].split_at_mut(now.len());
        for ((below, own), now) in below.iter_mut().zip(own).zip(now) {
            let so_far = if is_range { now.wrapping_sub(own.start) } else { own.covered };
            below.cover(so_far.wrapping_sub(own.credited));
            own.credited = so_far;
        }
    }
}
