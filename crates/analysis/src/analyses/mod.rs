//! The questions. Each consumes events, merges with its like from other files, and gives its answer
//! as a table or to the report's columns. To add one, write its file and a line in the list below.

pub(crate) mod histogram;
#[cfg(test)]
pub(crate) mod testing;

use crate::event::{Event, Origin};
use crate::names::{Names, NodeId, Places};
use crate::table::Table;
use crate::{Options, Profile};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

bitflags::bitflags! {
    /// What readers leave out unless it is needed, because it costs time or memory.
    #[derive(Clone, Copy, Default)]
    pub(crate) struct Needs: u8 {
        /// Every call by itself, and none in a reader's own sums.
        const EACH_CALL = 1;
        /// The calls that `wants_call` asks for, and those that a recording has besides its sums.
        const SOME_CALLS = 1 << 1;
        /// Every field of each call.
        const FIELDS = 1 << 2;
        /// Starts of work on the ranges' clock, and each call of a runtime with its launch.
        const TIMES = 1 << 3;
        /// [`Event::Position`].
        const POSITIONS = 1 << 4;
        /// [`Event::Sample`].
        const TIMELINE = 1 << 5;
        /// Whether each process still runs.
        const LIVENESS = 1 << 6;
    }
}

/// What comes with an event.
pub(crate) struct Context<'a> {
    pub(crate) origin: &'a Origin,
    pub(crate) names: &'a mut Names,
    /// Events that are put here go to every analysis next.
    pub(crate) derived: &'a mut Vec<Event<'static>>,
}

/// A totals file holds what an analysis serializes, so the names of those members are the file's format.
pub(crate) trait Analysis: Default + Serialize + DeserializeOwned {
    fn new(_: &Options) -> Self {
        Self::default()
    }

    fn needs(&self) -> Needs {
        Needs::empty()
    }

    /// Whether a call that a reader would only sum has to come whole.
    #[inline(always)]
    fn wants_call(&self, _: NodeId, _ns: u64) -> bool {
        false
    }

    /// All that the reader's fast path says of a call before it gives the sums. An event would cost every analysis a branch.
    #[inline(always)]
    fn on_duration(&mut self, _: &Origin, _: NodeId, _start: (u32, u64), _ns: u64) {}

    /// Should be inlined, and should only choose what to call.
    fn on_event(&mut self, event: &Event<'_>, context: &mut Context<'_>);

    /// Adds the results of other files. None at an index that leads nowhere.
    fn merge(&mut self, other: Self, places: &Places) -> Option<()>;

    /// Called once every file has been merged.
    fn finish(&mut self, _: &Names) {}

    fn table(&self, _: &Profile) -> Option<Table> {
        None
    }
}

macro_rules! analyses {
    ($($name:ident: $type:ident,)*) => {
        #[derive(Default, Serialize, Deserialize)]
        #[serde(default)]
        pub(crate) struct Analyses {
            $(pub(crate) $name: $name::$type,)*
        }

        impl Analyses {
            pub(crate) fn new(options: &Options) -> Self {
                Self { $($name: Analysis::new(options),)* }
            }

            pub(crate) fn needs(&self) -> Needs {
                Needs::empty() $(| self.$name.needs())*
            }

            #[inline(always)]
            pub(crate) fn wants_call(&self, node: NodeId, ns: u64) -> bool {
                false $(|| self.$name.wants_call(node, ns))*
            }

            #[inline(always)]
            pub(crate) fn on_duration(&mut self, origin: &Origin, node: NodeId, start: (u32, u64), ns: u64) {
                $(self.$name.on_duration(origin, node, start, ns);)*
            }

            #[inline(always)]
            pub(crate) fn on_event(&mut self, event: &Event<'_>, context: &mut Context<'_>) {
                $(self.$name.on_event(event, context);)*
            }

            pub(crate) fn merge(&mut self, other: Self, places: &Places) -> Option<()> {
                $(self.$name.merge(other.$name, places)?;)*
                Some(())
            }

            pub(crate) fn finish(&mut self, names: &Names) {
                $(self.$name.finish(names);)*
            }

            pub(crate) fn tables(&self, profile: &Profile) -> Vec<Table> {
                [$(self.$name.table(profile),)*].into_iter().flatten().collect()
            }
        }

        $(pub(crate) mod $name;)*
    };
}

analyses! {
    totals: PathTotals,
    slowest: Slowest,
    slowest_launches: SlowestLaunches,
    examples: Examples,
    stacks: Stacks,
    budget: Budget,
    idle: Idle,
    launches: Launches,
    memory: Memory,
    runtime_calls: RuntimeCalls,
    collectives: Collectives,
    balance: Balance,
    samples: Samples,
    elapsed: Elapsed,
    overlap: Overlap,
}
