//! The CSV files of rocprofv3 in ROCm 7.0, as `[pmc_PASS/]HOST/PID_KIND.csv`, on `CLOCK_BOOTTIME`.

mod cells;
mod files;
mod statistics;

use super::{Exported, Timeline};
use crate::event::{Agent, CALL_DOMAINS, Class, Moment, Origin, Value, Work};
use crate::names::{NameId, Names, NodeId};
use crate::write::cannot_write;
use anyhow::{Context, Result, ensure};
use cells::Quoted;
use files::Files;
use foldhash::{HashMap, HashSet};
use std::fmt::Display;
use std::path::{Path, PathBuf};

/// A kernel's counters, by column.
type Values = Vec<(usize, f64)>;

/// Markers need correlation ids that no launch has.
const FIRST_MARKER_ID: u64 = 1 << 40;

pub(super) struct Writer {
    directory: PathBuf,
    open: HashMap<usize, Process>,
    taken: HashSet<PathBuf>,
    demangled: HashMap<NameId, String>,
}

struct Process {
    files: Files,
    pid: u32,
    to_boot_time: u64,
    markers: u64,
    /// The correlation ids that have a call, and the launches that may need a call made for them.
    called: HashSet<u64>,
    launches: HashMap<u64, (u32, u64)>,
    /// Kernels and their counters by their ids, which are joined at the end.
    kernels: HashMap<[u64; 2], Work>,
    values: Vec<([u64; 2], Values)>,
}

fn agent(number: u64) -> Quoted<String> {
    Quoted(format!("Agent {number}"))
}

impl Process {
    fn call(
        &mut self,
        file: &'static files::Kind,
        [domain, name]: [&str; 2],
        (thread, id): (u32, u64),
        (start, ns): (u64, u64),
    ) -> Result<()> {
        let start = start.wrapping_add(self.to_boot_time);
        self.files.add(
            file,
            Some((name, ns)),
            &[
                &Quoted(domain),
                &Quoted(name),
                &self.pid,
                &thread,
                &id,
                &start,
                &start.saturating_add(ns),
            ],
        )
    }

    fn marker(&mut self, names: &Names, node: NodeId, thread: u32, when: (u64, u64)) -> Result<()> {
        self.markers += 1;
        let texts = ["MARKER_CORE_RANGE_API", &names.tree.label_of(node).name];
        self.call(&files::MARKERS, texts, (thread, FIRST_MARKER_ID + self.markers), when)
    }

    fn work(&mut self, names: &Names, work: &Work, name: &str) -> Result<()> {
        let Work { ns: Some(ns), correlation: id, queue, launch, details, .. } = *work else {
            return Ok(());
        };
        let (start, device, thread) =
            (work.start_ns.wrapping_add(self.to_boot_time), agent(work.device), launch.thread);
        // Only ROCm has streams besides its queues.
        let is_rocm = &*names.work[work.runtime as usize] == crate::read::ROCM;
        let (end, stream) = (start.saturating_add(ns), if is_rocm { work.stream } else { queue });
        launch
            .ns
            .filter(|_| work.is_launched())
            .inspect(|&launched| _ = self.launches.insert(id, (thread, launched)));
        match work.class {
            Class::Exchange => Ok(()),
            Class::Call | Class::Wait => {
                self.called.insert(id);
                let domain = CALL_DOMAINS
                    .iter()
                    .find(|(number, _)| *number == details[0])
                    .map_or("HIP_RUNTIME_API", |(_, name)| name);
                let file = match &domain[..3] {
                    "HSA" => &files::HSA,
                    "RCC" => &files::RCCL,
                    _ => &files::HIP,
                };
                self.call(file, [domain, name], (thread, id), (work.start_ns, ns))
            }
            // ROCm sets memory with a kernel.
            Class::Kernel | Class::OwnKernel | Class::Memory => {
                let [gx, gy, gz, x, y, z, lds, scratch, dispatch, kernel, vgpr, accum, sgpr] =
                    details;
                let has_counters = names.columns.values().any(|column| column.per_launch.is_some());
                self.kernels.extend(has_counters.then_some(([id, dispatch], *work)));
                let cells: [&dyn Display; 22] = [
                    &Quoted("KERNEL_DISPATCH"),
                    &device,
                    &queue,
                    &stream,
                    &thread,
                    &dispatch,
                    &kernel,
                    &Quoted(name),
                    &id,
                    &start,
                    &end,
                    &lds,
                    &scratch,
                    &vgpr,
                    &accum,
                    &sgpr,
                    &x,
                    &y,
                    &z,
                    &gx,
                    &gy,
                    &gz,
                ];
                self.files.add(&files::KERNELS, Some((name, ns)), &cells)
            }
            Class::Copy => {
                let direction = format!("MEMORY_COPY_{}", name.to_uppercase().replace(' ', "_"));
                let [from, to] = if details[..2] == [0; 2] {
                    [work.device; 2]
                } else {
                    [details[0], details[1]]
                }
                .map(agent);
                let cells: [&dyn Display; 8] = [
                    &Quoted("MEMORY_COPY"),
                    &Quoted(&direction),
                    &stream,
                    &from,
                    &to,
                    &id,
                    &start,
                    &end,
                ];
                self.files.add(&files::COPIES, Some((&direction, ns)), &cells)
            }
            Class::Scratch => {
                let cells: [&dyn Display; 8] = [
                    &Quoted("SCRATCH_MEMORY"),
                    &Quoted(name),
                    &device,
                    &queue,
                    &thread,
                    &details[0],
                    &start,
                    &end,
                ];
                self.files.add(&files::SCRATCH, Some((name, ns)), &cells)
            }
        }
    }

    fn counters(&mut self, names: &Names, demangled: &HashMap<NameId, String>) -> Result<()> {
        for (ids, values) in &self.values {
            let Some(kernel) = self.kernels.get(ids) else { continue };
            let [gx, gy, gz, x, y, z, lds, scratch, dispatch, id, vgpr, accum, sgpr] =
                kernel.details;
            let [grid, group] = [[gx, gy, gz], [x, y, z]]
                .map(|[x, y, z]| x.saturating_mul(y.max(1)).saturating_mul(z.max(1)));
            let start = kernel.start_ns.wrapping_add(self.to_boot_time);
            let (end, name) =
                (start.saturating_add(kernel.ns.unwrap_or(0)), Quoted(&demangled[&kernel.name]));
            for (counter, value) in names.counters_of_kernel(values) {
                let cells: [&dyn Display; 19] = [
                    &kernel.correlation,
                    &dispatch,
                    &agent(kernel.device),
                    &kernel.queue,
                    &self.pid,
                    &kernel.launch.thread,
                    &grid,
                    &id,
                    &name,
                    &group,
                    &lds,
                    &scratch,
                    &vgpr,
                    &accum,
                    &sgpr,
                    &Quoted(counter.trim_start_matches("rocprofiler:")),
                    &cells::counter(value),
                    &start,
                    &end,
                ];
                self.files.add(&files::COUNTERS, None, &cells)?;
            }
        }
        Ok(())
    }

    fn agent(&mut self, Agent { number, properties, .. }: &Agent) -> Result<()> {
        let cell = |column: &str| match (properties.get(&column.to_lowercase()), column) {
            (
                Some(value),
                "Agent_Type" | "Name" | "Vendor_Name" | "Product_Name" | "Model_Name",
            )
            | (Some(value @ Value::Text(_)), _) => Quoted(value).to_string(),
            (Some(value), _) => value.to_string(),
            (None, "Node_Id" | "Logical_Node_Id") => number.to_string(),
            (None, "Agent_Type") => Quoted("GPU").to_string(),
            (None, _) => if column.ends_with("Name") { "\"\"" } else { "0" }.into(),
        };
        let cells: Vec<_> = files::AGENTS.header.split(' ').map(cell).collect();
        self.files.add(
            &files::AGENTS,
            None,
            &Vec::from_iter(cells.iter().map(|cell| cell as &dyn Display)),
        )
    }

    fn finish(
        mut self,
        names: &Names,
        origin: &Origin,
        demangled: &HashMap<NameId, String>,
    ) -> Result<()> {
        self.counters(names, demangled)?;
        // A launch is tied to its range by a call, and only ROCm's calls are recorded.
        let mut uncalled: Vec<_> =
            self.launches.drain().filter(|(id, _)| !self.called.contains(id)).collect();
        uncalled.sort_unstable();
        for (id, (thread, ns)) in uncalled {
            self.call(&files::HIP, ["HIP_RUNTIME_API", "(launch)"], (thread, id), (ns, 0))?;
        }
        names
            .agents
            .iter()
            .filter(|agent| agent.host == origin.host)
            .try_for_each(|agent| self.agent(agent))?;
        self.files.finish()
    }
}

impl Writer {
    /// Files of an earlier export would be read as part of this export.
    pub(super) fn new(directory: &Path) -> Result<Self> {
        let mut old = walkdir::WalkDir::new(directory).max_depth(3).into_iter().flatten();
        let has_old =
            old.any(|entry| entry.file_name().as_encoded_bytes().ends_with(b"_domain_stats.csv"));
        ensure!(
            !has_old,
            "{} holds files of rocprofv3 already; choose another directory",
            directory.display()
        );
        let (open, taken, demangled) = Default::default();
        Ok(Self { directory: directory.into(), open, taken, demangled })
    }

    fn start(&mut self, origin: &Origin) -> Result<Process> {
        let host = origin.host.replace(|c: char| !c.is_alphanumeric() && !"-.".contains(c), "_");
        let pass = origin.pass_number.map(|pass| format!("pmc_{pass}")).unwrap_or_default();
        let (folder, pid) =
            (self.directory.join(pass).join(host.trim_start_matches('.')), origin.pid.unwrap_or(0));
        std::fs::create_dir_all(&folder).with_context(|| cannot_write(&folder))?;
        // `exec` keeps the pid, and containers reuse it.
        let own = folder.join(format!("{pid}_"));
        let start = if self.taken.insert(own.clone()) {
            own
        } else {
            folder.join(format!("{pid}-{}_", origin.number))
        };
        let (called, launches, kernels, values) = Default::default();
        Ok(Process {
            files: Files::new(start),
            pid,
            to_boot_time: origin.to_boot_time,
            markers: 0,
            called,
            launches,
            kernels,
            values,
        })
    }
}

impl Timeline for Writer {
    fn take(&mut self, names: &Names, origin: &Origin, event: Exported<'_>) -> Result<()> {
        if !self.open.contains_key(&origin.number) {
            let process = self.start(origin)?;
            self.open.insert(origin.number, process);
        }
        let Some(process) = self.open.get_mut(&origin.number) else { return Ok(()) };
        match event {
            // A range of no length would read as a mark.
            Exported::Call(node, call) => process.marker(
                names,
                node,
                if call.is_started { 0 } else { call.start.0 },
                (call.start.1, call.total_ns.max(1)),
            ),
            Exported::Mark(Moment { node, thread, ns, .. }) => {
                process.marker(names, node, thread, (ns, 0))
            }
            Exported::Work(work) => {
                let name =
                    self.demangled.entry(work.name).or_insert_with(|| names.demangled(work.name));
                process.work(names, work, name)
            }
            Exported::Values { ids, values } => {
                match process.values.last_mut().filter(|(last, _)| *last == ids) {
                    Some((_, earlier)) => earlier.extend(values),
                    None => process.values.push((ids, values.into())),
                }
                Ok(())
            }
            Exported::Open(_) | Exported::Sample { .. } | Exported::Idle { .. } => Ok(()),
            Exported::End => self
                .open
                .remove(&origin.number)
                .map_or(Ok(()), |process| process.finish(names, origin, &self.demangled)),
        }
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
