//! [`capture`](crate::testing::capture): a table that takes the markers of the threads that are within a capture.
//!
//! A context or a handle may outlive its capture, so what a capture has counted is never freed.

use super::route::{self, CAPTURE};
use super::slot::hub;
use crate::marker::site::MAX_LEVEL;
use crate::testing::Row;
use core::cell::RefCell;
use core::mem::ManuallyDrop;
use core::ptr;
use core::sync::atomic::{AtomicPtr, AtomicU64, Ordering::*};
use rangemark_abi::field::Text;
use rangemark_abi::site::{Kinds, Site};
use rangemark_abi::switch::ASK;
use rangemark_abi::table::{Action, Event, Markers, Path};
use rangemark_format::nesting::{Role, reparented};
use rangemark_sys::{heap, hub::Listed};
use std::collections::BTreeMap;
use std::string::String;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::vec::Vec;

/// The low bits of a capture's tokens, handles and paths.
const TAG: u64 = 6;

/// One path of one capture.
#[derive(Default)]
struct Node {
    /// The capture's empty path, which stands for the capture. None in that node itself.
    root: Option<&'static Node>,
    /// The domain and the name of its innermost range.
    key: [String; 2],
    begun: AtomicU64,
    calls: AtomicU64,
    /// Each child, with its place in the order of first calls.
    children: Mutex<BTreeMap<[String; 2], (usize, &'static Node)>>,
    /// Of the empty path: the domains that have been switched off.
    disabled: Mutex<Vec<Vec<u8>>>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Node {
    fn root(&'static self) -> &'static Self {
        self.root.unwrap_or(self)
    }

    fn child(&'static self, key: [String; 2]) -> &'static Self {
        let mut children = locked(&self.children);
        let (place, root) = (children.len(), Some(self.root()));
        let new = |key: &[String; 2]| {
            (place, &*heap::leak(Self { root, key: key.clone(), ..Self::default() }))
        };
        children.entry(key).or_insert_with_key(new).1
    }

    fn tagged(&'static self) -> u64 {
        ptr::from_ref(self).expose_provenance() as u64 | TAG
    }

    /// # Safety
    /// The number came from this route.
    unsafe fn of(number: u64) -> Option<&'static Self> {
        // SAFETY: the caller's promise; only `tagged` gives such a handle or path, and nodes are never freed.
        (number & 7 == TAG)
            .then(|| unsafe { &*ptr::with_exposed_provenance((number - TAG) as usize) })
    }

    fn rows(&'static self) -> Vec<Row> {
        let (mut rows, mut pending) = (Vec::new(), std::vec![(self, Vec::new())]);
        while let Some((node, path)) = pending.pop() {
            let mut children = Vec::from_iter(locked(&node.children).values().copied());
            children.sort_by_key(|&(place, _)| core::cmp::Reverse(place));
            pending.extend(
                children
                    .into_iter()
                    .map(|(_, child)| (child, [&path[..], &child.key[1..]].concat())),
            );
            if let [calls, begun @ 1..=u64::MAX] =
                [&node.calls, &node.begun].map(|count| count.load(SeqCst))
            {
                rows.push(Row { path, domain: node.key[0].clone(), calls, open: begun - calls });
            }
        }
        rows
    }
}

struct Frame {
    token: u64,
    /// A range's own path; none for a context, a poll or the capture itself.
    range: Option<&'static Node>,
    children: &'static Node,
}

/// Runs `work` on this thread's frames, unless a marker in the allocator has interrupted a use of the frames.
fn with_frames<R>(work: impl FnOnce(&mut Vec<Frame>) -> Option<R>) -> Option<R> {
    // With no destructor, asking costs other threads nothing. The last frame frees the memory.
    std::thread_local! {
        static FRAMES: ManuallyDrop<RefCell<Vec<Frame>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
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

fn push(frames: &mut Vec<Frame>, range: Option<&'static Node>, children: &'static Node) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(TAG);
    let token = NEXT.fetch_add(8, Relaxed);
    frames.push(Frame { token, range, children });
    token
}

fn enter_node(node: &'static Node) -> u64 {
    with_frames(|frames| Some(push(frames, None, node))).unwrap_or(0)
}

/// How a switch reaches the capture. Only `capture` names the hooks, so a library that never captures lacks the code.
pub(super) struct Hooks {
    /// A domain's level, within a capture.
    pub(super) level: fn(&[u8]) -> Option<u8>,
    pub(super) set: fn(&[u8], bool) -> Option<()>,
}

static HOOKS: AtomicPtr<Hooks> = AtomicPtr::new(ptr::null_mut());

/// None before the first capture.
#[inline(always)]
pub(super) fn hooks() -> Option<&'static Hooks> {
    // SAFETY: the pointer is null or to a `static`.
    unsafe { HOOKS.load(SeqCst).as_ref() }
}

fn level(domain: &[u8]) -> Option<u8> {
    with_frames(|frames| {
        let is_off =
            locked(&frames.last()?.children.root().disabled).iter().any(|other| other == domain);
        Some(if is_off { 0 } else { MAX_LEVEL })
    })
}

fn set(domain: &[u8], on: bool) -> Option<()> {
    with_frames(|frames| {
        let mut disabled = locked(&frames.last()?.children.root().disabled);
        disabled.retain(|other| other != domain);
        disabled.extend((!on).then(|| domain.into()));
        Some(())
    })
}

pub(crate) fn capture(work: impl FnOnce()) -> Vec<Row> {
    struct Root(u64);
    impl Drop for Root {
        /// Guards that outlive the capture lose their frames.
        fn drop(&mut self) {
            with_frames(|frames| {
                frames.iter().position(|frame| frame.token == self.0).map(|at| frames.truncate(at))
            });
        }
    }
    static TABLE: Markers = Markers { begin, begin_with, end, deliver, stop, resume, path, enter };
    static OURS: Hooks = Hooks { level, set };
    route::install(CAPTURE, &TABLE);
    HOOKS.store((&raw const OURS).cast_mut(), SeqCst);
    // From now on this copy's switches stay unsettled, so that each marker asks whether it is in a capture.
    Listed::lock(hub()).switches().for_each(|switch| _ = switch.word.fetch_or(ASK.into(), SeqCst));
    let node = &*heap::leak(Node::default());
    let root = Root(enter_node(node));
    work();
    drop(root);
    // Within `with_frames`, no marker in the allocator can ask for a node's lock.
    with_frames(|_| Some(node.rows())).unwrap_or_default()
}

fn next() -> &'static Markers {
    route::from(CAPTURE + 1)
}

extern "C" fn begin(site: &Site<'_>) -> u64 {
    deliver(Action::Begin, &Event::new(site, Text::NONE, &[]))
}

unsafe extern "C" fn begin_with(site: &Site<'_>, kinds: Kinds, values: *const u64) -> u64 {
    // SAFETY: the table's contract.
    unsafe { route::begin_by(deliver, site, (kinds, values)) }
}

extern "C" fn deliver(action: Action, event: &Event<'_>) -> u64 {
    let take = |frames: &mut Vec<Frame>| {
        let parent = frames.last()?.children;
        if matches!(action, Action::Mark | Action::Launch) {
            return Some(0);
        }
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let name = event.name.get().map_or_else(|| event.site.with_name(text), text);
        let node = parent.child([text(event.site.domain.bytes()), name]);
        node.begun.fetch_add(1, SeqCst);
        Some(if action == Action::Start { node.tagged() } else { push(frames, Some(node), node) })
    };
    with_frames(take).unwrap_or_else(|| (next().deliver)(action, event))
}

extern "C" fn end(token: u64) {
    if token & 7 != TAG {
        return (next().end)(token);
    }
    with_frames(|frames| {
        let index = frames.iter().rposition(|frame| frame.token == token)?;
        let ended = frames.remove(index);
        ended.range.inspect(|node| _ = node.calls.fetch_add(1, SeqCst));
        let (outside, inside) = frames.split_at_mut(index);
        let mut parent = outside.last()?.children;
        ptr::eq(parent.root(), ended.children.root()).then_some(())?;
        for frame in reparented(inside, |frame| frame.range.map_or(Role::Context, |_| Role::Range))
        {
            parent = parent.child(frame.range?.key.clone());
            frame.children = parent;
        }
        Some(())
    });
}

unsafe extern "C" fn stop(handle: u64) {
    // SAFETY: the table's contract.
    unsafe {
        Node::of(handle)
            .map_or_else(|| (next().stop)(handle), |node| _ = node.calls.fetch_add(1, SeqCst))
    }
}

unsafe extern "C" fn resume(handle: u64) -> u64 {
    // SAFETY: the table's contract.
    unsafe { Node::of(handle).map_or_else(|| (next().resume)(handle), enter_node) }
}

extern "C" fn path() -> Path {
    let tagged = with_frames(|frames| Some(frames.last()?.children.tagged()));
    tagged.map_or_else(|| (next().path)(), |number| ptr::with_exposed_provenance(number as usize))
}

unsafe extern "C" fn enter(path: Path) -> u64 {
    // SAFETY: the table's contract.
    unsafe { Node::of(path.addr() as u64).map_or_else(|| (next().enter)(path), enter_node) }
}
