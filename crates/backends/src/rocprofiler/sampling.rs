//! The device counting service: one context for each GPU, configured before HSA starts.
//!
//! The SDK starts each context when HSA does, and asks for its counters then. Its values only grow.

use super::agents::Agent;
use super::counters::{Counters, Recipe};
use super::tool::{self, Tool};
use super::{PER_DEVICE, PER_DISPATCH, sys};
use foldhash::HashMap;
use rangemark_collector::counters::{Counter, Device, Give, Reader};
use rangemark_collector::devices::{self, Journal};
use rangemark_sys::heap::leak;
use std::ffi::c_void;
use std::ptr;
use std::sync::OnceLock;

/// The SDK only logs this, and goes on.
const UNLOCKED: &str =
    "without CAP_PERFMON rocprofiler-sdk cannot lock the device, and may count wrongly";

pub(super) struct Sampler {
    tool: &'static Tool,
    agent: &'static Agent,
    context: u64,
    /// For each counter that was asked for, the SDK's name or why it is not sampled.
    names: OnceLock<Vec<Result<String, String>>>,
}

pub(super) fn configure(tool: &'static Tool) -> Result<Vec<&'static Sampler>, String> {
    if devices::counters_of(PER_DEVICE).is_empty() {
        return Ok(Vec::new());
    }
    if !devices::counters_of(PER_DISPATCH).is_empty() {
        return Err(
            "not collected: a device cannot be sampled while each dispatch is counted".into()
        );
    }
    if !crate::vendor::may_monitor() {
        let names = devices::counters_of(PER_DEVICE)
            .iter()
            .map(|counter| format!("{PER_DEVICE}:{}", counter.name));
        Journal::with(|journal| names.for_each(|name| journal.doubt(&name, UNLOCKED)));
    }
    let (sdk, api) = (&tool.sdk, &tool.sdk.api);
    let sampler = |agent| {
        let sampler =
            &*leak(Sampler { tool, agent, context: sdk.context()?, names: OnceLock::new() });
        let (context, data) = (sampler.context, ptr::from_ref(sampler).cast_mut().cast());
        // SAFETY: the callback is given this sampler, which lives for good. 0 asks for no buffer.
        unsafe {
            let status = (api.rocprofiler_configure_device_counting_service)(
                context, 0, agent.id, on_start, data,
            );
            sdk.check("asking to sample", status)?;
            match (api.rocprofiler_start_context)(context) {
                sys::HSA_NOT_LOADED => Ok(sampler),
                status => sdk.check("starting to sample", status).map(|()| sampler),
            }
        }
    };
    tool.agents.iter().filter(|agent| agent.is_usable).map(sampler).collect()
}

unsafe extern "C" fn on_start(
    context: u64,
    _: u64,
    set_config: sys::SetConfig,
    sampler: *mut c_void,
) {
    // SAFETY: the pointer is the one that `configure` gave.
    let Sampler { tool: Tool { sdk, .. }, agent, names, .. } = unsafe { &*sampler.cast() };
    let asked = devices::counters_of(PER_DEVICE);
    let choose = || {
        let counters = Counters::of(sdk, agent)?;
        let recipe = |counter: &Counter| match counters.recipe(&counter.name)? {
            Recipe { is_ratio: true, .. } => {
                Err("unsupported: a ratio cannot be sampled; sample its inputs, and use --derive"
                    .into())
            }
            recipe => Ok(recipe),
        };
        let recipes: Vec<Result<_, String>> = asked.iter().map(recipe).collect();
        let ids: Vec<_> = recipes.iter().flatten().map(|recipe| recipe.id).collect();
        if !ids.is_empty() {
            // SAFETY: the function is the SDK's, for this call.
            sdk.check("setting the counters", unsafe {
                set_config(context, sdk.config(agent, &ids)?)
            })?;
        }
        Ok(recipes.into_iter().map(|recipe| recipe.map(|recipe| recipe.name)).collect())
    };
    let chosen = std::panic::catch_unwind(std::panic::AssertUnwindSafe(choose));
    let chosen =
        chosen.unwrap_or_else(|_| Err("not collected: choosing the counters failed".to_owned()));
    names.get_or_init(|| chosen.unwrap_or_else(|reason| vec![Err(reason); asked.len()]));
}

pub(super) fn open(counters: &[Counter]) -> Result<Vec<Device>, String> {
    let samplers = Tool::get().and_then(|tool| tool.samplers.get()).cloned();
    let samplers =
        samplers.unwrap_or_else(|| Err(format!("not collected: {}", tool::NOT_EXPECTED)));
    let device = |sampler: &'static Sampler| {
        let session =
            Session { sampler, records: vec![Default::default(); 256], places: HashMap::default() };
        Device::with_all(format!("agent {}", sampler.agent.number), counters, Box::new(session))
    };
    Ok(samplers.inspect_err(|reason| complain(reason))?.into_iter().map(device).collect())
}

fn complain(reason: &str) {
    devices::complain(&format_args!("{PER_DEVICE}'s counters are unavailable ({reason})"));
}

struct Session {
    sampler: &'static Sampler,
    records: Vec<sys::CounterRecord>,
    /// The place of each record's counter, by the record's id.
    places: HashMap<u64, Option<usize>>,
}

impl Session {
    /// Each counter's sum over its instances. None while the SDK is starting or ending.
    fn sample(
        &mut self,
        names: &[Result<String, String>],
    ) -> Option<Result<Vec<Option<f64>>, String>> {
        let (sdk, mut count) = (&self.sampler.tool.sdk, self.records.len());
        let (sample, first) =
            (sdk.api.rocprofiler_sample_device_counting_service, self.records.as_mut_ptr());
        // SAFETY: the array has room for `count` records.
        match unsafe { sample(self.sampler.context, 0, 0, first, &mut count) } {
            sys::HSA_NOT_LOADED | sys::CONTEXT_ERROR | sys::FINALIZED => None,
            sys::OUT_OF_RESOURCES if count > self.records.len() => {
                self.records.resize(count, Default::default());
                self.sample(names)
            }
            status => Some(sdk.check("sampling", status).map(|()| {
                let mut sums = vec![None; names.len()];
                for record in self.records.iter().take(count) {
                    let place = self.places.entry(record.id).or_insert_with(|| {
                        let [name, _] = sdk.identify(record.id);
                        names.iter().position(|other| other.as_ref() == Ok(&name))
                    });
                    place.inspect(|&place| *sums[place].get_or_insert(0.0) += record.counter_value);
                }
                sums
            })),
        }
    }
}

impl Reader for Session {
    fn read(&mut self, give: Give<'_>) {
        let Some(names) = self.sampler.names.get() else { return };
        let is_any = names.iter().any(Result::is_ok);
        let sums =
            self.sampler.tool.while_running(|| is_any.then(|| self.sample(names))?).flatten();
        for (place, name) in names.iter().enumerate() {
            match (name, &sums) {
                (Err(reason), _) | (_, Some(Err(reason))) => {
                    complain(reason);
                    give(place, Err(reason));
                }
                (_, Some(Ok(sums))) => {
                    sums[place].into_iter().for_each(|sum| give(place, Ok(sum as u64)))
                }
                (_, None) => {}
            }
        }
    }
}
