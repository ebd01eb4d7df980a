//! One agent's counters, as the SDK describes them once HSA runs.

use super::agents::Agent;
use super::sdk::{Sdk, collect};
use super::sys;
use crate::catalogue;
use crate::search::text;
use indexmap::IndexMap;
use rangemark_expression::{Expression, expand};
use rangemark_vocabulary::is_same_name;
use std::ptr;

/// How a counter is obtained.
pub(super) struct Recipe {
    /// As the SDK spells it.
    pub(super) name: String,
    pub(super) id: u64,
    /// Whether it divides by anything but a constant, so that its values cannot be added.
    pub(super) is_ratio: bool,
    /// For a derived counter that the report can compute: its expression over hardware counters,
    /// and those counters' names and ids.
    pub(super) parts: Option<(String, Vec<(String, u64)>)>,
}

pub(super) struct Counters<'a> {
    agent: &'a Agent,
    /// Each counter, with its id and expression, which is empty for a hardware counter.
    all: IndexMap<String, (u64, String)>,
}

impl Sdk {
    /// A counter's name and expression.
    fn describe(&self, id: u64) -> [String; 2] {
        // The struct ends in bit fields.
        let mut info = [sys::CounterInfo::default(); 2];
        // SAFETY: there is room for the whole struct, and the SDK leaves null or C strings in it.
        unsafe {
            (self.api.rocprofiler_query_counter_info)(
                id,
                sys::COUNTER_INFO_VERSION,
                info.as_mut_ptr(),
            );
            [text(info[0].name), text(info[0].expression)]
        }
    }

    /// The name of a record's counter, and its instance as in `[DIMENSION_XCC=0;DIMENSION_INSTANCE=3]`.
    pub(super) fn identify(&self, record: u64) -> [String; 2] {
        let (api, mut id, mut dimensions) = (&self.api, 0, Vec::<sys::Dimension>::new());
        // SAFETY: the list has the callback's type, the other pointers are to live locals, and the
        // SDK's names are C strings that it keeps.
        let places: Vec<_> = unsafe {
            (api.rocprofiler_query_record_counter_id)(record, &mut id);
            (api.rocprofiler_iterate_counter_dimensions)(
                id,
                collect,
                ptr::from_mut(&mut dimensions).cast(),
            );
            let place = |dimension: sys::Dimension| {
                let mut position = 0;
                (api.rocprofiler_query_record_dimension_position)(
                    record,
                    dimension.id,
                    &mut position,
                );
                format!("{}={position}", text(dimension.name))
            };
            dimensions.into_iter().map(place).collect()
        };
        let [name, _] = self.describe(id);
        [name, if places.is_empty() { String::new() } else { format!("[{}]", places.join(";")) }]
    }
}

impl<'a> Counters<'a> {
    pub(super) fn of(sdk: &Sdk, agent: &'a Agent) -> Result<Self, String> {
        let mut ids = Vec::<u64>::new();
        // SAFETY: the list has the callback's type.
        let status = unsafe {
            (sdk.api.rocprofiler_iterate_agent_supported_counters)(
                agent.id,
                collect,
                ptr::from_mut(&mut ids).cast(),
            )
        };
        sdk.check("listing the counters", status)?;
        let entry = |id| {
            let [name, expression] = sdk.describe(id);
            (name, (id, expression))
        };
        Ok(Self { agent, all: ids.into_iter().map(entry).collect() })
    }

    pub(super) fn recipe(&self, written: &str) -> Result<Recipe, String> {
        let found = self
            .all
            .get_key_value(written)
            .or_else(|| self.all.iter().find(|(name, _)| is_same_name(name, written)));
        let (name, (id, expression)) = found.ok_or_else(|| {
            format!("unknown counter: {}", catalogue::unknown("counter", written, self.all.keys()))
        })?;
        let definition = |name: &str| {
            let derived = || Some(self.all.get(name)?.1.clone()).filter(|text| !text.is_empty());
            self.agent.constant(name).map(|value| value.to_string()).or_else(derived)
        };
        let expanded = expand(name, &definition).ok().filter(|_| !expression.is_empty());
        let parsed = expanded.as_ref().and_then(|text| text.parse::<Expression>().ok());
        // An accumulation cannot be asked for by itself.
        let input = |name: &str| Some((name.into(), self.all.get(name)?.0));
        let inputs =
            parsed.as_ref().and_then(|parsed| parsed.inputs().into_iter().map(input).collect());
        let is_ratio = !expression.is_empty() && parsed.is_none_or(|parsed| parsed.is_ratio());
        Ok(Recipe { name: name.clone(), id: *id, is_ratio, parts: expanded.zip(inputs) })
    }
}
