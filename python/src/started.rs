//! A range that is on the thread's stack only while its task runs.

use pyo3::prelude::*;
use rangemark::__ffi::table;

#[pyclass(module = "rangemark._native")]
pub(crate) struct Started {
    /// 0 once it has stopped.
    handle: u64,
    /// The address of its path, which lasts. 0 until it has been resumed.
    path: usize,
}

impl Started {
    pub(crate) fn new(handle: u64) -> Option<Self> {
        (handle != 0).then_some(Self { handle, path: 0 })
    }
}

#[pymethods]
impl Started {
    /// Makes it the parent of this thread's ranges, also after it has stopped. Gives a token for `leave`.
    fn enter(&mut self) -> u64 {
        if self.handle == 0 {
            // SAFETY: the path is null, or came from this table.
            return unsafe { (table().enter)(std::ptr::with_exposed_provenance(self.path)) };
        }
        let token = (table().resume)(self.handle);
        if self.path == 0 && token != 0 {
            self.path = (table().path)().expose_provenance();
        }
        token
    }

    #[staticmethod]
    fn leave(token: u64) {
        (table().end)(token);
    }

    fn stop(&mut self) {
        if self.handle != 0 {
            (table().stop)(std::mem::take(&mut self.handle));
        }
    }
}
