//! A random program of ranges, threads, futures and toggles, which keeps its own account.
//!
//! Its threads take turns in an order that the seed decides, so one seed always does the same work.

use crate::GPU_DOMAIN;
use crate::harness::{poll_once, yield_once};
use crate::plugins::work;
use rangemark::{Context, Range, Started, instrument_gpu, mark, range, start};
use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::mpsc;

const THREADS: usize = 3;
/// What each poll of a future does, half of it in a range of its own.
const POLL_WORK: u64 = 2;

#[derive(Default)]
struct Sums {
    calls: u64,
    bytes: u64,
    work: u64,
}

enum Lends {
    /// A range's name, and the whole path that it began with.
    Name(char, String),
    Path(String),
}

/// The frames that are open on one thread.
#[derive(Default)]
struct Frames(Vec<(Lends, Range)>);

impl Frames {
    /// Empty, or with a slash at its end.
    fn parent(&self) -> String {
        self.0.iter().fold(String::new(), |path, (frame, _)| match frame {
            Lends::Name(name, _) => format!("{path}{name}/"),
            Lends::Path(lent) => lent.clone(),
        })
    }
}

struct Task {
    future: Pin<Box<dyn Future<Output = ()> + Send>>,
    /// From its first poll: its path, if the switch was on then.
    path: Option<Option<String>>,
}

#[instrument_gpu(name = "f", fields(bytes = 5))]
async fn forever() {
    loop {
        work(POLL_WORK / 2);
        let poll = range!(GPU_DOMAIN, "p");
        work(POLL_WORK / 2);
        drop(poll);
        yield_once().await;
    }
}

/// What passes from thread to thread.
struct Program {
    random: fastrand::Rng,
    steps_left: usize,
    started: Vec<Started>,
    tasks: Vec<Task>,
    contexts: Vec<(Context, String)>,
    ranges: BTreeMap<String, Sums>,
    marks: BTreeMap<String, u64>,
}

impl Program {
    fn count(&mut self, path: String, bytes: u8, work: u64) {
        let sums = self.ranges.entry(path).or_default();
        (sums.calls, sums.bytes) = (sums.calls + 1, sums.bytes + u64::from(bytes));
        sums.work += work;
    }

    fn charge(&mut self, open: &Frames, units: u64) {
        for (frame, _) in &open.0 {
            if let Lends::Name(_, path) = frame {
                self.ranges.get_mut(path).unwrap().work += units;
            }
        }
    }

    fn poll(&mut self, index: usize, open: &Frames, is_on: bool) {
        let mut task = self.tasks.swap_remove(index);
        let path = task.path.get_or_insert_with(|| {
            is_on.then(|| open.parent() + "f").inspect(|path| self.count(path.clone(), 5, 0))
        });
        assert!(poll_once(Pin::new(&mut task.future)).is_pending());
        self.charge(open, POLL_WORK);
        if let Some(path) = path {
            self.ranges.get_mut(path).unwrap().work += POLL_WORK;
        }
        if is_on {
            let parent = path.as_ref().map_or_else(|| open.parent(), |path| format!("{path}/"));
            self.count(parent + "p", 0, POLL_WORK / 2);
        }
        self.tasks.push(task);
    }

    fn step(&mut self, open: &mut Frames) {
        let (name, bytes) = (self.random.char('a'..='c'), self.random.u8(..));
        let (parent, is_on) = (open.parent(), GPU_DOMAIN.is_enabled());
        let path = format!("{parent}{name}");
        match self.random.u8(..24) {
            0..=5 if open.0.len() < 5 => {
                let guard = range!(GPU_DOMAIN, "{name}"; bytes, padding = &*"x".repeat(200));
                if is_on {
                    self.count(path.clone(), bytes, 0);
                    open.0.push((Lends::Name(name, path), guard));
                }
            }
            0..=8 => drop(open.0.pop()),
            9 if !open.0.is_empty() => drop(open.0.remove(self.random.usize(..open.0.len()))),
            10 => {
                self.started.push(start!(GPU_DOMAIN, "s"; bytes));
                is_on.then(|| self.count(parent + "s", bytes, 0));
            }
            11 if !self.started.is_empty() => {
                let range = self.started.swap_remove(self.random.usize(..self.started.len()));
                std::thread::spawn(move || drop(range)).join().unwrap();
            }
            12 if parent.len() < 8 => self.contexts.push((Context::current(), parent)),
            13 => open.0.extend(
                self.random
                    .choice(&self.contexts)
                    .map(|(context, path)| (Lends::Path(path.clone()), context.enter())),
            ),
            14 if self.random.u8(..4) == 0 => GPU_DOMAIN.disable(),
            15..=17 => {
                work(bytes.into());
                self.charge(open, bytes.into());
            }
            18 => {
                mark!(GPU_DOMAIN, "{name}");
                is_on.then(|| *self.marks.entry(path).or_default() += 1);
            }
            19 if self.tasks.len() < 4 => {
                self.tasks.push(Task { future: Box::pin(forever()), path: None });
            }
            19 => drop(self.tasks.swap_remove(self.random.usize(..4))),
            20 | 21 if !self.tasks.is_empty() => {
                let index = self.random.usize(..self.tasks.len());
                self.poll(index, open, is_on);
            }
            _ => GPU_DOMAIN.enable(),
        }
    }
}

/// Runs it, and prints each path's calls, bytes and units of work, and its marks.
pub fn run(seed: u64, steps: usize) {
    mark!(GPU_DOMAIN, "first");
    let mut program = Program {
        random: fastrand::Rng::with_seed(seed),
        steps_left: steps,
        started: Vec::new(),
        tasks: Vec::new(),
        contexts: Vec::new(),
        ranges: BTreeMap::new(),
        marks: [("first".into(), 1)].into(),
    };
    let (give_back, take_back) = mpsc::channel();
    let threads = [(); THREADS].map(|()| {
        let ((give, turns), give_back) = (mpsc::channel::<Program>(), give_back.clone());
        let thread = std::thread::spawn(move || {
            let mut open = Frames::default();
            for mut program in turns {
                let steps = program.random.usize(1..40).min(program.steps_left);
                (0..steps).for_each(|_| program.step(&mut open));
                program.steps_left -= steps;
                give_back.send(program).unwrap();
            }
        });
        (give, thread)
    });
    while program.steps_left > 0 {
        threads[program.random.usize(..THREADS)].0.send(program).unwrap();
        program = take_back.recv().unwrap();
    }
    for (give, thread) in threads {
        drop(give);
        thread.join().unwrap();
    }
    for (path, Sums { calls, bytes, work }) in &program.ranges {
        println!("range: {path} {calls} {bytes} {work}");
    }
    program.marks.iter().for_each(|(path, count)| println!("mark: {path} {count}"));
}
