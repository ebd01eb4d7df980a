//! What PyTorch's profiler says of collectives.

use super::super::event::{Details, Event};
use crate::event::{Collective, Launch, Work};
use crate::feed::Feed;

/// An element's size, by its name in c10's `ScalarType`.
fn element_bytes(name: &str) -> Option<u64> {
    Some(match name {
        "Byte" | "Char" | "Bool" => 1,
        _ if name.starts_with("Float8") => 1,
        "Short" | "Half" | "BFloat16" | "UInt16" => 2,
        "Int" | "Float" | "ComplexHalf" | "UInt32" => 4,
        "Long" | "Double" | "ComplexFloat" | "UInt64" => 8,
        "ComplexDouble" => 16,
        _ => return None,
    })
}

/// Gives a kernel its operation, and the larger of its two buffers.
#[cold]
pub(super) fn describe(kernel: &mut Work, details: &Details<'_>, feed: &mut Feed) {
    let Some(name) = details.get::<String>("Collective name") else { return };
    let [sent, received] = ["In msg nelems", "Out msg nelems"].map(|key| details.get::<u64>(key));
    let element = details.get::<String>("dtype").and_then(|name| element_bytes(&name));
    kernel.bytes =
        sent.max(received).zip(element).and_then(|(count, bytes)| count.checked_mul(bytes));
    let ranks = details.get("Group size").unwrap_or(0);
    kernel.collective = Some(Collective { name: feed.names.name(&name), ranks });
}

/// gloo's operator lasts until the other ranks have done their part.
#[cold]
pub(super) fn of_gloo(event: &Event<'_>, [start, end]: [u64; 2], feed: &mut Feed) -> Work {
    let name = feed.names.name(&String::from_utf8_lossy(&event.name.0));
    let launch = Launch { node: None, thread: event.thread, ns: Some(start) };
    let is_of_two = [&b"gloo:send"[..], b"gloo:recv"].iter().any(|it| event.name.0.starts_with(it));
    let collective = (!is_of_two).then_some(Collective { name, ranks: 0 });
    Work { collective, ..Work::exchange(name, launch, end - start, [0; 2]) }
}
