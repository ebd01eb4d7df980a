//! The fields of a call: those that totals use, and all of them for whoever shows single calls.

use super::Names;
use crate::event::{Number, Precision, Value};

/// The field that says which [`Precision`] an operator's flops have.
pub(crate) const ELEMENT_TYPE: &str = "element type";

/// The fields of a call that the report uses.
#[derive(Clone, Copy, Default)]
pub(crate) struct Fields {
    pub(crate) flops: Option<Number>,
    pub(crate) bytes: Option<Number>,
    /// The precision of the flops, if they were counted from an operator's shapes.
    pub(crate) precision: Option<Precision>,
    /// An index into `Names::by_values`.
    pub(crate) by: Option<usize>,
    /// The index of the list of all the call's fields, if such lists are kept.
    pub(crate) list: Option<u32>,
}

impl Fields {
    #[cfg(test)]
    pub(crate) const NONE: Self =
        Self { flops: None, bytes: None, precision: None, by: None, list: None };

    /// These fields, and the `earlier` fields that they do not replace. The list stays that of `earlier`.
    pub(crate) fn or(self, earlier: Self) -> Self {
        Self {
            flops: self.flops.or(earlier.flops),
            bytes: self.bytes.or(earlier.bytes),
            precision: self.precision.or(earlier.precision),
            by: self.by.or(earlier.by),
            list: earlier.list,
        }
    }
}

pub(crate) type FieldList = Vec<(Box<str>, Value)>;

/// Every field of the calls that have not been added yet.
#[derive(Default)]
pub(crate) struct FieldLists {
    lists: Vec<FieldList>,
    free: Vec<u32>,
}

impl FieldLists {
    /// A later value for a key replaces the earlier one.
    pub(crate) fn set(&mut self, list: &mut Option<u32>, key: &str, value: Value) {
        let index = *list.get_or_insert_with(|| self.free.pop().unwrap_or(self.lists.len() as u32));
        let fields = crate::slot(&mut self.lists, index as usize);
        fields.retain(|(other, _)| **other != *key);
        fields.push((key.into(), value));
    }

    /// Moves the fields of `later` into `list`.
    pub(crate) fn merge(&mut self, list: &mut Option<u32>, later: Option<u32>) {
        for (key, value) in later.map(|later| self.take(later)).unwrap_or_default() {
            self.set(list, &key, value);
        }
    }

    fn take(&mut self, list: u32) -> FieldList {
        self.free.push(list);
        std::mem::take(&mut self.lists[list as usize])
    }
}

impl Names {
    /// Every field of a range or mark, while it is being added.
    pub(crate) fn all_fields(&self, fields: &Fields) -> &[(Box<str>, Value)] {
        let both = fields.list.zip(self.field_lists.as_ref());
        both.map_or(&[], |(list, all)| &all.lists[list as usize])
    }

    #[inline]
    pub(crate) fn release(&mut self, fields: &Fields) {
        if let (Some(list), Some(lists)) = (fields.list, &mut self.field_lists) {
            lists.take(list);
        }
    }

    /// Notes that the input has a field, which an error about `--by` can then name.
    pub(crate) fn note_field(&mut self, key: &str) {
        if !self.field_keys.contains(key) {
            self.field_keys.insert(key.into());
        }
    }

    /// Whether a vendor's field is of any use.
    pub(crate) fn wants_field(&self, key: &str) -> bool {
        self.field_lists.is_some() || self.by.as_deref() == Some(key)
    }

    /// The fields of one call in a vendor's file.
    pub(crate) fn fields_of(&mut self, given: &FieldList) -> Fields {
        let mut fields = Fields::default();
        for (key, value) in given {
            match (&**key, value) {
                ("flops", &Value::Number(number)) => fields.flops = Some(number),
                ("bytes", &Value::Number(number)) => fields.bytes = Some(number),
                (ELEMENT_TYPE, Value::Text(name)) => fields.precision = Precision::named(name),
                _ => {}
            }
            if self.by.as_deref() == Some(key) {
                fields.by = Some(self.by_value(value.clone()));
            }
            if let Some(lists) = &mut self.field_lists {
                lists.set(&mut fields.list, key, value.clone());
            }
        }
        fields
    }
}
