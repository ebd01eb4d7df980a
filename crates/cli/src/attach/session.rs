//! One process's window, from the request to its end.

use super::process::Process;
use super::slots::{self, Slot};
use crate::directory;
use anyhow::{Context, Result, anyhow, bail, ensure};
use rangemark_abi::window::{self, Control, REQUEST_OFFSET, Refusal, Request, state};
use std::mem::offset_of;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

/// A request or a window ends this many seconds after the command has last renewed it.
const LEASE: u64 = 3;
const RENEWAL: Duration = Duration::from_millis(250);

/// What is asked of every process.
pub(super) struct Wish<'a> {
    pub(super) library: Option<&'a Path>,
    pub(super) directory: &'a Path,
    /// As a [`Request`] has it.
    pub(super) text: Vec<u8>,
    pub(super) level: u8,
}

#[derive(Clone, Copy)]
enum Stage {
    /// In this slot, if it has been written.
    Asking(Option<Slot>),
    /// The control's address, and the window's mark.
    Open(u64, u64),
    Over,
}

pub(super) struct Session {
    pub(super) process: Process,
    has_opened: bool,
    stage: Stage,
    renewed: Instant,
}

fn lease() -> [u8; 8] {
    (SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs()) + LEASE).to_ne_bytes()
}

fn member(slot: Slot, offset: usize) -> u64 {
    slot.address + (REQUEST_OFFSET + offset) as u64
}

impl Session {
    /// Changes nothing in the process.
    pub(super) fn new(pid: u32, library: Option<&Path>) -> Result<Self> {
        let process = Process::open(pid)?;
        let slots = slots::find(&process);
        ensure!(
            !slots.is_empty(),
            "process {pid} has loaded no library that is marked with rangemark; if it calls roctx or NVTX itself, \
             start it with `rangemark run --foreign`"
        );
        ensure!(
            slots.iter().any(Slot::takes_requests),
            "process {pid} is marked with a release of rangemark that takes no request; rebuild its libraries with \
             this one, or start it with `rangemark run`"
        );
        let has_collector = slots.iter().any(|slot| slot.has_collector && slot.takes_requests());
        if !has_collector && !library.is_some_and(|library| process.reaches(library)) {
            bail!(no_library(pid, library));
        }
        Ok(Self { process, has_opened: false, stage: Stage::Asking(None), renewed: Instant::now() })
    }

    pub(super) fn is_asking(&self) -> bool {
        matches!(self.stage, Stage::Asking(_))
    }

    pub(super) fn is_over(&self) -> bool {
        matches!(self.stage, Stage::Over)
    }

    /// Does what is due. After an error the session is over.
    pub(super) fn tend(&mut self, wish: &Wish<'_>) -> Result<()> {
        let stage = std::mem::replace(&mut self.stage, Stage::Over);
        let is_due = self.renewed.elapsed() >= RENEWAL || matches!(stage, Stage::Asking(None));
        if is_due {
            self.renewed = Instant::now();
        }
        self.stage = match self.hear(stage, wish)? {
            _ if self.process.is_gone() => Stage::Over,
            Stage::Asking(slot) if is_due => Stage::Asking(self.ask(slot, wish)?),
            Stage::Open(control, mark)
                if is_due && !self.set(control, mark, offset_of!(Control, until), lease())? =>
            {
                Stage::Over
            }
            stage => stage,
        };
        Ok(())
    }

    /// Takes in the answer, if there is one.
    fn hear(&mut self, stage: Stage, wish: &Wish<'_>) -> Result<Stage> {
        let Stage::Asking(Some(slot)) = stage else { return Ok(stage) };
        let is_there = self.process.words(slot.address) == Some(slot.guard().1);
        let words =
            self.process.words(member(slot, offset_of!(Request, state))).filter(|_| is_there);
        Ok(match words.map(|[state, answer]| (state as usize, answer)) {
            Some((state::ASKED | state::TAKEN, _)) => stage,
            Some((state::OPENED, control)) => {
                self.has_opened = true;
                self.process.words(control).map_or(Stage::Over, |[mark]| Stage::Open(control, mark))
            }
            Some((state::REFUSED, refusal)) => {
                return Err(refused(self.process.pid, refusal as Refusal, wish));
            }
            // Its library has been unloaded.
            _ => Stage::Asking(None),
        })
    }

    /// Writes the request or renews it, and alerts the switches, also those of libraries that are new.
    fn ask(&self, asked: Option<Slot>, wish: &Wish<'_>) -> Result<Option<Slot>> {
        let process = &self.process;
        let slots = Vec::from_iter(slots::find(process).into_iter().filter(Slot::takes_requests));
        let Some(slot) = asked.or(slots.first().copied()) else { return Ok(None) };
        let [idle, pid, level, waiting] =
            [0, process.own_pid.into(), wish.level.into(), state::ASKED as u64]
                .map(u64::to_ne_bytes);
        let parts: [(usize, &[u8]); 6] = [
            (offset_of!(Request, state), &idle),
            (offset_of!(Request, text), &wish.text),
            (offset_of!(Request, pid), &pid),
            (offset_of!(Request, level), &level),
            (offset_of!(Request, until), &lease()),
            (offset_of!(Request, state), &waiting),
        ];
        let parts = parts.map(|(offset, bytes)| (member(slot, offset), bytes));
        let written =
            process.write_if(slot.guard(), if asked.is_some() { &parts[4..5] } else { &parts });
        let alerted = written.and_then(|is_written| {
            slots.iter().try_for_each(|slot| slot.alert(process)).map(|()| is_written)
        });
        Ok(alerted
            .with_context(|| format!("cannot write to process {}", process.pid))?
            .then_some(slot))
    }

    /// False if the window has ended.
    fn set(&self, control: u64, mark: u64, offset: usize, value: [u8; 8]) -> Result<bool> {
        Ok(mark != 0
            && self.process.write_if((control, [mark]), &[(control + offset as u64, &value)])?)
    }

    /// Withdraws the request, or ends the window.
    pub(super) fn end(&mut self, wish: &Wish<'_>) -> Result<()> {
        let mut stage = std::mem::replace(&mut self.stage, Stage::Over);
        if let Stage::Asking(Some(slot)) = stage {
            self.process
                .write_if(slot.guard(), &[(member(slot, offset_of!(Request, until)), &[0; 8])])?;
            let (since, place) = (Instant::now(), member(slot, offset_of!(Request, state)));
            while self.process.words(place) == Some([state::TAKEN as u64])
                && since.elapsed().as_secs() < LEASE
            {
                std::thread::sleep(Duration::from_millis(1));
            }
            stage = self.hear(stage, wish)?;
        }
        if let Stage::Open(control, mark) = stage {
            self.set(control, mark, offset_of!(Control, mark), [0; 8])?;
        }
        Ok(())
    }

    /// Why it has not recorded, if it has not. Its file counts as an answer, since the one in its
    /// memory is lost if it exits or unloads the library before that is read.
    pub(super) fn silence(&self, all: &[Self], files: &[PathBuf]) -> Option<anyhow::Error> {
        let Process { pid, own_pid, .. } = self.process;
        // Processes in different containers can have one pid. It then takes a file for each of them.
        let sharing = all.iter().filter(|other| other.process.own_pid == own_pid).count();
        let has_file =
            files.iter().filter(|file| directory::pid_of(file) == Some(own_pid)).count() >= sharing;
        (!self.has_opened && !has_file).then(|| match self.process.is_gone() {
            true => anyhow!("process {pid} ended before it had answered"),
            false => anyhow!(
                "process {pid} reached no marker; it may be idle, stopped, or inside one long call"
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

fn refused(pid: u32, refusal: Refusal, wish: &Wish<'_>) -> anyhow::Error {
    match refusal {
        window::BUSY => {
            anyhow!("process {pid} is recording already; run `rangemark report` on its directory")
        }
        window::OLDER_COLLECTOR => {
            anyhow!("process {pid} cannot record a window: {}", window::OLDER_COLLECTOR_CAUSE)
        }
        window::NO_LIBRARY => anyhow!(no_library(pid, wish.library)),
        errno => anyhow!(
            "process {pid} cannot record into {}: {}; choose a directory that it can write with -o",
            wish.directory.display(),
            std::io::Error::from_raw_os_error(errno)
        ),
    }
}
