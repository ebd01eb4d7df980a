//! Being one of many ranks that a launcher has started.

use rangemark_sys::status;
use std::env;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

/// The variables that name a job in each launcher, the inner launchers first. A launcher's first variable has to be set.
const NAMES: [&[&str]; 6] = [
    &["TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT"],
    &["OMPI_MCA_ess_base_jobid", "OMPI_MCA_orte_hnp_uri"],
    &["FLUX_JOB_ID", "FLUX_URI"],
    &["PALS_APID"],
    &["PMIX_NAMESPACE"],
    &["SLURM_STEP_ID", "SLURM_JOB_ID"],
];

pub(crate) struct Rank {
    pub(crate) is_first: bool,
    /// Whether MPI's launcher started this process, which lets each rank call `MPI_Init` once.
    pub(crate) is_of_mpi: bool,
    /// A name that all of the job's ranks agree on, or at least the ranks of one machine.
    pub(crate) directory: String,
}

/// When the launcher's process on this machine started, and its pid.
fn parent() -> Vec<Option<String>> {
    let pid = std::os::unix::process::parent_id();
    let line = std::fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
    vec![Some(pid.to_string()), status::field(&line, status::START_TIME).map(Into::into)]
}

/// None unless the job has other ranks.
pub(crate) fn rank() -> Option<Rank> {
    let number = |name: &std::ffi::CStr| env::var(name.to_str().ok()?).ok()?.trim().parse().ok();
    // PALS may not say how many ranks there are.
    let has_others =
        |size: Option<u32>| size.map_or(number(c"PALS_RANKID").is_some(), |size| size > 1);
    let (rank, _) = rangemark_vocabulary::launcher::place(number)
        .filter(|&(rank, size)| rank > 0 || has_others(size))?;
    let values =
        NAMES.iter().map(|names| Vec::from_iter(names.iter().map(|name| env::var(name).ok())));
    // torchrun calls a job "none" unless it is given a name.
    let name = values
        .into_iter()
        .find(|values| values[0].is_some())
        .filter(|values| values[0].as_deref() != Some("none"));
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(name.unwrap_or_else(parent));
    let is_of_mpi =
        [c"OMPI_COMM_WORLD_RANK", c"PMI_RANK"].into_iter().any(|name| number(name).is_some());
    Some(Rank {
        is_first: rank == 0,
        is_of_mpi,
        directory: format!("rangemark-job-{:08x}", hash as u32),
    })
}
