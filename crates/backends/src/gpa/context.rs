//! A virtual context of the counter library, with safe calls.

use super::sys::{self, Status, Table};
use crate::search::{Search, text};
use anyhow::{Context as _, Result, bail, ensure};
use std::ffi::{c_char, c_void};
use std::{mem, ptr, slice};

/// The reference clock of Radeons, which `GPUTime` counts.
const TIMESTAMP_HZ: u32 = 100_000_000;

fn check(status: Status) -> Result<()> {
    ensure!(status == 0, "GPUPerfAPI gave error {status}");
    Ok(())
}

/// The context stays open, as the process is short-lived.
pub(super) struct Context {
    pub(super) table: Table,
    pub(super) major_version: u32,
    handle: sys::Context,
    /// Derived counters come first, and hardware counters after them.
    pub(super) derived_count: u32,
}

fn table() -> Result<Table> {
    let library = Search {
        variable: c"RANGEMARK_GPA_LIBRARY",
        files: &["libGPUPerfAPICounters.so"],
        directories: Vec::new(),
        advice: "get it from a release of GPUPerfAPI",
    }
    .open()?;
    let mut words = [0usize; size_of::<Table>() / size_of::<usize>()];
    words[0] = sys::TABLE_VERSION as usize | size_of::<Table>() << 32;
    // SAFETY: the type is the header's, the table has the size that it states, and any pointers
    // that are not null make a `Table`.
    unsafe {
        let fill = [c"GpaCounterLibGetFuncTable", c"GpaCounterLib_GetFuncTable"]
            .into_iter()
            .find_map(|name| library.function::<unsafe extern "C" fn(*mut usize) -> Status>(name));
        check(fill.context("the library is not GPUPerfAPI's counter library")?(words.as_mut_ptr()))
            .context("GPUPerfAPI 3.7 or later is needed")?;
        ensure!(!words.contains(&0), "GPUPerfAPI's table lacks a function");
        Ok(mem::transmute::<[usize; 18], Table>(words))
    }
}

fn version_of(table: &Table) -> Result<[u32; 2]> {
    let [mut major, mut minor, mut build, mut update] = [0; 4];
    // SAFETY: the pointers are to live locals.
    check(unsafe { (table.get_version)(&mut major, &mut minor, &mut build, &mut update) })?;
    ensure!(matches!(major, 3 | 4), "GPUPerfAPI {major}.{minor} is not supported; use 3.7 to 4.x");
    Ok([major, minor])
}

pub(crate) fn version() -> Result<String> {
    version_of(&table()?).map(|[major, minor]| format!("version {major}.{minor}"))
}

impl Context {
    pub(super) fn open(device: u32, revision: Option<u32>) -> Result<Self> {
        let table = table()?;
        let [major, minor] = version_of(&table)?;
        let mut attribute = [sys::TIMESTAMP_FREQUENCY, TIMESTAMP_HZ];
        let hardware = sys::HardwareInfo {
            vendor: sys::VENDOR_AMD,
            device,
            revision: revision.unwrap_or(sys::ANY_REVISION),
            attributes: &mut attribute,
            attribute_count: 1,
        };
        let open = |flags: u32| {
            let mut handle = ptr::null_mut();
            // SAFETY: the signature is the one of the library's version, and the pointers are live.
            let status = unsafe {
                if major == 3 {
                    let open = mem::transmute::<*const c_void, sys::OpenIn3>(table.open);
                    open(sys::VULKAN_IN_3, hardware, flags, 1, &mut handle)
                } else {
                    let open = mem::transmute::<*const c_void, sys::OpenIn4>(table.open);
                    open(sys::VULKAN_IN_4, sys::DISCRETE_SESSION, hardware, flags, &mut handle)
                }
            };
            if status == sys::HARDWARE_NOT_SUPPORTED {
                bail!(
                    "GPUPerfAPI {major}.{minor} does not support device {device:#06X}; for an \
                     Instinct or a Vega, name its architecture, as in --device gfx90a"
                );
            }
            check(status).map(|()| handle)
        };
        let (derived_only, mut derived_count) = (open(0)?, 0);
        // SAFETY: the context is open until the second call, and is not used after it.
        unsafe {
            check((table.count)(derived_only, &mut derived_count))?;
            check((table.close)(derived_only))?;
        }
        let handle = open(sys::WITH_HARDWARE_COUNTERS)?;
        Ok(Self { table, major_version: major, handle, derived_count })
    }

    pub(super) fn get<T: Default>(&self, function: sys::Get<T>, index: u32) -> Result<T> {
        let mut value = T::default();
        // SAFETY: the function is the table's, the context is open, and the pointer is to a live local.
        check(unsafe { function(self.handle, index, &mut value) }).map(|()| value)
    }

    pub(super) fn text(&self, function: sys::Get<*const c_char>, index: u32) -> Result<String> {
        // SAFETY: the library gives null or a C string.
        self.get(function, index).map(|given| unsafe { text(given) })
    }

    /// The names of a derived counter's inputs, in the order that `compute` takes them.
    pub(super) fn inputs(&self, index: u32) -> Result<Vec<String>> {
        // SAFETY: the library's description stays valid while the context is open.
        let counters = unsafe {
            let info =
                self.get(self.table.info, index)?.as_ref().filter(|info| info.is_derived != 0);
            let derived =
                info.and_then(|info| info.derived.as_ref()).filter(|derived| derived.count > 0);
            derived.map_or(&[][..], |derived| {
                slice::from_raw_parts(derived.counters, derived.count as usize)
            })
        };
        let name = |&counter: &sys::HardwareCounter| {
            if counter.is_timing != 0 {
                return "timestamps".into();
            }
            let (parameter, mut index) = (sys::CounterParam { is_derived: 0, counter }, 0);
            // SAFETY: the context is open, and the pointers are to live locals.
            let found = check(unsafe { (self.table.index)(self.handle, &parameter, &mut index) });
            let [block, instance, event, _] = counter.numbers;
            let name = found.and_then(|()| self.text(self.table.name, index));
            name.unwrap_or_else(|_| format!("event {event} of block {block}, instance {instance}"))
        };
        Ok(counters.iter().map(name).collect())
    }

    /// The bits of the result.
    pub(super) fn compute(&self, index: u32, inputs: &[u64]) -> Result<u64> {
        let (count, mut bits) = (inputs.len() as u32, 0);
        // SAFETY: the context is open, the array has the length given, and the result is a live local.
        check(unsafe {
            (self.table.compute)(self.handle, index, inputs.as_ptr(), count, &mut bits)
        })?;
        Ok(bits)
    }

    /// The hardware counters of each pass.
    pub(super) fn passes(&self, counters: &[u32]) -> Result<Vec<Vec<u32>>> {
        let (first, length, mut count) = (counters.as_ptr(), counters.len() as u32, 0);
        // SAFETY: the context is open, and each array has the length that the call before gave.
        unsafe {
            check((self.table.pass_count)(self.handle, first, length, &mut count))?;
            let mut sizes = vec![0; count as usize];
            let mut ask = |sizes, passes| {
                check((self.table.passes)(self.handle, length, first, &mut count, sizes, passes))
            };
            ask(sizes.as_mut_ptr(), ptr::null_mut())?;
            let mut passes: Vec<_> = sizes.iter().map(|&size| vec![0; size as usize]).collect();
            let places = passes.iter_mut().zip(0..).map(|(pass, index)| sys::Pass {
                index,
                count: pass.len() as u32,
                counters: pass.as_mut_ptr(),
            });
            ask(sizes.as_mut_ptr(), places.collect::<Vec<_>>().as_mut_ptr())?;
            Ok(passes)
        }
    }
}
