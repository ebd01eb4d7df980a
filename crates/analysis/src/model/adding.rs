//! Where readers hand in calls and marks: through the sieve, to the totals and their parts.

use super::{Call, Calls, Event, Moment, NodeId, Number, Origin, Profile, Value};

impl Profile {
    /// The part of the totals that something belongs to, given its value of the field that splits
    /// them. `thread` and `rank` mean its own, unless the input has a field of that name.
    #[inline]
    pub(super) fn part(
        &mut self,
        origin: &Origin,
        thread: Option<u32>,
        field: Option<usize>,
    ) -> Option<usize> {
        let number = match self.by.as_deref()? {
            key @ ("thread" | "rank") if self.field_keys.contains(key) => return field,
            "thread" => thread?.into(),
            "rank" => origin.rank?,
            _ => return field,
        };
        Some(self.by_values.insert_full(Value::Number(Number::Integer(number.into()))).0)
    }

    /// Adds a range that ended.
    #[inline(always)]
    pub(crate) fn add_call(&mut self, node: NodeId, call: &Call<'_>) {
        let may_be_slow = self.slowest.as_mut().is_some_and(|slowest| slowest.count(node, call));
        let is_only_summed = self.sieve.is_none() && self.tap.is_none() && !self.tree.is_split;
        if is_only_summed && !may_be_slow && call.shares.is_empty() {
            self.tree.node_mut(node).totals.add(call);
        } else {
            self.route_call(node, call, may_be_slow);
        }
        self.release(call.fields);
    }

    #[inline(never)]
    fn route_call(&mut self, node: NodeId, call: &Call<'_>, may_be_slow: bool) {
        if self.sieve.is_none() || self.admits_call(node, call) {
            let by = self.part(call.origin, Some(call.start.0), call.fields.by);
            self.tree.update(node, by, |totals| totals.add(call));
            if let Some(by) = call.fields.by.filter(|_| call.origin.has_gpu) {
                for &(thread, from, until) in call.spans {
                    self.gpu.add_span((call.origin.number, node, thread), (from, until, by));
                }
            }
            for &(account, share) in call.shares {
                let sum = self.accounts[account].by_node.entry(node).or_default();
                *sum = sum.wrapping_add(share);
            }
            if may_be_slow {
                self.offer_as_slow(node, call);
            }
            if self.recursion.is_some() {
                self.note_recursion(node, call, Some(by));
            }
            self.emit(call.origin, Event::Call(node, call));
        } else {
            self.note_recursion(node, call, None);
        }
    }

    pub(crate) fn wants_single_calls(&self) -> bool {
        self.sieve.is_some() || self.tap.is_some() || self.slowest.is_some()
    }

    /// Whether a reader may sum this process's calls itself, and give only each one's duration.
    /// It still has to add a call that `Slowest::pass_over` refuses.
    pub(crate) fn only_sums(&self, origin: &Origin) -> bool {
        self.sieve.is_none() && self.tap.is_none() && !self.tree.is_split && origin.pass == 0
    }

    #[inline(always)]
    pub(crate) fn add_duration(&mut self, node: NodeId, ns: u64) {
        self.tree.node_mut(node).totals.add_duration(ns);
    }

    /// Adds the sums of calls whose durations have been given.
    pub(crate) fn add_calls_of_thread(
        &mut self,
        origin: &Origin,
        thread: u32,
        node: NodeId,
        calls: &Calls<'_>,
    ) {
        let totals = &mut self.tree.node_mut(node).totals;
        totals.add_calls(origin, calls);
        totals.add_to_thread(origin, thread, calls.total_ns);
    }

    /// Takes a call that is in some sums too. It counts only where a sieve leaves those out.
    pub(crate) fn show_call(&mut self, node: NodeId, call: &Call<'_>) {
        if self.sieve.is_some() {
            return self.add_call(node, call);
        }
        if self.slowest.as_mut().is_some_and(|slowest| slowest.count(node, call)) {
            self.offer_as_slow(node, call);
        }
        self.emit(call.origin, Event::Call(node, call));
        self.release(call.fields);
    }

    /// Likewise a mark.
    pub(crate) fn show_mark(&mut self, origin: &Origin, mark: Moment<'_>) {
        if self.sieve.is_some() {
            self.add_mark(origin, mark)
        } else {
            self.emit(origin, Event::Mark(mark))
        }
    }

    /// Adds calls that are known only by their sums, which no field splits.
    pub(crate) fn add_calls(&mut self, origin: &Origin, node: NodeId, calls: &Calls<'_>) {
        let by = self.part(origin, None, None);
        self.tree.update(node, by, |totals| totals.add_calls(origin, calls));
    }

    /// Adds what a thread counted from `start` on, to `path` and its ancestors below `until`.
    pub(crate) fn add_elsewhere(
        &mut self,
        origin: &Origin,
        [mut path, until]: [NodeId; 2],
        start: (u32, u64),
        amounts: impl Iterator<Item = (usize, Result<i128, usize>)> + Clone,
    ) {
        let is_admitted = path != until && self.admits(origin, Some(path), start.0, Some(start.1));
        while is_admitted && path != until {
            let node = self.tree.node_mut(path);
            amounts.clone().for_each(|(column, amount)| node.totals.add_elsewhere(column, amount));
            path = node.parent;
        }
    }

    /// Notes that a call was a start/stop range that was never polled.
    pub(crate) fn note_unpolled(
        &mut self,
        origin: &Origin,
        node: NodeId,
        thread: Option<u32>,
        field: Option<usize>,
    ) {
        let by = self.part(origin, thread, field);
        self.tree.update(node, by, |totals| totals.has_unpolled = true);
    }

    fn admits_moment(&self, origin: &Origin, moment: &Moment<'_>) -> bool {
        self.admits(
            origin,
            Some(self.tree.node(moment.node).parent),
            moment.thread,
            Some(moment.ns),
        )
    }

    /// Adds a range that never ended.
    pub(crate) fn add_open(&mut self, origin: &Origin, begin: Moment<'_>) {
        if self.admits_moment(origin, &begin) {
            let by = self.part(origin, Some(begin.thread), begin.fields.by);
            self.count_open(origin, begin.node, by, 1);
            self.emit(origin, Event::Open(begin));
        }
        self.release(begin.fields);
    }

    /// Adds such ranges that are known only by their number.
    pub(crate) fn add_opens(&mut self, origin: &Origin, node: NodeId, count: u64) {
        let by = self.part(origin, None, None);
        self.count_open(origin, node, by, count);
    }

    fn count_open(&mut self, origin: &Origin, node: NodeId, by: Option<usize>, count: u64) {
        if origin.pass == 0 && count > 0 {
            self.tree.update(node, by, |totals| totals.open = totals.open.saturating_add(count));
        }
    }

    pub(crate) fn add_mark(&mut self, origin: &Origin, mark: Moment<'_>) {
        if self.admits_moment(origin, &mark) {
            self.add_marks(origin, mark.node, 1);
            self.emit(origin, Event::Mark(mark));
        }
        self.release(mark.fields);
    }

    pub(crate) fn add_marks(&mut self, origin: &Origin, node: NodeId, count: u64) {
        let marks = &mut self.tree.node_mut(node).marks;
        *marks = marks.saturating_add(if origin.pass == 0 { count } else { 0 });
    }
}
