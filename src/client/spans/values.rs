//! The values of an ordinary span or event, kept until the collector is given them as fields.

use core::fmt::Debug;
use rangemark_abi::field::{Field, ToValue, Value};
use std::string::String;
use std::vec::Vec;
use tracing_core::field::{self, Visit};

enum Owned {
    Unsigned(u64),
    Signed(i64),
    Float(f64),
    Bool(bool),
    Text(String),
}

impl ToValue for Owned {
    fn to_value(&self) -> Value<'_> {
        match self {
            Self::Unsigned(value) => value.to_value(),
            Self::Signed(value) => value.to_value(),
            Self::Float(value) => value.to_value(),
            Self::Bool(value) => value.to_value(),
            Self::Text(value) => value.to_value(),
        }
    }
}

#[derive(Default)]
pub(super) struct Values {
    values: Vec<(&'static str, Owned)>,
    /// How many values have been set so far.
    pub(super) edits: u64,
}

impl Values {
    pub(super) fn fields(&self) -> impl Iterator<Item = Field<'_>> {
        self.values.iter().map(|(key, value)| Field::new(key, value))
    }

    /// The value of this key, if it is a text that is not empty.
    pub(super) fn text(&self, key: &str) -> Option<&str> {
        self.values.iter().find_map(|value| match value {
            (its, Owned::Text(text)) if *its == key && !text.is_empty() => Some(&**text),
            _ => None,
        })
    }

    /// Takes out an event's message.
    pub(super) fn take_message(&mut self) -> Option<String> {
        let index =
            self.values.iter().position(|value| matches!(value, ("message", Owned::Text(_))))?;
        if let (_, Owned::Text(message)) = self.values.remove(index) { Some(message) } else { None }
    }

    fn set(&mut self, field: &field::Field, value: Owned) {
        self.edits += 1;
        match self.values.iter_mut().find(|(key, _)| *key == field.name()) {
            Some((_, place)) => *place = value,
            None => self.values.push((field.name(), value)),
        }
    }
}

impl Visit for Values {
    fn record_u64(&mut self, field: &field::Field, value: u64) {
        self.set(field, Owned::Unsigned(value));
    }

    fn record_i64(&mut self, field: &field::Field, value: i64) {
        self.set(field, Owned::Signed(value));
    }

    fn record_f64(&mut self, field: &field::Field, value: f64) {
        self.set(field, Owned::Float(value));
    }

    fn record_bool(&mut self, field: &field::Field, value: bool) {
        self.set(field, Owned::Bool(value));
    }

    fn record_str(&mut self, field: &field::Field, value: &str) {
        self.set(field, Owned::Text(value.into()));
    }

    fn record_debug(&mut self, field: &field::Field, value: &dyn Debug) {
        self.set(field, Owned::Text(std::format!("{value:?}")));
    }
}
