//! For the analyses' tests: a process whose events are written out by hand.

use crate::event::{Call, Event, Launch, Origin, Work};
use crate::feed::Feed;
use crate::names::{Fields, NodeId, Tree};
use crate::profile::Results;
use crate::{Format, Options, Profile};
use serde_json::Value;

pub(crate) struct Script {
    pub(crate) feed: Feed,
    pub(crate) origin: Origin,
}

impl Default for Script {
    fn default() -> Self {
        Self::new(&Options::default())
    }
}

impl Script {
    pub(crate) const THREAD: u32 = 1;

    pub(crate) fn new(options: &Options) -> Self {
        let mut feed = Feed::new(options, Default::default(), None, None);
        let number = feed.names.next_process();
        Self { feed, origin: Origin { number, has_gpu: true, ..Origin::default() } }
    }

    pub(crate) fn emit(&mut self, event: Event<'_>) {
        self.feed.emit(&self.origin, event);
    }

    /// The node of a path such as `solve/spmv`.
    pub(crate) fn node(&mut self, path: &str) -> NodeId {
        let tree = &mut self.feed.names.tree;
        path.split_terminator('/').fold(Tree::ROOT, |parent, name| {
            let label = tree.label("test", name);
            tree.child(parent, label)
        })
    }

    /// A call with no children.
    pub(crate) fn call_at([start, end]: [u64; 2]) -> Call<'static> {
        Call {
            start: (Self::THREAD, start),
            is_started: false,
            polled_ns: None,
            spans: &[],
            total_ns: end - start,
            self_ns: end - start,
            fields: &Fields::NONE,
            counters: &[],
            shares: &[],
        }
    }

    pub(crate) fn call(&mut self, path: &str, times: [u64; 2]) {
        let node = self.node(path);
        self.emit(Event::Call(node, &Self::call_at(times)));
    }

    /// A kernel whose launch is not known.
    pub(crate) fn kernel(&mut self, name: &str, [start, end]: [u64; 2]) -> Work {
        let [runtime, name] = ["test", name].map(|name| self.feed.names.name(name));
        let ns = Some(end - start);
        Work { runtime, name, start_ns: start, device_start_ns: start, ns, ..Work::default() }
    }

    pub(crate) fn launched(&mut self, path: &str, name: &str, at: u64, times: [u64; 2]) -> Work {
        let launch = Launch { node: Some(self.node(path)), thread: Self::THREAD, ns: Some(at) };
        Work { launch, queued_ns: Some(times[0].saturating_sub(at)), ..self.kernel(name, times) }
    }

    pub(crate) fn launch(&mut self, path: &str, name: &str, at: u64, times: [u64; 2]) {
        let work = self.launched(path, name, at, times);
        self.emit(Event::Work(&work));
    }

    /// Ends the work, and has the thread go through these paths, each from its time on.
    pub(crate) fn walk(&mut self, positions: &[(u64, &str)]) {
        self.feed.end_work();
        for &(ns, path) in positions {
            let node = self.node(path);
            self.emit(Event::Position { thread: Self::THREAD, node, ns });
        }
    }
}

/// Merges the scripts as if each script were a file.
pub(crate) fn merged_with(options: &Options, scripts: impl IntoIterator<Item = Script>) -> Profile {
    let mut all = Results::new(options);
    for mut script in scripts {
        script.feed.end_work();
        script.emit(Event::End { is_running: false, is_stale: false });
        all.merge(script.feed.finish().unwrap(), &[]).unwrap();
    }
    Profile::new(all, options)
}

pub(crate) fn merged(scripts: impl IntoIterator<Item = Script>) -> Profile {
    merged_with(&Options::default(), scripts)
}

pub(crate) fn report(profile: &Profile) -> Value {
    let mut text = Vec::new();
    profile.write(Format::Json, &mut text).unwrap();
    serde_json::from_slice(&text).unwrap()
}

pub(crate) fn answer(profile: &Profile, key: &str) -> Value {
    report(profile)[key].take()
}

pub(crate) fn column(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}
