//! The markers of a thread that is within [`capture`](crate::testing::capture).
//!
//! They go to the capture's [`Tree`] and nowhere else.

use super::markers::{Invocation, with_name};
use super::protocol::hold_gates_open;
use super::slot::Loaded;
use crate::marker::site::MAX_LEVEL;
use core::cell::RefCell;
use core::mem::ManuallyDrop;
use core::panic::RefUnwindSafe;
use core::ptr;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use rangemark_format::nesting::{Role, reparented};
use std::boxed::Box;
use std::sync::Arc;
use std::vec::Vec;

/// Set in the tokens and handles of captures, and in none of the collector's.
const CAPTURED: u64 = 1 << 63;

/// A capture's paths, numbered from 0 for the empty one. As a trait it stays out of libraries that
/// never capture.
pub(crate) trait Tree: Send + Sync + RefUnwindSafe + core::fmt::Debug {
    fn set(&self, domain: &[u8], on: bool);
    fn is_on(&self, domain: &[u8]) -> bool;
    /// The path of a range that begins now.
    fn begin(&self, parent: usize, domain: &str, name: &[u8]) -> usize;
    fn end(&self, path: usize);
    /// The path with the innermost name of `path`, under another parent.
    fn moved(&self, path: usize, parent: usize) -> usize;
}

#[derive(Clone, Debug)]
pub(crate) struct Path(Arc<dyn Tree>, usize);

struct CapturedFrame {
    token: u64,
    /// A range's own path; none for a context, a poll or the capture itself.
    range: Option<usize>,
    children: Path,
}

/// Runs `work` on this thread's frames, unless a marker in the allocator has interrupted that.
fn with_frames<R>(work: impl FnOnce(&mut Vec<CapturedFrame>) -> Option<R>) -> Option<R> {
    // With no destructor, asking costs other threads nothing. The last frame frees the memory.
    std::thread_local! {
        static FRAMES: ManuallyDrop<RefCell<Vec<CapturedFrame>>> =
            const { ManuallyDrop::new(RefCell::new(Vec::new())) };
    }
    FRAMES.with(|frames| {
        let mut frames = frames.try_borrow_mut().ok()?;
        let result = work(&mut frames);
        if frames.is_empty() {
            *frames = Vec::new();
        }
        result
    })
}

fn push(frames: &mut Vec<CapturedFrame>, range: Option<usize>, children: Path) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(CAPTURED | 1);
    let token = NEXT.fetch_add(2, Relaxed);
    frames.push(CapturedFrame { token, range, children });
    token
}

#[inline(always)]
pub(super) fn owns(token: u64) -> bool {
    token & CAPTURED != 0
}

/// Gives this thread's markers to `tree` until `work` returns or panics.
pub(super) fn within(tree: Arc<dyn Tree>, work: impl FnOnce()) {
    struct Root(u64);
    impl Drop for Root {
        /// Guards that outlive the capture lose their frames.
        fn drop(&mut self) {
            with_frames(|frames| {
                frames.truncate(frames.iter().position(|frame| frame.token == self.0)?);
                Some(())
            });
        }
    }
    hold_gates_open(&Loaded);
    let _root = Root(Path(tree, 0).enter());
    work();
}

/// Runs `work`, which may hold a tree's lock, where no marker in the allocator can ask for it.
pub(super) fn unseen<R: Default>(work: impl FnOnce() -> R) -> R {
    with_frames(|_| Some(work())).unwrap_or_default()
}

impl Path {
    /// None outside any capture.
    pub(super) fn current() -> Option<Self> {
        with_frames(|frames| Some(frames.last()?.children.clone()))
    }

    pub(super) fn enter(&self) -> u64 {
        with_frames(|frames| Some(push(frames, None, self.clone()))).unwrap_or(0)
    }

    fn begin(&self, call: &Invocation<'_>) -> Self {
        let begin = |name: &[u8]| self.0.begin(self.1, call.site.domain.name, name);
        let path = call.name.map(str::as_bytes).map_or_else(|| with_name(call.site, begin), begin);
        Self(self.0.clone(), path)
    }
}

pub(super) fn level(domain: &[u8]) -> Option<u8> {
    with_frames(|frames| Some(if frames.last()?.children.0.is_on(domain) { MAX_LEVEL } else { 0 }))
}

pub(super) fn set(domain: &[u8], on: bool) -> Option<()> {
    with_frames(|frames| frames.last().map(|frame| frame.children.0.set(domain, on)))
}

#[cold]
pub(super) fn begin(call: &Invocation<'_>) -> Option<u64> {
    with_frames(|frames| {
        let path = frames.last()?.children.begin(call);
        Some(push(frames, Some(path.1), path))
    })
}

#[cold]
pub(super) fn end(token: u64) {
    with_frames(|frames| {
        let index = frames.iter().rposition(|frame| frame.token == token)?;
        let CapturedFrame { range, children: Path(tree, _), .. } = frames.remove(index);
        range.into_iter().for_each(|path| tree.end(path));
        let (outside, inside) = frames.split_at_mut(index);
        let Path(below, parent) = &outside.last()?.children;
        let mut parent = Arc::ptr_eq(below, &tree).then_some(*parent)?;
        let role = |frame: &CapturedFrame| frame.range.map_or(Role::Context, |_| Role::Range);
        for frame in reparented(inside, role) {
            parent = tree.moved(frame.range?, parent);
            frame.children.1 = parent;
        }
        Some(())
    });
}

#[cold]
pub(super) fn start(call: &Invocation<'_>) -> Option<u64> {
    with_frames(|frames| {
        let path = Box::into_raw(Box::new(frames.last()?.children.begin(call)));
        Some(path.expose_provenance() as u64 >> 1 | CAPTURED)
    })
}

fn started(handle: u64) -> *mut Path {
    ptr::with_exposed_provenance_mut((handle << 1) as usize)
}

/// # Safety
/// The handle came from [`start`], and has not been stopped.
pub(super) unsafe fn resume(handle: u64) -> u64 {
    // SAFETY: the caller's promise.
    unsafe { &*started(handle) }.enter()
}

/// # Safety
/// As for [`resume`].
pub(super) unsafe fn stop(handle: u64) {
    // SAFETY: the caller's promise.
    let path = unsafe { Box::from_raw(started(handle)) };
    path.0.end(path.1);
}
