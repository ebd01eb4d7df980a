//! A range's annotation in the trace of `torch.profiler`.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString};

/// A module, if the program has imported it.
pub(crate) fn imported<'py>(name: &Bound<'py, PyString>) -> Option<Bound<'py, PyAny>> {
    static MODULES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    MODULES.import(name.py(), "sys", "modules").ok()?.get_item(name).ok()?
}

/// The annotation ends when dropped. A PyTorch that works otherwise gets no annotation, and the program no exception.
pub(crate) struct Annotation(Py<PyAny>);

impl Annotation {
    /// None unless the profiler is running.
    pub(crate) fn begin(name: &Bound<'_, PyString>) -> Option<Self> {
        static ANNOTATE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let py = name.py();
        let profiler = imported(intern!(py, "torch.autograd.profiler"))?;
        profiler
            .getattr(intern!(py, "_is_profiler_enabled"))
            .ok()?
            .is_truthy()
            .ok()?
            .then_some(())?;
        let annotation =
            ANNOTATE.import(py, "rangemark._torch", "annotate").ok()?.call1((name,)).ok()?;
        (!annotation.is_none()).then(|| Self(annotation.unbind()))
    }
}

impl Drop for Annotation {
    fn drop(&mut self) {
        Python::try_attach(|py| {
            _ = self.0.call_method1(py, intern!(py, "__exit__"), (py.None(), py.None(), py.None()))
        });
    }
}
