//! A range that is on the thread's stack only while its task runs.

use crate::profiler::Annotation;
use pyo3::prelude::*;
use rangemark::__ffi::published;
use std::sync::{Mutex, PoisonError};

struct State {
    /// 0 once the range has stopped.
    handle: u64,
    /// The address of the range's path, which is never freed. 0 until the range has been resumed.
    path: usize,
    annotation: Option<Annotation>,
}

/// Threads may share the range through a context variable. No Python code runs under its lock.
#[pyclass(frozen, module = "rangemark._native")]
pub(crate) struct Started(Mutex<State>);

impl Started {
    pub(crate) fn new(handle: u64, annotation: Option<Annotation>) -> Option<Self> {
        let state = State { handle, path: 0, annotation };
        (handle != 0 || state.annotation.is_some()).then(|| Self(state.into()))
    }
}

#[pymethods]
impl Started {
    /// Makes the range the parent of this thread's ranges, also after it has stopped. Gives a token for `leave`.
    fn enter(&self) -> u64 {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(table) = published() else { return 0 };
        if state.handle == 0 {
            // SAFETY: the path is null, or came from this table.
            return unsafe { (table.markers.enter)(std::ptr::with_exposed_provenance(state.path)) };
        }
        // SAFETY: the handle came from this table, and stopping clears it under the lock.
        let token = unsafe { (table.markers.resume)(state.handle) };
        if state.path == 0 && token != 0 {
            state.path = (table.markers.path)().expose_provenance();
        }
        token
    }

    #[staticmethod]
    fn leave(token: u64) {
        published().inspect(|table| (table.markers.end)(token));
    }

    fn stop(&self) {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the handle came from this table, and is used up here.
        published()
            .inspect(|table| unsafe { (table.markers.stop)(std::mem::take(&mut state.handle)) });
        let annotation = state.annotation.take();
        drop(state);
        drop(annotation);
    }
}
