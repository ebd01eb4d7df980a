//! `Domain.range` and `Domain.mark`, and the range that is off.
//!
//! They are written against the C API, as PyO3's wrapper of a call costs more than a whole range
//! that is off. Arguments are checked on or off, so switching on raises nothing new.

use crate::domain::Domain;
use crate::fields::{self, OwnedField};
use crate::range::Range;
use pyo3::exceptions::{PyRuntimeError, PyTypeError};
use pyo3::ffi::{self, Py_ssize_t, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple, PyType};
use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

/// What `range` gives while its domain is off. It is never freed.
static OFF: AtomicPtr<PyObject> = AtomicPtr::new(ptr::null_mut());

/// The arguments of a call with `METH_FASTCALL | METH_KEYWORDS`.
struct Call<'a, 'py> {
    domain: &'a Domain,
    positional: &'a [Bound<'py, PyAny>],
    keys: Option<Borrowed<'a, 'py, PyTuple>>,
    values: &'a [Bound<'py, PyAny>],
}

impl<'py> Call<'_, 'py> {
    #[inline(always)]
    fn is_sound(&self) -> bool {
        matches!(self.positional, [name] if name.is_exact_instance_of::<PyString>() || name.is_instance_of::<PyString>())
            && self.values.iter().all(fields::is_value)
    }

    fn range(&self) -> PyResult<Range> {
        let name = if let [name] = self.positional { name.cast::<PyString>().ok() } else { None };
        let name = name.ok_or_else(|| {
            PyTypeError::new_err("a marker takes its name as a str, and then fields as keywords")
        })?;
        let field =
            |(key, value): (Bound<'py, PyAny>, &Bound<'py, PyAny>)| match fields::is_value(value) {
                true => Ok(OwnedField::new(key.cast_into()?, value)),
                false => Err(fields::refusal(&key, value)),
            };
        let fields = self.keys.iter().flat_map(|keys| keys.iter()).zip(self.values).map(field);
        Ok(Range::new(self.domain.made, name.clone().unbind(), fields.collect::<PyResult<_>>()?))
    }

    #[cold]
    fn in_full(&self, is_mark: bool) -> *mut PyObject {
        Python::attach(|py| {
            let make = || match self.range()? {
                range if is_mark => range.mark(py).map(|()| py.None().into_ptr()),
                range => Py::new(py, range).map(Py::into_ptr),
            };
            let made = catch_unwind(AssertUnwindSafe(make));
            made.unwrap_or_else(|_| Err(PyRuntimeError::new_err("rangemark has panicked")))
                .unwrap_or_else(|error| {
                    error.restore(py);
                    ptr::null_mut()
                })
        })
    }
}

unsafe extern "C" fn marker<const IS_MARK: bool>(
    this: *mut PyObject,
    arguments: *const *mut PyObject,
    count: Py_ssize_t,
    keys: *mut PyObject,
) -> *mut PyObject {
    // SAFETY: Python holds its lock, has checked that `this` is a `Domain`, and lends `count` objects
    // and one more for each key. A `Bound` has the layout of a pointer, and none is dropped here.
    unsafe {
        let py = Python::assume_attached();
        let this = Borrowed::from_ptr(py, this);
        let keys = Borrowed::from_ptr_or_opt(py, keys).map(|keys| keys.cast_unchecked::<PyTuple>());
        let all = match count as usize + keys.map_or(0, |keys| keys.len()) {
            0 => &[],
            all => std::slice::from_raw_parts(arguments.cast(), all),
        };
        let (positional, values) = all.split_at(count as usize);
        let this = this.cast_unchecked::<Domain>();
        let call = Call { domain: this.get(), positional, keys, values };
        match call.is_sound() && !call.domain.made.switch.is_enabled() {
            true => ffi::Py_NewRef(if IS_MARK { ffi::Py_None() } else { OFF.load(Relaxed) }),
            false => call.in_full(IS_MARK),
        }
    }
}

unsafe extern "C" fn nothing(
    _: *mut PyObject,
    _: *mut *mut PyObject,
    _: Py_ssize_t,
) -> *mut PyObject {
    // SAFETY: Python holds its lock.
    unsafe { ffi::Py_NewRef(ffi::Py_None()) }
}

fn definition(
    name: &'static CStr,
    ml_meth: ffi::PyMethodDefPointer,
    ml_flags: i32,
    doc: &'static CStr,
) -> *mut ffi::PyMethodDef {
    Box::leak(Box::new(ffi::PyMethodDef {
        ml_name: name.as_ptr(),
        ml_meth,
        ml_flags,
        ml_doc: doc.as_ptr(),
    }))
}

pub(crate) fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let (py, class) = (module.py(), module.py().get_type::<Domain>());
    let markers: [(_, ffi::PyCFunctionFastWithKeywords, _); 2] = [
        (c"range", marker::<false>, c"range($self, name, /, **fields)\n--\n\nOne range, for a `with` statement. `flops` and `bytes` give rates."),
        (c"mark", marker::<true>, c"mark($self, name, /, **fields)\n--\n\nMarks an instant."),
    ];
    for (name, function, doc) in markers {
        let function = ffi::PyMethodDefPointer { PyCFunctionFastWithKeywords: function };
        let definition = definition(name, function, ffi::METH_FASTCALL | ffi::METH_KEYWORDS, doc);
        // SAFETY: the definition is never freed, and its flags are those of its function's type.
        let method = unsafe {
            Bound::from_owned_ptr_or_err(
                py,
                ffi::PyDescr_NewMethod(class.as_type_ptr(), definition),
            )
        };
        class.setattr(name, method?)?;
    }
    // A built-in function is not bound to its object, which saves `with` two allocations.
    let definition = definition(
        c"nothing",
        ffi::PyMethodDefPointer { PyCFunctionFast: nothing },
        ffi::METH_FASTCALL,
        c"",
    );
    // SAFETY: as above.
    let nothing = unsafe {
        Bound::from_owned_ptr_or_err(py, ffi::PyCFunction_New(definition, ptr::null_mut()))
    }?;
    let members = PyDict::new(py);
    ["__enter__", "__exit__"].into_iter().try_for_each(|name| members.set_item(name, &nothing))?;
    members.set_item("__slots__", ())?;
    members.set_item("__module__", "rangemark._native")?;
    let off = py.get_type::<PyType>().call1(("Range", (), members))?.call0()?;
    module.add("OFF", &off)?;
    OFF.store(off.into_ptr(), Relaxed);
    Ok(())
}
