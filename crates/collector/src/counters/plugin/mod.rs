//! A backend in a shared library, behind its C table. Its first failure is its one message.

mod table;

use super::{Backend, Counter, Device, Give, Kind, Reader};
use core::ffi::{CStr, c_char, c_void};
use core::sync::atomic::AtomicBool;
use core::{mem, ptr, slice};
use rangemark_sys::library::Library;
use rangemark_sys::lock::Uncancellable;
use rangemark_sys::message::say_once;
use rangemark_sys::text::Shown;
use table::*;

/// Ends the search of a plug-in that never says that it has no more.
const MAX_DEVICES: u32 = 1024;

/// What a plug-in's sessions need of it.
struct Shared {
    name: String,
    table: BackendTable,
    has_complained: AtomicBool,
}

// SAFETY: the table is constant, and its contract lets any thread call its functions.
unsafe impl Sync for Shared {}

impl Shared {
    /// The failure, if there is one, as the report is to give it.
    ///
    /// # Safety
    /// `result` is null or a C string.
    unsafe fn check(&self, result: *const c_char) -> Result<(), String> {
        // SAFETY: the caller's promise.
        unsafe { text(result) }.map_or(Ok(()), |why| {
            self.complain(&why);
            Err(format!("not collected: {why}"))
        })
    }

    fn complain(&self, why: &dyn core::fmt::Display) {
        say_once(&self.has_complained, format_args!("the backend {} failed: {why}", self.name));
    }
}

pub(super) struct Plugin {
    shared: &'static Shared,
    counters: Vec<Counter>,
}

/// # Safety
/// `text` is null or a C string.
unsafe fn text(text: *const c_char) -> Option<String> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| Shown(unsafe { CStr::from_ptr(text) }.to_bytes()).to_string())
}

fn indexes(counters: &[Counter]) -> Vec<u32> {
    counters.iter().map(|counter| counter.index).collect()
}

impl Plugin {
    pub(super) fn load(path: &[u8]) -> Result<Self, String> {
        // SAFETY: the type is the one in `rangemark_api.h`.
        let entry = unsafe {
            Library::open_whole(path)?
                .function::<extern "C" fn() -> *const BackendTable>(c"rangemark_backend_table")
        };
        let given = entry.ok_or("it does not export rangemark_backend_table")?();
        // SAFETY: every version of the table starts with its version and size.
        let [version, size] =
            *unsafe { given.cast::<[u32; 2]>().as_ref() }.ok_or("it gave no table")?;
        if version > RANGEMARK_BACKEND_VERSION {
            return Err(format!(
                "it has version {version} of the backend table, and this release knows version \
                 {RANGEMARK_BACKEND_VERSION}; upgrade rangemark"
            ));
        }
        if version == 0 || (size as usize) < mem::offset_of!(BackendTable, plan) {
            return Err("its table does not have its version and size set".into());
        }
        // SAFETY: all-zero is a table that offers nothing, and only whole members are copied. Its
        // pointers are as the table's contract says.
        unsafe {
            let mut table: BackendTable = mem::zeroed();
            let words = size_of::<BackendTable>().min(size as usize) / size_of::<usize>();
            ptr::from_mut(&mut table).cast::<usize>().copy_from(given.cast(), words);
            Self::from_table(table)
        }
    }

    /// # Safety
    /// The table keeps its contract.
    unsafe fn from_table(table: BackendTable) -> Result<Self, String> {
        let usable = |name: &String| !name.is_empty() && !name.contains([',', ':', ' ']);
        let bad_name = "a name is missing, or has a comma, a colon or a space";
        // SAFETY: the caller's promise.
        let (name, entries) = unsafe {
            let count = table.counter_count as usize;
            let first = Some(table.counters).filter(|first| !first.is_null());
            (text(table.name), first.map_or(&[][..], |first| slice::from_raw_parts(first, count)))
        };
        let mut counters = Vec::new();
        for (entry, index) in entries.iter().zip(0..) {
            let kind = match entry.kind {
                RANGEMARK_COUNTER_THREAD => Kind::Thread,
                RANGEMARK_COUNTER_CUMULATIVE => Kind::Cumulative,
                RANGEMARK_COUNTER_GAUGE => Kind::Gauge,
                // A kind from a later release.
                _ => continue,
            };
            let [name, group, description, unit] =
                // SAFETY: the caller's promise.
                [entry.name, entry.group, entry.description, entry.unit].map(|part| unsafe { text(part) });
            let [group, description, unit] =
                [group, description, unit].map(|part| part.unwrap_or_default().into());
            let name = name.filter(usable).ok_or(bad_name)?.into();
            counters.push(Counter {
                index,
                name,
                group,
                description,
                unit,
                kind,
                wraps_at: entry.wraps_at,
            });
        }
        let name = name.filter(usable).ok_or(bad_name)?;
        let shared =
            rangemark_sys::heap::leak(Shared { name, table, has_complained: false.into() });
        Ok(Self { shared, counters })
    }

    fn session(&self, handle: *mut c_void, count: usize) -> Box<dyn Reader> {
        let values = vec![BackendValue { count: 0 }; count];
        Box::new(Session { shared: self.shared, handle: Some(handle), values })
    }

    /// A function that opens sessions, if the plug-in can also read them.
    fn opener<F>(&self, function: Option<F>, name: &str) -> Result<F, String> {
        function.filter(|_| self.shared.table.read.is_some()).ok_or_else(|| {
            let why = format!("its table lacks {name} or read");
            self.shared.complain(&why);
            format!("unsupported: {why}")
        })
    }
}

impl Backend for Plugin {
    fn name(&self) -> &str {
        &self.shared.name
    }

    fn counters(&self) -> Vec<Counter> {
        self.counters.clone()
    }

    fn plan(&self, counters: &[Counter]) -> Result<Vec<u32>, String> {
        let (indexes, mut passes) = (indexes(counters), vec![0; counters.len()]);
        if let Some(plan) = self.shared.table.plan {
            // SAFETY: both arrays have the length given.
            unsafe {
                self.shared.check(plan(indexes.as_ptr(), indexes.len() as u32, passes.as_mut_ptr()))
            }?;
        }
        // Whatever their numbers, passes are counted from 0 and none is empty.
        let mut numbers = passes.clone();
        numbers.sort_unstable();
        numbers.dedup();
        Ok(passes.iter().map(|pass| numbers.partition_point(|other| other < pass) as u32).collect())
    }

    fn open_thread(&self, counters: &[Counter]) -> Result<Box<dyn Reader>, String> {
        let open = self.opener(self.shared.table.open_thread, "open_thread")?;
        let (indexes, mut handle) = (indexes(counters), ptr::null_mut());
        let _uncancellable = Uncancellable::new();
        // SAFETY: the array has the length given, and the other pointer is to a live local.
        unsafe { self.shared.check(open(indexes.as_ptr(), indexes.len() as u32, &mut handle)) }?;
        Ok(self.session(handle, counters.len()))
    }

    fn open_devices(&self, counters: &[Counter]) -> Result<Vec<Device>, String> {
        let open = self.opener(self.shared.table.open_device, "open_device")?;
        let (indexes, mut devices) = (indexes(counters), Vec::new());
        for number in 0..MAX_DEVICES {
            let (mut name, mut handle) = (ptr::null(), ptr::null_mut());
            // SAFETY: the array has the length given, and the other pointers are to live locals.
            let name = unsafe {
                let count = indexes.len() as u32;
                self.shared.check(open(number, indexes.as_ptr(), count, &mut name, &mut handle))?;
                text(name)
            };
            let Some(name) = name else { break };
            devices.push(Device::with_all(name, counters, self.session(handle, counters.len())));
        }
        Ok(devices)
    }
}

struct Session {
    shared: &'static Shared,
    /// None once it has failed.
    handle: Option<*mut c_void>,
    values: Vec<BackendValue>,
}

// SAFETY: the table's contract says on which thread a session is read, and only one thread reads it at a time.
unsafe impl Send for Session {}

impl Session {
    fn close(&mut self) {
        if let (Some(handle), Some(close)) = (self.handle.take(), self.shared.table.close) {
            let _uncancellable = Uncancellable::new();
            // SAFETY: the session is open, and is not used again.
            unsafe { close(handle) };
        }
    }
}

impl Reader for Session {
    fn read(&mut self, give: Give<'_>) {
        let (Some(handle), Some(read)) = (self.handle, self.shared.table.read) else { return };
        // A plug-in's `read` or `pread` would be a cancellation point.
        let _uncancellable = Uncancellable::new();
        // SAFETY: the session is open, and the array has one place for each of its counters.
        let failure = unsafe { read(handle, self.values.as_mut_ptr()) };
        if failure.is_null() {
            // SAFETY: any bits are a count.
            let values = self.values.iter().map(|value| unsafe { value.count });
            return values.enumerate().for_each(|(index, value)| give(index, Ok(value)));
        }
        // SAFETY: a failure is a C string.
        let why = Shown(unsafe { CStr::from_ptr(failure) }.to_bytes());
        self.shared.complain(&why);
        (0..self.values.len())
            .for_each(|index| give(index, Err(&format_args!("not collected: {why}"))));
        self.close();
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.close();
    }
}
