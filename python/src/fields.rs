//! Python's values as fields.

use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyString};
use rangemark_abi::field::{Field, Text, ToValue, Value};
use rangemark_abi::site::{Kinds, MAX_VALUES};
use std::borrow::Cow;

/// Whether an object may be a field's value: text, or a number of any library. This runs none of its code.
#[inline(always)]
pub(crate) fn is_value(value: &Bound<'_, PyAny>) -> bool {
    // SAFETY: the object is live.
    value.is_exact_instance_of::<pyo3::types::PyInt>()
        || unsafe { ffi::PyNumber_Check(value.as_ptr()) != 0 }
        || value.is_instance_of::<PyString>()
}

pub(crate) fn refusal(key: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> PyErr {
    PyTypeError::new_err(format!(
        "the field {key} is of {}; a field is a number or a str",
        value.get_type()
    ))
}

enum Held {
    Number(u32, u64),
    Text(Py<PyString>),
}

/// A key, and the value that it had when its marker was made.
pub(crate) struct OwnedField(pub(crate) Py<PyString>, Held);

impl OwnedField {
    /// Never fails, as a program must not meet an error only because it is being recorded.
    pub(crate) fn new(key: Bound<'_, PyString>, value: &Bound<'_, PyAny>) -> Self {
        let number =
            |value: &dyn ToValue| Held::Number(value.to_value().kind, value.to_value().bits);
        // SAFETY: the object is live.
        let is_whole = unsafe { ffi::PyIndex_Check(value.as_ptr()) != 0 };
        let held = if let Ok(text) = value.cast::<PyString>() {
            Held::Text(text.clone().unbind())
        } else if let Ok(flag) = value.cast::<PyBool>() {
            number(&flag.is_true())
        } else if is_whole && let Ok(whole) = value.extract::<i64>() {
            number(&whole)
        } else if is_whole && let Ok(whole) = value.extract::<u64>() {
            number(&whole)
        } else {
            number(&value.extract::<f64>().unwrap_or(f64::NAN))
        };
        Self(key.unbind(), held)
    }
}

/// A lone surrogate becomes U+FFFD.
pub(crate) fn text<'a>(text: &'a Bound<'_, PyString>) -> Cow<'a, str> {
    text.to_string_lossy()
}

/// The types and values, if the fields are a few numbers.
pub(crate) fn numbers(fields: &[OwnedField]) -> Option<(Kinds, [u64; MAX_VALUES])> {
    let (mut kinds, mut values) = (0, [0; MAX_VALUES]);
    for (index, OwnedField(_, held)) in fields.iter().enumerate() {
        let (Held::Number(kind, bits), value) = (held, values.get_mut(index)?) else { return None };
        (kinds, *value) = (kinds | (kind + 1) << (4 * index), *bits);
    }
    Some((kinds, values))
}

/// Gives `work` the fields as the collector takes them.
pub(crate) fn borrowed<R>(
    py: Python<'_>,
    fields: &[OwnedField],
    work: impl FnOnce(&[Field<'_>]) -> R,
) -> R {
    let texts = Vec::from_iter(fields.iter().map(|OwnedField(key, held)| match held {
        Held::Text(value) => (text(key.bind(py)), text(value.bind(py))),
        Held::Number(..) => (text(key.bind(py)), Cow::Borrowed("")),
    }));
    let fields = fields.iter().zip(&texts).map(|(OwnedField(_, held), (key, text))| Field {
        key: Text::new(key.as_bytes()),
        value: if let Held::Number(kind, bits) = *held {
            Value::number(kind, bits)
        } else {
            str::to_value(text)
        },
    });
    work(&Vec::from_iter(fields))
}
