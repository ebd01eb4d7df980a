//! Counters for each dispatch. A derived one is measured as its hardware inputs, so that the report
//! can compute it from their sums.

use super::agents::Agent;
use super::counters::{Counters, Recipe};
use super::kinds::RUNTIME;
use super::sdk::Sdk;
use super::tool::Tool;
use super::{PER_DISPATCH, opencl, sys};
use crate::kernel_filter;
use crate::launches::{Owed, lock};
use foldhash::HashMap;
use indexmap::IndexMap;
use rangemark_collector::devices::{self, Journal};
use rangemark_expression::expand;
use std::ffi::c_void;
use std::ptr;
use std::sync::Mutex;

/// What is measured on one agent.
#[derive(Default)]
struct Plan {
    config: Option<u64>,
    /// The recording's name for each of the SDK's.
    names: HashMap<String, String>,
    /// The number of the recording's name with its instance, by a record's id.
    numbers: HashMap<u64, Option<u64>>,
}

#[derive(Default)]
pub(super) struct Counting(Mutex<HashMap<u64, Plan>>);

fn recorded(name: &str) -> String {
    format!("{PER_DISPATCH}:{name}")
}

fn give_up(reason: &str, journal: &Journal) {
    devices::complain(&format_args!("rocprofiler's counters are {reason}"));
    devices::counters_of(PER_DISPATCH)
        .iter()
        .for_each(|counter| journal.unavailable(&recorded(&counter.name), reason));
    kernel_filter::missed(journal, reason);
}

pub(super) fn configure(sdk: &Sdk, context: u64) {
    if !devices::counters_of(PER_DISPATCH).is_empty() {
        let (configure, none) =
            (sdk.api.rocprofiler_configure_callback_dispatch_counting_service, ptr::null_mut());
        // SAFETY: the callbacks' code stays loaded.
        let status = unsafe { configure(context, on_dispatch, none, on_counters, none) };
        sdk.check("asking for counters", status)
            .unwrap_or_else(|reason| Journal::with(|journal| give_up(&reason, journal)));
    }
}

fn plan(sdk: &Sdk, agent: &Agent, journal: &Journal) -> Result<Plan, String> {
    let counters = Counters::of(sdk, agent)?;
    // By the SDK's name: the id, the recording's name, and whether values add up.
    let mut measured = IndexMap::<String, (u64, String, bool)>::new();
    let mut derived = Vec::new();
    for asked in devices::counters_of(PER_DISPATCH).iter().map(|counter| &*counter.name) {
        match counters.recipe(asked) {
            Ok(Recipe { parts: Some(parts), .. }) => derived.push((recorded(asked), parts)),
            Ok(Recipe { name, id, is_ratio, .. }) => {
                _ = measured.insert(name, (id, recorded(asked), !is_ratio))
            }
            Err(reason) => {
                devices::complain(&reason);
                journal.unavailable(&recorded(asked), &reason);
            }
        }
    }
    for (name, id) in derived.iter().flat_map(|(_, (_, inputs))| inputs) {
        measured.entry(name.clone()).or_insert((*id, recorded(name), true));
    }
    let ids: Vec<_> = measured.values().map(|(id, ..)| *id).collect();
    let config = if ids.is_empty() { None } else { Some(sdk.config(agent, &ids)?) };
    measured
        .values()
        .for_each(|(_, name, is_additive)| kernel_filter::declare(journal, name, "", *is_additive));
    for (name, (expression, _)) in derived {
        let renamed = expand(&expression, &|input| Some(measured.get(input)?.1.clone()));
        journal.define(&name, &renamed.unwrap_or(expression));
    }
    let names = measured.into_iter().map(|(theirs, (_, ours, _))| (theirs, ours)).collect();
    Ok(Plan { config, names, numbers: HashMap::default() })
}

unsafe extern "C" fn on_dispatch(
    data: sys::Counting,
    config: *mut u64,
    ticket: *mut u64,
    _: *mut c_void,
) {
    Journal::with(|journal| {
        let id = data.dispatch_info.agent_id;
        let Some((tool, agent)) = Tool::get().and_then(|tool| Some((tool, tool.agent(id)?))) else {
            return;
        };
        // OpenCL's kernel gets a second ticket, which only its counters use.
        if opencl::owns_this_thread() {
            let Some(launch) = tool.opencl_launch(data.dispatch_info.kernel_id) else { return };
            let second = data.correlation_id[1] | 1 << 62;
            lock(&tool.launches).add(second, launch, Owed::Nothing);
            // SAFETY: the SDK gives a place for a word, which it hands to `on_counters`.
            unsafe { *ticket = second };
        }
        let make = || {
            plan(&tool.sdk, agent, journal)
                .inspect_err(|reason| give_up(reason, journal))
                .unwrap_or_default()
        };
        if let Some(chosen) = lock(&tool.dispatches.0).entry(id).or_insert_with(make).config
            && tool.is_measured(data.dispatch_info.kernel_id)
        {
            // SAFETY: the SDK gives a place for the configuration.
            unsafe { *config = chosen };
        }
    });
}

unsafe extern "C" fn on_counters(
    data: sys::Counting,
    records: *const sys::CounterRecord,
    count: usize,
    second_ticket: u64,
    _: *mut c_void,
) {
    Journal::with(|journal| {
        let Some(tool) = Tool::get() else { return };
        let (mut plans, mut sums) = (lock(&tool.dispatches.0), IndexMap::<u64, f64>::new());
        let Some(Plan { names, numbers, .. }) = plans.get_mut(&data.dispatch_info.agent_id) else {
            return;
        };
        // SAFETY: the SDK gives `count` records.
        for record in (0..count).map(|index| unsafe { *records.add(index) }) {
            let number = numbers.entry(record.id).or_insert_with(|| {
                let [name, instance] = tool.sdk.identify(record.id);
                Some(journal.text(format!("{}{instance}", names.get(&name)?).as_bytes()))
            });
            number.inspect(|&number| *sums.entry(number).or_default() += record.counter_value);
        }
        let values: Vec<_> =
            sums.into_iter().map(|(number, sum)| [number, sum.to_bits()]).collect();
        if values.is_empty() {
            kernel_filter::missed(
                journal,
                "not collected: the SDK gave nothing for a matching kernel",
            );
        }
        let [correlation, ticket] = data.correlation_id;
        let launches = &mut lock(&tool.launches);
        let launch = launches.get(if second_ticket == 0 { ticket } else { second_ticket }).0;
        launches.cancel(second_ticket);
        journal.values(RUNTIME, launch, [correlation, data.dispatch_info.dispatch_id], &values);
    });
}
