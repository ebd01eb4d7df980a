//! The ranges that one thread has pushed to the sinks. Its memory comes from the kernel, not the heap.

use core::ffi::{CStr, c_void};
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicPtr, AtomicU64, Ordering::*};
use rangemark_abi::table::MAX_NAME;
use rangemark_format::MAX_DEPTH;
use rangemark_sink::{Label, Message, Owed, Pushed, Scratch, Sinks, c_parts};
use rangemark_sys::errno::ErrnoLocation;
use rangemark_sys::memory::{self, Arena};
use rangemark_sys::reentrancy::exclusively;
use rangemark_sys::text::truncate;
use rangemark_sys::thread_exit::ThreadExit;

#[derive(Clone, Copy)]
struct PushedRange {
    token: u64,
    site: Option<&'static Label>,
    owed: Owed,
}

impl Pushed for PushedRange {
    #[inline(always)]
    fn label(&self) -> Option<&'static Label> {
        self.site
    }

    #[inline(always)]
    fn owed(&mut self) -> &mut Owed {
        &mut self.owed
    }
}

/// Apart from `sinks` and `errno`, all-zero is a valid value of each member.
#[repr(C)]
pub(super) struct Forwarder {
    pub(super) sinks: Sinks,
    errno: ErrnoLocation,
    last_token: u64,
    depth: usize,
    /// How often the thread's exit has been put off.
    reprieves: u8,
    /// For labels, which outlive the thread.
    arena: Arena,
    ranges: [PushedRange; MAX_DEPTH],
    pub(super) scratch: Scratch,
}

rangemark_sys::state_pointer!(fn current() -> Forwarder);
static THREAD_EXIT: ThreadExit = ThreadExit::new(on_thread_exit);

pub(super) fn install() {
    THREAD_EXIT.install();
}

#[cold]
fn create(sinks: &Sinks) -> *mut Forwarder {
    static THREADS: AtomicU64 = AtomicU64::new(0);
    let _errno = ErrnoLocation::here().keep();
    let Ok(pages) = memory::zeroed(size_of::<Forwarder>()) else { return ptr::null_mut() };
    let state = pages.as_ptr().cast::<Forwarder>();
    // SAFETY: the pages are aligned, large enough and this thread's alone.
    unsafe {
        (&raw mut (*state).sinks).write(*sinks);
        (&raw mut (*state).errno).write(ErrnoLocation::here());
        // No other state's tokens match this state's.
        (*state).last_token = (THREADS.fetch_add(1, Relaxed) % (1 << 15)) << 48 | super::TAG;
    }
    THREAD_EXIT.watch(state.cast());
    state
}

extern "C" fn on_thread_exit(_: *mut c_void) {
    exclusively(current(), |state| {
        // SAFETY: the state is this thread's, and nothing else reaches it meanwhile.
        let Some(forwarder) = (unsafe { state.as_mut() }) else { return (state, ()) };
        // Another key's destructor may still end the open ranges.
        if forwarder.depth > 0 && forwarder.reprieves < 2 {
            forwarder.reprieves += 1;
            THREAD_EXIT.watch(state.cast());
            return (state, ());
        }
        // SAFETY: the pages came from `create`, and the pointer to them is cleared.
        unsafe { memory::unmap(NonNull::from(forwarder).cast(), size_of::<Forwarder>()) };
        (ptr::null_mut(), ())
    });
}

/// Runs `work`, which cannot panic, unless the thread is in another marker.
#[inline(always)]
pub(super) fn with<R>(sinks: &Sinks, work: impl FnOnce(&mut Forwarder) -> Option<R>) -> Option<R> {
    let result = exclusively(
        current(),
        #[inline(always)]
        |state| {
            let state = if state.is_null() { create(sinks) } else { state };
            // SAFETY: the state is this thread's, and nothing else reaches it meanwhile.
            let Some(forwarder) = (unsafe { state.as_mut() }) else { return (state, None) };
            let _errno = forwarder.errno.keep();
            (state, work(forwarder))
        },
    );
    if result.is_none() {
        let here = rangemark_sys::stack::pointer();
        current().drop_if_abandoned(here);
    }
    result?
}

impl Forwarder {
    /// The label of the domain with this name. Threads that race here may each make one.
    #[cold]
    pub(super) fn domain(&mut self, name: &[u8]) -> Option<&'static Label> {
        struct Known(&'static Label, *mut Known);
        static FIRST: AtomicPtr<Known> = AtomicPtr::new(ptr::null_mut());
        let mut link = FIRST.load(Acquire);
        // SAFETY: the list has only what the arenas keep.
        while let Some(Known(label, next)) = unsafe { link.as_ref() } {
            if label.text.to_bytes() == name {
                return Some(label);
            }
            link = *next;
        }
        let label = self.label(name, None, true)?;
        FIRST.store(self.arena.keep(Known(label, FIRST.load(Acquire)))?, Release);
        Some(label)
    }

    /// Makes a label that is never freed. NVTX is told of the label if `is_literal`.
    #[cold]
    pub(super) fn label(
        &mut self,
        text: &[u8],
        domain: Option<&'static Label>,
        is_literal: bool,
    ) -> Option<&'static Label> {
        let text = truncate(text, MAX_NAME);
        let bytes = self.arena.array(c_parts(text).map(<[u8]>::len).sum::<usize>() + 1, 0)?;
        let mut rest = &mut bytes[..];
        for part in c_parts(text) {
            rest.split_off_mut(..part.len())?.copy_from_slice(part);
        }
        let label = self.arena.keep(Label::new(CStr::from_bytes_until_nul(bytes).ok()?, domain))?;
        if is_literal {
            self.sinks.introduce(label);
        }
        Some(label)
    }

    /// Gives the range's token. `site` is the message's.
    #[inline(always)]
    pub(super) fn push(&mut self, site: &'static Label, message: &Message<'_>) -> Option<u64> {
        let token = self.last_token.wrapping_add(256);
        *self.ranges.get_mut(self.depth)? =
            PushedRange { token, site: Some(site), owed: Owed::default() };
        (self.last_token, self.depth) = (token, self.depth + 1);
        self.sinks.push(message, &mut self.scratch);
        Some(token)
    }

    #[inline(always)]
    pub(super) fn pop(&mut self, token: u64) -> Option<()> {
        let open = self.ranges.get_mut(..self.depth)?;
        let index = open.iter().rposition(|range| range.token == token)?;
        let (range, above) = open[index..].split_first_mut()?;
        self.sinks.pop(*range, above);
        if !above.is_empty() {
            open.copy_within(index + 1.., index);
        }
        self.depth -= 1;
        Some(())
    }
}
