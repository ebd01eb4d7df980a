//! `rangemark._native`. `rangemark/_native.pyi` says what Python sees of it.

mod domain;
mod fields;
mod gate;
mod profiler;
mod range;
mod sites;
mod started;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use std::io::ErrorKind;
use std::path::PathBuf;

/// A window that is being recorded.
#[pyclass(module = "rangemark._native")]
struct Window(Option<rangemark::Recording>);

#[pymethods]
impl Window {
    #[new]
    #[pyo3(signature = (directory, host = None))]
    fn open(directory: PathBuf, host: Option<[u32; 3]>) -> PyResult<Self> {
        let join = |host| rangemark::__ffi::join_window(&directory, &host);
        host.map_or_else(|| rangemark::record(&directory), join).map(Some).map(Self).map_err(
            |error| match error.kind() {
                ErrorKind::ResourceBusy | ErrorKind::Unsupported => {
                    PyRuntimeError::new_err(error.to_string())
                }
                _ => error.into(),
            },
        )
    }

    /// What a worker gives as `host` to be part of this window.
    fn invitation(&self) -> Option<[u32; 3]> {
        let mut invitation = [0; 3];
        (rangemark::__ffi::published()?.invite)(&mut invitation).then_some(invitation)
    }

    fn close(&mut self) {
        self.0 = None;
    }
}

/// Finishes the recording as `exit` would.
#[pyfunction]
fn conclude() {
    rangemark::__ffi::published().inspect(|table| (table.conclude)());
}

#[pymodule(gil_used = false)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<domain::Domain>()?;
    module.add_class::<range::Range>()?;
    module.add_class::<started::Started>()?;
    module.add_class::<Window>()?;
    module.add_function(wrap_pyfunction!(conclude, module)?)?;
    module.add_function(wrap_pyfunction!(range::count_drivers, module)?)?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    gate::install(module)
}
