//! The toggle and the publishing of the collector, under loom.
//!
//! A thread is preempted up to three times; `LOOM_MAX_PREEMPTIONS=99` tries every interleaving.

#[allow(dead_code, reason = "the slot has more than these protocols use")]
#[path = "../src/client/protocol.rs"]
mod protocol;

use loom::cell::UnsafeCell;
use loom::sync::Mutex;
use loom::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering::*};
use protocol::{Process, Shared, Slot, UNREAD, Words, hold_gates_open, publish};
use rangemark_abi::field::Text;
use std::cell::Cell;
use std::ptr;

type Step<R> = fn(&View) -> R;

/// loom fails a read that is not ordered after the write.
type Table = UnsafeCell<usize>;

const ON: u64 = 1;
const DISABLED: u64 = 256;

struct Library {
    slot: Slot,
    holds_gates_open: AtomicBool,
    /// All have one name.
    switch: Words,
}

struct World {
    libraries: [Library; 2],
    /// The loader's lock, if it has one.
    lock: Option<Mutex<()>>,
}

/// One thread, in one library's code.
struct View(&'static World, &'static Library, Cell<bool>);

impl Process for View {
    fn own(&self) -> &Slot {
        &self.1.slot
    }

    fn holds_gates_open(&self) -> &AtomicBool {
        &self.1.holds_gates_open
    }

    fn for_each(&self, visit: &mut dyn FnMut(&Slot)) {
        self.alone(&mut || self.0.libraries.iter().for_each(|library| visit(&library.slot)));
    }

    fn alone(&self, work: &mut dyn FnMut()) {
        let was_inside = self.2.replace(true);
        let _lock = self.0.lock.as_ref().filter(|_| !was_inside).map(|lock| lock.lock().unwrap());
        work();
        self.2.set(was_inside);
    }
}

impl World {
    fn new(has_lock: bool) -> &'static Self {
        let unread = || Shared {
            level: AtomicU64::new(UNREAD),
            name: Text::new(b"mylib"),
            next: AtomicPtr::default(),
        };
        let library = || Library {
            slot: Slot {
                size: size_of::<Slot>(),
                table: AtomicPtr::default(),
                offered: AtomicPtr::default(),
                switches: AtomicPtr::default(),
                has_hinted: AtomicU64::new(0),
            },
            holds_gates_open: AtomicBool::new(false),
            switch: Words { gate: unread(), aside: unread(), is_listed: AtomicBool::new(false) },
        };
        let lock = has_lock.then(|| Mutex::new(()));
        Box::leak(Box::new(Self { libraries: [library(), library()], lock }))
    }

    fn view(&'static self, library: usize) -> View {
        View(self, &self.libraries[library], Cell::new(false))
    }

    /// Runs each piece of work on a thread of its own, in the library with its number.
    fn race<R: 'static, const N: usize>(&'static self, work: [(usize, Step<R>); N]) -> [R; N] {
        work.map(|(library, work)| loom::thread::spawn(move || work(&self.view(library))))
            .map(|thread| thread.join().unwrap())
    }

    fn levels(&'static self) -> [u64; 2] {
        [0, 1].map(|library| first_use(&self.view(library)))
    }
}

fn explore(test: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.check(test);
}

/// As a marker asks for its level, with a variable that says "on".
fn first_use(view: &View) -> u64 {
    let switch = &view.1.switch;
    let ways: [&dyn Fn() -> u64; 4] = [
        &|| switch.gate.level.load(Relaxed),
        &|| switch.aside.level.load(Relaxed),
        &|| switch.settle(view, UNREAD),
        &|| switch.settle(view, ON),
    ];
    ways.iter().map(|way| way()).find(|&level| level != UNREAD).unwrap()
}

fn set<const LEVEL: u64>(view: &View) -> u64 {
    view.1.switch.set(view, LEVEL);
    LEVEL
}

#[test]
fn racing_copies_all_get_one_collector_and_see_it_whole() {
    fn join<const NUMBER: usize>(view: &View) -> Option<usize> {
        let own = Box::into_raw(Box::new(Table::new(0)));
        // SAFETY: tables are never freed, and loom checks each access.
        unsafe {
            (*own).with_mut(|number| *number = NUMBER);
            Some((*publish(view, own)).with(|number| *number))
        }
    }
    fn look(view: &View) -> Option<usize> {
        // SAFETY: as above.
        unsafe { Some(publish(view, ptr::null_mut()).as_ref()?.with(|number| *number)) }
    }
    for has_lock in [true, false] {
        explore(move || {
            let world = World::new(has_lock);
            let [one, other, seen] = world.race([(0, join::<1>), (1, join::<2>), (1, look)]);
            assert!(one == other && (seen.is_none() || seen == one));
            let [first, second] = world.libraries.each_ref().map(|one| one.slot.table.load(SeqCst));
            assert!(first == second && !first.is_null());
        });
    }
}

#[test]
fn racing_toggles_leave_every_switch_of_the_name_equal() {
    explore(|| {
        let world = World::new(true);
        world.race([(0, set::<ON>), (1, set::<DISABLED>), (0, first_use)]);
        let [first, second] = world.levels();
        assert_eq!(first, second);
    });
}

#[test]
fn a_call_beats_the_variable_however_it_races_with_first_uses() {
    explore(|| {
        let world = World::new(true);
        world.race([(0, first_use), (1, first_use), (0, set::<DISABLED>)]);
        assert_eq!(world.levels(), [DISABLED; 2]);
    });
}

#[test]
fn a_first_capture_loses_no_toggle_and_no_toggle_closes_its_gates() {
    fn capture(view: &View) -> u64 {
        hold_gates_open(view);
        view.1.switch.gate.level.load(Relaxed)
    }
    for toggler in [0, 1] {
        explore(move || {
            let world = World::new(true);
            let [gate, ..] = world.race([(0, capture), (0, first_use), (toggler, set::<DISABLED>)]);
            assert_eq!([gate, world.libraries[0].switch.gate.level.load(Relaxed)], [UNREAD; 2]);
            assert_eq!(world.levels(), [DISABLED; 2]);
        });
    }
}
