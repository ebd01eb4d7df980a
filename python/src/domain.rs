//! `rangemark.Domain`, but for its markers, which are in `gate`.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyTuple, PyType};
use rangemark::__ffi::MadeDomain;

/// One library's switch, called `name` in reports and switched by the environment's `variable`.
///
/// Domains of one name share one switch across the process, also with Rust and C.
#[pyclass(frozen, module = "rangemark")]
pub(crate) struct Domain {
    pub(crate) made: &'static MadeDomain,
    variable: String,
}

#[pymethods]
impl Domain {
    /// A switch is never freed, so each name gets only one domain.
    #[new]
    fn get(py: Python<'_>, name: &str, variable: &str) -> PyResult<Py<Self>> {
        static ALL: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
        let all = ALL.get_or_init(py, || PyDict::new(py).unbind()).bind(py);
        let refusal =
            || PyValueError::new_err("a domain's variable needs a name of 1 to 255 bytes");
        MadeDomain::takes(variable).then_some(()).ok_or_else(refusal)?;
        if let Some(known) = all.get_item(name)? {
            return Ok(known.cast_into()?.unbind());
        }
        let made = Box::leak(MadeDomain::new(name, variable).ok_or_else(refusal)?.into());
        let domain = Py::new(py, Self { made, variable: variable.into() })?;
        // Another thread may have come first.
        Ok(all.call_method1("setdefault", (name, domain))?.cast_into()?.unbind())
    }

    /// The domain's name in reports.
    #[getter]
    fn name(&self) -> &str {
        self.made.name()
    }

    /// Switches the markers on. This beats every variable.
    fn enable(&self) {
        self.made.switch.enable();
    }

    /// Switches the markers off. Ranges that are open still end.
    fn disable(&self) {
        self.made.switch.disable();
    }

    /// Whether the markers are on.
    fn is_enabled(&self) -> bool {
        self.made.switch.is_enabled()
    }

    /// Decorates a function, coroutine or generator, so that each call is one range.
    #[pyo3(signature = (function = None, /, *, name = None))]
    fn instrument<'py>(
        this: Bound<'py, Self>,
        function: Option<Bound<'py, PyAny>>,
        name: Option<String>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let decorator =
            this.py().import("rangemark._decorator")?.call_method1("decorator", (&this, name))?;
        function.map_or(Ok(decorator.clone()), |function| decorator.call1((function,)))
    }

    /// Records the source location of the ranges of this name.
    fn _locate<'py>(
        &self,
        name: Bound<'py, pyo3::types::PyString>,
        file: Bound<'py, pyo3::types::PyString>,
        line: u32,
    ) -> PyResult<()> {
        crate::range::sources(name.py()).set_item((self.name(), name), (file, line))
    }

    fn __reduce__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyType>, Bound<'py, PyTuple>)> {
        Ok((py.get_type::<Self>(), (self.name(), &self.variable).into_pyobject(py)?))
    }

    fn __repr__(&self) -> String {
        format!("Domain({:?}, {:?})", self.name(), self.variable)
    }
}
