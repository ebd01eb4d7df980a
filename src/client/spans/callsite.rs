//! A marker's `tracing` callsite, made at its first use under a layer.
//!
//! The callsite cannot be a `static`: a function's default name is not known at compile time.

use crate::layer::NAME_FIELD;
use core::sync::atomic::{AtomicU8, Ordering::*};
use rangemark_abi::site::Site;
use rangemark_abi::table::Event;
use rangemark_format::value;
use std::boxed::Box;
use std::string::String;
use std::sync::OnceLock;
use std::vec::Vec;
use tracing::level_filters::{LevelFilter, STATIC_MAX_LEVEL};
use tracing_core::field::{FieldSet, Value, ValueSet};
use tracing_core::{Dispatch, Interest, Kind, Level, Metadata, callsite, dispatcher};

/// Its address tells a marker's span from any other with the same target. The module is the marker's domain.
static TARGET: [u8; 9] = *b"rangemark";
/// How many fields other layers see. The collector gets every field.
const MAX_FIELDS: usize = 32;

#[inline]
pub(super) fn is_marker(metadata: &Metadata<'_>) -> bool {
    core::ptr::eq(metadata.target().as_ptr(), TARGET.as_ptr())
}

const NEVER: u8 = 0;
const SOMETIMES: u8 = 1;
const ALWAYS: u8 = 2;

struct Callsite {
    metadata: OnceLock<Metadata<'static>>,
    interest: AtomicU8,
}

impl callsite::Callsite for Callsite {
    fn set_interest(&self, interest: Interest) {
        let interest = match interest {
            _ if interest.is_never() => NEVER,
            _ if interest.is_always() => ALWAYS,
            _ => SOMETIMES,
        };
        self.interest.store(interest, Relaxed);
    }

    fn metadata(&self) -> &Metadata<'_> {
        self.metadata.wait()
    }
}

impl Callsite {
    #[cold]
    fn register(call: &Event<'_>, kind: Kind) -> &'static Self {
        let keep = |text: &[u8]| &*String::from_utf8_lossy(text).into_owned().leak();
        let keys = call.fields().iter().map(|field| keep(field.key.bytes()));
        let keys: Vec<_> =
            call.name.get().map(|_| NAME_FIELD).into_iter().chain(keys).take(MAX_FIELDS).collect();
        let this = &*Box::leak(Box::new(Self {
            metadata: OnceLock::new(),
            interest: AtomicU8::new(SOMETIMES),
        }));
        this.metadata.get_or_init(|| {
            Metadata::new(
                call.site.with_name(keep),
                str::from_utf8(&TARGET).unwrap_or_default(),
                Level::INFO,
                call.site.file.get().map(keep),
                Some(call.site.line),
                call.site.domain.get().map(keep),
                FieldSet::new(keys.leak(), callsite::Identifier(this)),
                kind,
            )
        });
        callsite::register(this);
        call.site.callsite.store(core::ptr::from_ref(this).cast_mut().cast(), Release);
        this
    }
}

#[inline(always)]
fn known(site: &Site<'_>) -> Option<&'static Callsite> {
    // SAFETY: in this copy's sites only `register` stores the pointer, and a callsite is never freed.
    unsafe { site.callsite.load(Acquire).cast::<Callsite>().as_ref() }
}

/// The metadata of a marker that has been seen before and that the filters always admit.
#[inline(always)]
pub(super) fn always_enabled(site: &Site<'_>) -> Option<&'static Metadata<'static>> {
    let callsite = known(site).filter(|callsite| callsite.interest.load(Relaxed) == ALWAYS)?;
    callsite.metadata.get().filter(|_| is_level_enabled())
}

#[inline(always)]
fn is_level_enabled() -> bool {
    Level::INFO <= STATIC_MAX_LEVEL && Level::INFO <= LevelFilter::current()
}

/// Gives `work` the subscriber and the marker's metadata and values, if the filters admit it.
pub(super) fn if_enabled(
    call: &Event<'_>,
    kind: Kind,
    mut work: impl FnMut(&Dispatch, &'static Metadata<'static>, &ValueSet<'_>),
) {
    if !is_level_enabled() {
        return;
    }
    let callsite = known(call.site).unwrap_or_else(|| Callsite::register(call, kind));
    let interest = callsite.interest.load(Relaxed);
    let Some(metadata) = callsite.metadata.get().filter(|_| interest != NEVER) else { return };
    let mut dispatch = |values: &ValueSet<'_>| {
        dispatcher::get_default(|subscriber| {
            if interest == ALWAYS || subscriber.enabled(metadata) {
                work(subscriber, metadata, values);
            }
        });
    };
    match call.fields().len() + usize::from(call.name.get().is_some()) {
        0 => dispatch(&metadata.fields().value_set(&[])),
        1..=4 => with_values::<4>(call, metadata, &mut dispatch),
        _ => with_values::<MAX_FIELDS>(call, metadata, &mut dispatch),
    }
}

enum Typed<'a> {
    Unsigned(u64),
    Signed(i64),
    Float(f64),
    Bool(bool),
    Text(&'a str),
}

impl Typed<'_> {
    fn as_value(&self) -> &dyn Value {
        match self {
            Self::Unsigned(value) => value,
            Self::Signed(value) => value,
            Self::Float(value) => value,
            Self::Bool(value) => value,
            Self::Text(value) => value,
        }
    }
}

/// `tracing` takes values as an array, so the array is padded to `N` with absent values.
fn with_values<const N: usize>(
    call: &Event<'_>,
    metadata: &Metadata<'_>,
    work: &mut dyn FnMut(&ValueSet<'_>),
) {
    let typed = call.fields().iter().map(|field| match (field.value.kind, field.value.bits) {
        (value::UNSIGNED, bits) => Typed::Unsigned(bits),
        (value::SIGNED, bits) => Typed::Signed(bits.cast_signed()),
        (value::FLOAT, bits) => Typed::Float(f64::from_bits(bits)),
        (value::BOOL, bits) => Typed::Bool(bits != 0),
        _ => Typed::Text(
            str::from_utf8(field.value.text.get().unwrap_or_default()).unwrap_or_default(),
        ),
    });
    let mut pairs = metadata.fields().iter().zip(
        call.name
            .get()
            .and_then(|name| str::from_utf8(name).ok())
            .map(Typed::Text)
            .into_iter()
            .chain(typed),
    );
    let pairs: [_; N] = core::array::from_fn(|_| pairs.next());
    let Some(Some((padding, _))) = pairs.first() else {
        return work(&metadata.fields().value_set(&[]));
    };
    let values = pairs.each_ref().map(|pair| {
        pair.as_ref().map_or((padding, None), |(key, value)| (key, Some(value.as_value())))
    });
    work(&metadata.fields().value_set(&values))
}
