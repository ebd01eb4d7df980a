//! `RANGEMARK_KERNEL`: the kernels whose counters are measured.
//!
//! A report takes a kernel that has no values for one that did not match. So when a matching kernel
//! goes unmeasured, the counters have to be told.

use crate::launches::lock;
use foldhash::HashMap;
use rangemark_collector::devices::{self, Journal};
use rangemark_sys::env::path;
use rangemark_vocabulary::kernels::{demangled, is_communication};
use regex_lite::Regex;
use std::sync::{Mutex, OnceLock};

pub(crate) struct KernelFilter {
    /// None if the text is no pattern. Then no kernel matches.
    pattern: Option<Regex>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By a kernel's symbol.
    answers: HashMap<Box<[u8]>, bool>,
    counters: Vec<String>,
    /// Why a matching kernel was not measured.
    loss: Option<String>,
}

impl KernelFilter {
    /// None if every kernel is to be measured.
    pub(crate) fn get() -> Option<&'static Self> {
        static FILTER: OnceLock<Option<KernelFilter>> = OnceLock::new();
        let read = || {
            let pattern = Regex::new(&String::from_utf8_lossy(&path(c"RANGEMARK_KERNEL")?));
            let complain = |error: &_| {
                devices::complain(&format_args!(
                    "no kernel is measured, as RANGEMARK_KERNEL is not a pattern: {error}"
                ));
            };
            Some(Self { pattern: pattern.inspect_err(complain).ok(), state: Mutex::default() })
        };
        FILTER.get_or_init(read).as_ref()
    }

    pub(crate) fn matches(&self, symbol: &[u8]) -> bool {
        let (Some(pattern), answers) = (&self.pattern, &mut lock(&self.state).answers) else {
            return false;
        };
        answers.get(symbol).copied().unwrap_or_else(|| {
            let answer = pattern.is_match(&demangled(&String::from_utf8_lossy(symbol)));
            answers.insert(symbol.into(), answer);
            answer
        })
    }
}

/// Measured kernels run one at a time. Those that wait for other ranks could then hang, so they have to be asked for.
/// A kernel whose symbol is not known matches no pattern.
pub(crate) fn is_measured(symbol: Option<&[u8]>) -> bool {
    match KernelFilter::get() {
        Some(filter) => symbol.is_some_and(|symbol| filter.matches(symbol)),
        None => !symbol.is_some_and(|symbol| is_communication(&String::from_utf8_lossy(symbol))),
    }
}

/// Declares a counter of kernels, with the pattern that limits it.
pub(crate) fn declare(journal: &Journal, name: &str, unit: &str, is_additive: bool) {
    journal.declare(name, unit, is_additive);
    if let Some(KernelFilter { pattern: Some(pattern), state }) = KernelFilter::get() {
        let mut state = lock(state);
        journal.restrict(name, pattern.as_str());
        state.loss.iter().for_each(|reason| journal.unavailable(name, reason));
        state.counters.push(name.into());
    }
}

/// Says that a kernel which may match has no values.
pub(crate) fn missed(journal: &Journal, reason: &str) {
    let state = KernelFilter::get().map(|filter| lock(&filter.state));
    if let Some(mut state) = state.filter(|state| state.loss.is_none()) {
        state.counters.iter().for_each(|name| journal.unavailable(name, reason));
        state.loss = Some(reason.into());
    }
}
