//! One process's window, from the request to its end.

use super::objects::{self, Marked};
use super::process::Process;
use super::{alert, code, now};
use crate::directory;
use anyhow::{Context, Result, anyhow, bail, ensure};
use rangemark_abi::hub::Hub;
use rangemark_abi::window::{self, Refusal, Request, TEXT_BYTES, answer};
use std::mem::offset_of;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// A request or a window ends this many seconds after the command has last renewed it.
const LEASE: u64 = 3;
/// How often the command renews the lease, and alerts the switches again while there is no answer.
const RENEWAL: Duration = Duration::from_millis(50);
/// How long a process may take to load the collector, and to finish its file.
const PATIENCE: Duration = Duration::from_secs(5);

/// What is asked of every process.
pub(super) struct Wish<'a> {
    pub(super) library: Option<&'a Path>,
    pub(super) directory: &'a Path,
    /// A window's texts, as a [`Request`] has them.
    pub(super) text: Vec<u8>,
    pub(super) level: u8,
    pub(super) run: u32,
    pub(super) duration: Duration,
}

/// How the process's new thread gets to a collector, as a [`Request`] has it.
struct Way {
    library: Vec<u8>,
    flags: i32,
    entry: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Unasked,
    Asked,
    /// A marker has started the thread.
    Taken,
    Open,
    Over,
}

pub(super) struct Session {
    pub(super) process: Process,
    hub: u64,
    barred: Range<u64>,
    /// The last way is tried first.
    ways: Vec<Way>,
    stage: Stage,
    has_opened: bool,
    is_static: bool,
    renewed: Instant,
    /// When the stage began.
    since: Instant,
}

fn ways(process: &Process, marked: &Marked, library: Option<&Path>) -> Vec<Way> {
    let direct = |entry| Way { library: Vec::new(), flags: 0, entry };
    let collectors = || marked.slots.iter().filter(|slot| slot.attend != 0);
    let [table] = process.words(marked.slots[0].hub + offset_of!(Hub, table) as u64).unwrap_or([0]);
    // The collector that has been published is never unloaded, and nor is the program.
    if let Some(published) = collectors().find(|slot| slot.extent.contains(&table)) {
        return vec![direct(published.attend)];
    }
    let own = collectors().next().map(|slot| match slot.is_of_program {
        true => direct(slot.attend),
        false => Way {
            library: slot.path.clone().into(),
            flags: libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE,
            entry: slot.attend - slot.base,
        },
    });
    let shared = library.filter(|library| marked.c_libraries > 0 && process.reaches(library));
    let shared = shared.map(|path| path.as_os_str().as_encoded_bytes().into());
    own.into_iter()
        .chain(shared.map(|library| Way { library, flags: libc::RTLD_NOW, entry: 0 }))
        .collect()
}

impl Session {
    /// Changes nothing in the process.
    pub(super) fn new(pid: u32, library: Option<&Path>) -> Result<Self> {
        let (process, now) = (Process::open(pid)?, Instant::now());
        let marked = objects::find(&process);
        ensure!(
            !marked.slots.is_empty() || !marked.has_other_release,
            "process {pid} is marked with another release of rangemark; rebuild its libraries with this one"
        );
        ensure!(
            !marked.slots.is_empty(),
            "process {pid} has loaded no library that is marked with rangemark; if it calls roctx or NVTX itself, \
             start it with `rangemark run --foreign`"
        );
        ensure!(
            marked.c_libraries < 2,
            "process {pid} has a second C library, as dlmopen loads, in which no thread can be started; start it with `rangemark run`"
        );
        let (hub, barred) = (marked.slots[0].hub, marked.in_allocator(&process));
        ensure!(
            marked.slots.iter().any(|slot| !barred.contains(&slot.address)),
            "process {pid} has its own malloc, so any of its markers may be inside that; \
             start it with `rangemark run`, or have it call rangemark_record_start"
        );
        let ways = ways(&process, &marked, library);
        ensure!(!ways.is_empty(), no_library(pid, library));
        let stage = Stage::Unasked;
        Ok(Self {
            process,
            hub,
            barred,
            ways,
            stage,
            has_opened: false,
            is_static: marked.c_libraries == 0,
            renewed: now,
            since: now,
        })
    }

    pub(super) fn is_asking(&self) -> bool {
        !matches!(self.stage, Stage::Open | Stage::Over)
    }

    pub(super) fn is_over(&self) -> bool {
        self.stage == Stage::Over
    }

    fn member(&self, offset: usize) -> u64 {
        self.hub + (offset_of!(Hub, request) + offset) as u64
    }

    /// 0 once the process has gone.
    fn get(&self, offset: usize) -> u64 {
        self.process.words(self.member(offset)).map_or(0, |[word]| word)
    }

    fn set(&self, offset: usize, value: u64) -> Result<()> {
        self.write(offset, &value.to_ne_bytes())
    }

    fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        let written = self.process.write(self.member(offset), bytes);
        written
            .or_else(|error| self.process.is_gone().then_some(()).ok_or(error))
            .with_context(|| format!("cannot write to process {}", self.process.pid))
    }

    /// Whether the thread of a request has yet to end. A forked child has its parent's request, and no thread.
    fn is_attended(&self) -> bool {
        self.get(offset_of!(Request, taken)) >> 32 == u64::from(self.process.own_pid)
            && [0, answer::OPEN].contains(&self.get(offset_of!(Request, answer)))
    }

    /// Withdraws the request, or ends the window. Says whether its thread has ended.
    fn withdraw(&self) -> Result<bool> {
        self.set(offset_of!(Request, asked), 0)?;
        let since = Instant::now();
        while self.is_attended() && since.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_micros(500));
        }
        Ok(!self.is_attended())
    }

    fn ask(&mut self, wish: &Wish<'_>) -> Result<()> {
        let pid = self.process.pid;
        let (code, frame) =
            code::for_this_machine(self.member(0)).context("attach works on x86-64 and AArch64")?;
        let way = self.ways.pop().ok_or_else(|| anyhow!(no_library(pid, wish.library)))?;
        let text = [&way.library[..], &wish.text].join(&0);
        ensure!(
            text.len() <= TEXT_BYTES,
            "the paths and lists take more than {TEXT_BYTES} bytes; choose shorter ones"
        );
        // The request of a command which has been killed may still be there.
        ensure!(
            self.withdraw()?,
            "process {pid} has not finished with an earlier request; it may be stopped"
        );
        self.write(offset_of!(Request, code), &code)?;
        self.write(offset_of!(Request, text), &text)?;
        if self.is_static {
            self.set(offset_of!(Request, fork_guard), 1)?;
        }
        for (offset, value) in [
            (offset_of!(Request, signal_frame), !frame),
            (offset_of!(Request, allocator), self.barred.start),
            (offset_of!(Request, allocator) + 8, self.barred.end),
            (offset_of!(Request, flags), way.flags as u64),
            (offset_of!(Request, entry), way.entry),
            (offset_of!(Request, is_apart), (!self.process.may_load_tools()).into()),
            (offset_of!(Request, level), wish.level.into()),
            (offset_of!(Request, until), now() + LEASE),
            (offset_of!(Request, doubts), 0),
            (offset_of!(Request, answer), 0),
            (offset_of!(Request, taken), 0),
            (
                offset_of!(Request, asked),
                u64::from(self.process.own_pid) << 32 | u64::from(wish.run),
            ),
        ] {
            self.set(offset, value)?;
        }
        Ok(alert::switches(&self.process, self.hub, &self.barred)?)
    }

    /// Does what is due. After an error the session is over.
    pub(super) fn tend(&mut self, wish: &Wish<'_>) -> Result<()> {
        let before = std::mem::replace(&mut self.stage, Stage::Over);
        let stage = self.next_stage(before, wish)?;
        if stage != before {
            self.since = Instant::now();
        }
        self.has_opened |= stage == Stage::Open;
        // The wait for a marker may take as long as the window.
        let is_up = match stage {
            Stage::Taken => self.since.elapsed() >= PATIENCE,
            _ => self.since.elapsed() >= wish.duration,
        };
        self.stage = stage;
        if is_up { self.end(wish) } else { Ok(()) }
    }

    fn next_stage(&mut self, stage: Stage, wish: &Wish<'_>) -> Result<Stage> {
        let answer =
            if stage == Stage::Unasked { 0 } else { self.get(offset_of!(Request, answer)) };
        if self.process.is_gone() {
            return Ok(Stage::Over);
        } else if stage == Stage::Unasked || answer as i64 == i64::from(window::NO_LIBRARY) {
            return self.ask(wish).map(|()| Stage::Asked);
        } else if answer == answer::CLOSED {
            self.has_opened = true;
            bail!(self.cut_short());
        } else if ![0, answer::OPEN].contains(&answer) {
            bail!(refused(self.process.pid, answer as Refusal, wish));
        }
        let is_taken = self.get(offset_of!(Request, taken)) != 0;
        if self.renewed.elapsed() >= RENEWAL {
            self.renewed = Instant::now();
            self.set(offset_of!(Request, until), now() + LEASE)?;
            // Once every marked library has been unloaded, the next marked library makes another hub.
            if !is_taken
                && self.process.words(self.hub + offset_of!(Hub, members) as u64) == Some([0])
            {
                let marked = objects::find(&self.process);
                if let Some(slot) = marked.slots.first() {
                    (self.hub, self.ways) = (slot.hub, ways(&self.process, &marked, wish.library));
                    self.ask(wish)?;
                }
            } else if !is_taken {
                alert::switches(&self.process, self.hub, &self.barred)?;
            }
        }
        Ok(match (answer, is_taken) {
            (answer::OPEN, _) => Stage::Open,
            (_, true) => Stage::Taken,
            (_, false) => Stage::Asked,
        })
    }

    fn lasted(&self) -> Duration {
        Duration::from_nanos(self.get(offset_of!(Request, lasted)))
    }

    fn cut_short(&self) -> String {
        format!(
            "the recording of process {} covers {:.1?}: this command was suspended, as by Ctrl-Z, and \
             a window then ends when it goes on, or after {LEASE} seconds",
            self.process.pid,
            self.lasted()
        )
    }

    /// Ends the window, and waits for its file.
    pub(super) fn end(&mut self, wish: &Wish<'_>) -> Result<()> {
        let (stage, pid) = (std::mem::replace(&mut self.stage, Stage::Over), self.process.pid);
        if matches!(stage, Stage::Unasked | Stage::Over) {
            return Ok(());
        }
        ensure!(
            self.withdraw()?,
            "process {pid} has not finished its recording; it may be stopped, or be loading a library"
        );
        let longest = wish.duration.saturating_add(Duration::from_secs(1));
        ensure!(stage != Stage::Open || self.lasted() < longest, self.cut_short());
        Ok(())
    }

    /// Why the process has not recorded, if it has not. Its file counts as an answer, since the answer in its
    /// memory is lost if the process exits before we read that answer.
    pub(super) fn silence(&self, all: &[Self], files: &[PathBuf]) -> Option<anyhow::Error> {
        let Process { pid, own_pid, .. } = self.process;
        // Processes in different containers can have one pid. It then takes a file for each such process.
        let sharing = all.iter().filter(|other| other.process.own_pid == own_pid).count();
        let has_file =
            files.iter().filter(|file| directory::pid_of(file) == Some(own_pid)).count() >= sharing;
        (!self.has_opened && !has_file).then(|| match self.get(offset_of!(Request, doubts)) {
            _ if self.process.is_gone() => anyhow!("process {pid} ended before it had answered"),
            0 => anyhow!("process {pid} reached no marker; it may be idle, stopped, or inside one long call"),
            _ => anyhow!(
                "process {pid} reached no marker but in what may be a signal handler, where no thread can be started; \
                 start it with `rangemark run`"
            ),
        })
    }
}

fn no_library(pid: u32, library: Option<&Path>) -> String {
    match library {
        None => format!(
            "process {pid} needs librangemark.so to record; install it, or set RANGEMARK_LIBRARY to its path"
        ),
        Some(path) => format!(
            "process {pid} cannot load {}; if it runs in another container or as another user, set RANGEMARK_LIBRARY \
             to a path that both can read; if it is linked statically, it can load no library",
            path.display()
        ),
    }
}

fn refused(pid: u32, refusal: Refusal, wish: &Wish<'_>) -> String {
    match refusal {
        window::BUSY => {
            format!("process {pid} is recording already; run `rangemark report` on its directory")
        }
        window::NO_THREAD => format!(
            "process {pid} cannot start a thread: it is at a limit, may not make memory executable, or lacks libpthread; \
             start it with `rangemark run`"
        ),
        errno => format!(
            "process {pid} cannot record into {}: {}; choose a directory that it can write with -o",
            wish.directory.display(),
            std::io::Error::from_raw_os_error(errno)
        ),
    }
}
