//! The kinds of work that a recording describes, and those that version 1 only numbered.

use crate::event::Class;
use crate::feed::Feed;
use crate::names::NameId;
use rangemark_format::work::{CALL_DETAILS, COPY_DETAILS, KERNEL_DETAILS, SCRATCH_DETAILS};

/// More details than this are left out.
const MAX_DETAILS: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct WorkKind {
    /// None if a later release has added the class.
    pub(super) class: Option<Class>,
    pub(super) runtime: NameId,
    pub(super) name: Option<NameId>,
    /// For each detail of a record, its place in `Work::details` if it has one.
    pub(super) places: [Option<u8>; MAX_DETAILS],
}

fn known_details(class: Option<Class>) -> &'static [&'static str] {
    match class {
        Some(Class::Kernel | Class::OwnKernel) => &KERNEL_DETAILS,
        Some(Class::Copy) => &COPY_DETAILS,
        Some(Class::Scratch) => &SCRATCH_DETAILS,
        Some(Class::Call | Class::Wait) => &CALL_DETAILS,
        Some(Class::Memory | Class::Exchange) | None => &[],
    }
}

impl WorkKind {
    pub(super) fn parse(runtime: NameId, text: &str, feed: &mut Feed) -> Self {
        let mut words = text.split(' ');
        let class = words.next().and_then(Class::from_word);
        let name = words.next().map(|name| feed.names.name(name));
        let place = |word| known_details(class).iter().position(|known| *known == word);
        let places = std::array::from_fn(|_| words.next().and_then(place).map(|place| place as u8));
        Self { class, runtime, name, places }
    }

    /// Version 1 gave each kind all the details that are known for its class, in their order.
    pub(super) fn of_version_1(runtime: NameId, number: u64) -> Self {
        let classes = [Class::Kernel, Class::Copy, Class::Memory, Class::Scratch, Class::Call];
        let class = classes.get(number as usize).copied();
        let places =
            std::array::from_fn(|at| (at < known_details(class).len()).then_some(at as u8));
        Self { class, runtime, name: None, places }
    }
}

/// The name of the runtime that version 1 gave this number.
pub(super) fn runtime_of_version_1(number: u64) -> std::borrow::Cow<'static, str> {
    let known = ["nvidia", "amd"].get(number as usize);
    known.map_or_else(|| format!("runtime {number}").into(), |&name| name.into())
}
