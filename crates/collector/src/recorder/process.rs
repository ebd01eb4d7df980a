//! Who is recording: what goes into a file's name and its process block.

use super::encoder::Encoder;
use super::file::Path;
use rangemark_sys::{descriptor, env, time};

pub(super) struct Process {
    rank: Option<u32>,
    /// How many ranks the job has, or 0.
    ranks: u32,
    host: Vec<u8>,
    /// The program's name. Its arguments are left out, as they may hold secrets.
    program: Vec<u8>,
    /// Set by `rangemark run`, which picks its own run's files by it.
    run: Vec<u8>,
    /// Set by `rangemark run --replay`, from 1; else 0.
    pass: u32,
    /// The boot's id. Processes with the same id have the same `CLOCK_MONOTONIC`.
    boot: Vec<u8>,
}

impl Process {
    pub(super) fn describe(run: &[u8]) -> Self {
        let read = |path| descriptor::read_start(path, &mut [0; 64]).trim_ascii().to_vec();
        let place =
            rangemark_vocabulary::launcher::place(|name| env::with(name, env::parse_number)?);
        Self {
            rank: place.map(|(rank, _)| rank),
            ranks: place.and_then(|(_, ranks)| ranks).unwrap_or(0),
            host: read(c"/proc/sys/kernel/hostname"),
            program: read(c"/proc/self/comm"),
            run: run.iter().copied().filter(u8::is_ascii_alphanumeric).take(32).collect(),
            pass: env::with(c"RANGEMARK_PASS", env::parse_number).flatten().unwrap_or(0),
            boot: read(c"/proc/sys/kernel/random/boot_id"),
        }
    }

    /// Appends `HOST[-rRANK]-PID-NONCE[-RUN].rmk`. The nonce is there because `exec` keeps the pid.
    pub(super) fn name_file(&self, path: &mut Path) {
        for &byte in &self.host {
            path.push(&[if byte.is_ascii_alphanumeric() || b".-".contains(&byte) {
                byte
            } else {
                b'_'
            }]);
        }
        if self.host.is_empty() {
            path.push(b"host");
        }
        if let Some(rank) = self.rank {
            path.append(format_args!("-r{rank}"));
        }
        let nonce = time::read(libc::CLOCK_REALTIME).unwrap_or(0) as u32;
        path.append(format_args!("-{}-{nonce:08x}", std::process::id()));
        if !self.run.is_empty() {
            path.push(b"-");
            path.push(&self.run);
        }
        path.push(b".rmk");
    }

    pub(super) fn encode(&self, block: &mut Encoder<'_>) {
        block.varint(self.rank.map_or(0, |rank| u64::from(rank) + 1));
        block.text(&self.host);
        block.text(&self.program);
        block.text(&self.boot);
        block.varint(self.pass.into());
        block.varint(self.ranks.into());
    }
}
