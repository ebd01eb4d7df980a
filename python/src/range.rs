//! A marker that is on.

use crate::fields::{self, OwnedField};
use crate::profiler::{Annotation, imported};
use crate::started::Started;
use pyo3::exceptions::PyRuntimeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString};
use rangemark::__ffi::{MadeDomain, table};
use rangemark_abi::field::Text;
use rangemark_abi::table::Event;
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

    /// Where it stands. That takes long to find, and the collector needs it once for each name.
    fn source<'py>(
        &self,
        name: &Bound<'py, PyString>,
    ) -> PyResult<Option<(Bound<'py, PyString>, u32)>> {
        static SEEN: [AtomicIsize; 1024] = [const { AtomicIsize::new(0) }; 1024];
        let (py, window) = (name.py(), (table().window)());
        let hash =
            name.hash()? ^ (std::ptr::from_ref(self.domain).addr() ^ window as usize) as isize;
        if SEEN[hash as usize % SEEN.len()].swap(hash, Relaxed) == hash {
            return Ok(None);
        }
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
        Ok(Some((
            frame.getattr("f_code")?.getattr("co_filename")?.cast_into()?,
            frame.getattr("f_lineno")?.extract()?,
        )))
    }

    /// None if the domain has been switched off since.
    fn deliver<R>(
        &self,
        py: Python<'_>,
        annotation: &Option<Annotation>,
        call: unsafe extern "C" fn(*const Event<'_>) -> R,
    ) -> Option<R> {
        let (site, name) = (self.domain.site(annotation.is_some())?, self.name.bind(py));
        let source = self.source(name).ok().flatten();
        let (name, file) =
            (fields::text(name), source.as_ref().map(|(file, _)| fields::text(file)));
        Some(fields::borrowed(py, &self.fields, |fields| {
            let file = file.as_ref().map_or(Text::NONE, |file| Text::new(file.as_bytes()));
            let line = source.as_ref().map_or(0, |(_, line)| *line);
            // SAFETY: the site came from the table that has `call`, and the rest is borrowed.
            unsafe {
                call(&Event { file, line, ..Event::new(site, Text::new(name.as_bytes()), fields) })
            }
        }))
    }

    pub(crate) fn mark(&self, py: Python<'_>) -> PyResult<()> {
        self.deliver(py, &Annotation::begin(self.name.bind(py)), table().mark);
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
                Open::Token(
                    this.deliver(py, &annotation, table().begin_with).unwrap_or(0),
                    annotation,
                )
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
            Open::Token(token, _annotation) => (table().end)(token),
            Open::InTask(open) => drop(open.call_method0(this.py(), intern!(this.py(), "end"))?),
        }
        Ok(())
    }

    /// As a range that may be suspended. None if nothing started.
    fn _start(&self, py: Python<'_>) -> Option<Started> {
        let annotation = Annotation::begin(self.name.bind(py));
        Started::new(self.deliver(py, &annotation, table().start)?, annotation)
    }
}
