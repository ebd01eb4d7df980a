//! What one capture has counted.

use super::captured::{self, Tree};
use crate::testing::Row;
use std::collections::BTreeMap;
use std::string::String;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::vec::Vec;

/// A path's parent, and the domain and name of its innermost range.
type Key = (usize, String, String);

#[derive(Debug, Default)]
struct Node {
    key: Key,
    children: Vec<usize>,
    begun: u64,
    calls: u64,
}

#[derive(Debug, Default)]
struct Counts {
    nodes: Vec<Node>,
    known: BTreeMap<Key, usize>,
    disabled: Vec<Vec<u8>>,
}

impl Counts {
    fn path(&mut self, key: Key) -> usize {
        *self.known.entry(key).or_insert_with_key(|key| {
            let path = self.nodes.len();
            self.nodes[key.0].children.push(path);
            self.nodes.push(Node { key: key.clone(), ..Node::default() });
            path
        })
    }

    fn rows(&self) -> Vec<Row> {
        let (mut rows, mut pending) = (Vec::new(), std::vec![(0, Vec::new())]);
        while let Some((index, path)) = pending.pop() {
            let Node { key: (_, domain, _), children, begun, calls } = &self.nodes[index];
            let below = |&child: &usize| {
                (child, [&path[..], core::slice::from_ref(&self.nodes[child].key.2)].concat())
            };
            pending.extend(children.iter().rev().map(below));
            if *begun > 0 {
                rows.push(Row { path, domain: domain.clone(), calls: *calls, open: begun - calls });
            }
        }
        rows
    }
}

#[derive(Debug)]
struct Capture(Mutex<Counts>);

impl Capture {
    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Tree for Capture {
    fn set(&self, domain: &[u8], on: bool) {
        let disabled = &mut self.counts().disabled;
        disabled.retain(|other| other != domain);
        disabled.extend((!on).then(|| domain.into()));
    }

    fn is_on(&self, domain: &[u8]) -> bool {
        self.counts().disabled.iter().all(|other| other != domain)
    }

    fn begin(&self, parent: usize, domain: &str, name: &[u8]) -> usize {
        let mut counts = self.counts();
        let path = counts.path((parent, domain.into(), String::from_utf8_lossy(name).into()));
        counts.nodes[path].begun += 1;
        path
    }

    fn end(&self, path: usize) {
        self.counts().nodes[path].calls += 1;
    }

    fn moved(&self, path: usize, parent: usize) -> usize {
        let mut counts = self.counts();
        let (_, domain, name) = counts.nodes[path].key.clone();
        counts.path((parent, domain, name))
    }
}

pub(crate) fn capture(work: impl FnOnce()) -> Vec<Row> {
    let counts = Counts { nodes: std::vec![Node::default()], ..Counts::default() };
    let capture = Arc::new(Capture(Mutex::new(counts)));
    captured::within(capture.clone(), work);
    captured::unseen(|| capture.counts().rows())
}
