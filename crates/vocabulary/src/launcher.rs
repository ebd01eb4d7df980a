//! A process's place in a job of many, as its launcher's variables give it.

use core::ffi::CStr;

/// Each launcher's variables for the rank and for the number of ranks. Inner launchers come first:
/// `torchrun` or `mpirun` may itself run under `srun`. A batch script has a `SLURM_PROCID` and no step.
const VARIABLES: [[&CStr; 2]; 7] = [
    [c"RANK", c"WORLD_SIZE"],
    [c"OMPI_COMM_WORLD_RANK", c"OMPI_COMM_WORLD_SIZE"],
    [c"PMI_RANK", c"PMI_SIZE"],
    [c"FLUX_TASK_RANK", c"FLUX_JOB_SIZE"],
    [c"PALS_RANKID", c"PMI_SIZE"],
    [c"PMIX_RANK", c"SLURM_STEP_NUM_TASKS"],
    [c"SLURM_PROCID", c"SLURM_STEP_NUM_TASKS"],
];

/// The rank, and how many there are if that is known. `number` reads a variable.
pub fn place(number: impl Fn(&CStr) -> Option<u32>) -> Option<(u32, Option<u32>)> {
    VARIABLES.iter().find_map(|[rank, size]| Some((number(rank)?, number(size))))
}
