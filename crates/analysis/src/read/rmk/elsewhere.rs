//! What a thread counts for ranges that are open on another thread: inside a context, or a poll of their child.
//!
//! A range that is open on the thread too has the count in its total already, as where a pool's thread takes
//! up its own job's work. So the count goes to the frame's path and its ancestors, up to the first range that is open here.

use super::blocks::Index;
use super::frames::FrameKind;
use super::replay::Thread;
use crate::event::Event;
use crate::feed::Feed;
use crate::names::Tree;

/// Credits what the frames from `first` on have counted so far, or with a `sign` of -1 takes it back.
///
/// When a frame ends before the frames inside it, their counts are credited with that frame open, and taken back
/// without it. The inner frames' ends then add only the rest to the ranges that the ended frame stood for.
pub(super) fn credit(
    thread: &Thread<'_>,
    first: usize,
    sign: i128,
    index: &Index,
    feed: &mut Feed,
) {
    let frames = &thread.frames;
    for (place, frame) in frames.open.iter().enumerate().skip(first) {
        let path = match frame.kind {
            FrameKind::Range(_) => continue,
            FrameKind::Context { .. } => frame.node,
            FrameKind::Resume { .. } => feed.names.tree.parent(frame.node),
        };
        let mut counted_from = Tree::ROOT;
        for below in frames.open[..place].iter().rev() {
            if counted_from == path {
                break;
            }
            let shared = feed.names.tree.common_ancestor(path, below.node);
            counted_from =
                if shared.index() > counted_from.index() { shared } else { counted_from };
        }
        if path != counted_from {
            let amounts = index.counters.iter().zip(&thread.lost).zip(frames.values(place).skip(1));
            let amounts = &Vec::from_iter(amounts.map(|((&column, lost), (total, _))| {
                (column, lost.map_or(Ok(sign * i128::from(total)), Err))
            }));
            let start = (thread.tid, frames.start_ns(place));
            feed.emit(
                &index.origin,
                Event::Elsewhere { path, until: counted_from, start, amounts },
            );
        }
    }
}
