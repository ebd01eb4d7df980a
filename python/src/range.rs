//! A marker that is on.

use crate::fields::{self, OwnedField};
use crate::profiler::{Annotation, imported};
use crate::sites;
use crate::started::Started;
use pyo3::exceptions::PyRuntimeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString};
use rangemark::__ffi::{MadeDomain, collector, hub, published};
use rangemark_abi::field::Text;
use rangemark_abi::table::{Action, Event};
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

/// Decorated generators and coroutines that are running a step, on any thread.
static DRIVERS: AtomicIsize = AtomicIsize::new(0);

#[pyfunction]
pub(crate) fn count_drivers(change: isize) {
    DRIVERS.fetch_add(change, Relaxed);
}

/// False where no `with` block can be suspended for other work, which is quick to find out.
fn may_suspend(py: Python<'_>) -> PyResult<bool> {
    static RUNNING_LOOP: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    if RUNNING_LOOP.get(py).is_none() {
        let asyncio = imported(intern!(py, "asyncio"));
        let function = asyncio.and_then(|asyncio| asyncio.getattr("_get_running_loop").ok());
        function.into_iter().for_each(|function| _ = RUNNING_LOOP.set(py, function.unbind()));
    }
    let running = RUNNING_LOOP.get(py).map(|function| function.bind(py).call0()).transpose()?;
    Ok(DRIVERS.load(Relaxed) > 0 || running.is_some_and(|running| !running.is_none()))
}

/// For a domain's name and a range's: the file and line of a decorated function.
pub(crate) fn sources(py: Python<'_>) -> &Bound<'_, PyDict> {
    static SOURCES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    SOURCES.get_or_init(py, || PyDict::new(py).unbind()).bind(py)
}

enum Open {
    Token(u64, Option<Annotation>),
    /// What `_tasks.begin` gave.
    InTask(Py<PyAny>),
}

#[pyclass(frozen, module = "rangemark._native")]
pub(crate) struct Range {
    domain: &'static MadeDomain,
    name: Py<PyString>,
    fields: Vec<OwnedField>,
    /// The latest `with` block that is open, and earlier ones. No Python code runs under the lock.
    open: Mutex<(Option<Open>, Vec<Open>)>,
}

impl Range {
    pub(crate) fn new(
        domain: &'static MadeDomain,
        name: Py<PyString>,
        fields: Vec<OwnedField>,
    ) -> Self {
        Self { domain, name, fields, open: Mutex::default() }
    }

    /// The marker's file and line.
    fn source<'py>(&self, name: &Bound<'py, PyString>) -> PyResult<(Bound<'py, PyString>, u32)> {
        let py = name.py();
        if let Some(known) = sources(py).get_item((self.domain.name(), name))? {
            return known.extract();
        }
        let mut frame = py.import("sys")?.call_method0("_getframe")?;
        let is_ours = |name: Bound<'py, PyAny>| {
            PyResult::Ok(name.eq("rangemark._tasks")? || name.eq("rangemark._torch")?)
        };
        while is_ours(frame.getattr("f_globals")?.get_item("__name__")?)? {
            frame = frame.getattr("f_back")?;
        }
        Ok((
            frame.getattr("f_code")?.getattr("co_filename")?.cast_into()?,
            frame.getattr("f_lineno")?.extract()?,
        ))
    }

    /// Gives 0 if the domain has been switched off since the marker was made.
    fn deliver(&self, py: Python<'_>, annotation: &Option<Annotation>, action: Action) -> u64 {
        let Some(table) = (self.domain.level() > 0).then(collector).flatten() else { return 0 };
        if annotation.is_some() {
            hub().is_heard.store(1, Relaxed);
        }
        let name = self.name.bind(py);
        let site = sites::find(self.domain, name, &self.fields, || self.source(name).ok());
        match (site, fields::numbers(&self.fields)) {
            (Ok(site), Some((kinds, values))) if action == Action::Begin => {
                // SAFETY: the site has these fields' keys, and each of `kinds` has its value.
                unsafe { (table.markers.begin_with)(site, kinds, values.as_ptr()) }
            }
            (site, _) => fields::borrowed(py, &self.fields, |fields| {
                let text = site.is_err().then(|| fields::text(name));
                let text = text.as_ref().map_or(Text::NONE, |text| Text::new(text.as_bytes()));
                (table.markers.deliver)(
                    action,
                    &Event::new(site.unwrap_or_else(|unnamed| unnamed), text, fields),
                )
            }),
        }
    }

    pub(crate) fn mark(&self, py: Python<'_>) -> PyResult<()> {
        self.deliver(py, &Annotation::begin(self.name.bind(py)), Action::Mark);
        Ok(())
    }
}

#[pymethods]
impl Range {
    fn __enter__(this: &Bound<'_, Self>) -> PyResult<()> {
        static BEGIN: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let py = this.py();
        let in_task = may_suspend(py)?
            .then(|| BEGIN.import(py, "rangemark._tasks", "begin")?.call1((this,)))
            .transpose()?;
        let open = match in_task.filter(|open| !open.is_none()) {
            Some(open) => Open::InTask(open.unbind()),
            None => {
                let this = this.get();
                let annotation = Annotation::begin(this.name.bind(py));
                Open::Token(this.deliver(py, &annotation, Action::Begin), annotation)
            }
        };
        let (latest, earlier) =
            &mut *this.get().open.lock().unwrap_or_else(PoisonError::into_inner);
        earlier.extend(latest.replace(open));
        Ok(())
    }

    fn __exit__(
        this: &Bound<'_, Self>,
        _kind: &Bound<'_, PyAny>,
        _error: &Bound<'_, PyAny>,
        _traceback: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let open = {
            let (latest, earlier) =
                &mut *this.get().open.lock().unwrap_or_else(PoisonError::into_inner);
            std::mem::replace(latest, earlier.pop())
        };
        match open.ok_or_else(|| PyRuntimeError::new_err("this range has not been entered"))? {
            Open::Token(token, _annotation) => {
                _ = published().inspect(|table| (table.markers.end)(token))
            }
            Open::InTask(open) => drop(open.call_method0(this.py(), intern!(this.py(), "end"))?),
        }
        Ok(())
    }

    /// Starts the marker as a range that may be suspended. None if nothing started.
    fn _start(&self, py: Python<'_>) -> Option<Started> {
        let annotation = Annotation::begin(self.name.bind(py));
        Started::new(self.deliver(py, &annotation, Action::Start), annotation)
    }
}
