//! A span's counter deltas, put where other layers can read them.

use crate::SpanCounters;
use crate::client::join::table;
use crate::format::MAX_COUNTERS;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::boxed::Box;
use tracing_subscriber::registry::ExtensionsMut;

/// The counters at the edge that this thread has just passed, if there are any.
pub(super) struct Reading(Option<Box<[Option<u64>; MAX_COUNTERS]>>);

impl Reading {
    pub(super) const NONE: Self = Self(None);

    /// Only after a range has begun, since by then it is settled whether there are counters.
    #[inline(always)]
    pub(super) fn take() -> Self {
        static HAS_NO_COUNTERS: AtomicBool = AtomicBool::new(false);
        if HAS_NO_COUNTERS.load(Relaxed) {
            return Self::NONE;
        }
        let values = (table().counter_name)(0).get().map(|_| Self::values());
        if values.is_none() {
            HAS_NO_COUNTERS.store(true, Relaxed);
        }
        Self(values)
    }

    fn values() -> Box<[Option<u64>; MAX_COUNTERS]> {
        let mut values = [0; MAX_COUNTERS];
        // SAFETY: the array has the capacity given.
        let counting = unsafe { (table().counters)(values.as_mut_ptr(), MAX_COUNTERS) };
        Box::new(core::array::from_fn(|index| {
            (counting >> index & 1 != 0).then_some(values[index])
        }))
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Adds what was counted from this reading to the edge just passed.
    pub(super) fn add_to(self, mut extensions: ExtensionsMut<'_>) {
        let Some(before) = self.0 else { return };
        if extensions.get_mut::<SpanCounters>().is_none() {
            let names = (0..MAX_COUNTERS).map_while(|index| (table().counter_name)(index).get());
            extensions.insert(SpanCounters(
                names.map(|name| (str::from_utf8(name).unwrap_or_default(), Some(0))).collect(),
            ));
        }
        let sums =
            extensions.get_mut::<SpanCounters>().into_iter().flat_map(|counters| &mut counters.0);
        for (((_, sum), before), after) in sums.zip(*before).zip(*Self::values()) {
            *sum = (|| Some((*sum)? + after?.checked_sub(before?)?))();
        }
    }
}
