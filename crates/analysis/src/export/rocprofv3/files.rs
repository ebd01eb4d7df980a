//! The files of one process. Rows are gathered and appended, so any number of processes can be open.

use super::cells::{Quoted, row};
use super::statistics::{self, Statistics};
use crate::write::cannot_write;
use anyhow::{Context, Result};
use indexmap::IndexMap;
use std::fmt::Display;
use std::fs::OpenOptions;
use std::io::Write;
use std::path::PathBuf;

/// A kind of file.
pub(super) struct Kind {
    name: &'static str,
    /// The column names, separated by spaces.
    pub(super) header: &'static str,
    /// The name of its statistics, and its row in `domain_stats`.
    statistics: Option<[&'static str; 2]>,
}

const CALL: &str =
    "Domain Function Process_Id Thread_Id Correlation_Id Start_Timestamp End_Timestamp";

const fn calls(name: &'static str, statistics: [&'static str; 2]) -> Kind {
    Kind { name, header: CALL, statistics: Some(statistics) }
}

pub(super) const MARKERS: Kind = calls("marker_api_trace", ["marker_api_stats", "MARKER_API"]);
pub(super) const HIP: Kind = calls("hip_api_trace", ["hip_api_stats", "HIP_API"]);
pub(super) const HSA: Kind = calls("hsa_api_trace", ["hsa_api_stats", "HSA_API"]);
pub(super) const RCCL: Kind = calls("rccl_api_trace", ["rccl_api_stats", "RCCL_API"]);
pub(super) const KERNELS: Kind = Kind {
    name: "kernel_trace",
    header: "Kind Agent_Id Queue_Id Stream_Id Thread_Id Dispatch_Id Kernel_Id Kernel_Name Correlation_Id \
             Start_Timestamp End_Timestamp LDS_Block_Size Scratch_Size VGPR_Count Accum_VGPR_Count SGPR_Count \
             Workgroup_Size_X Workgroup_Size_Y Workgroup_Size_Z Grid_Size_X Grid_Size_Y Grid_Size_Z",
    statistics: Some(["kernel_stats", "KERNEL_DISPATCH"]),
};
pub(super) const COPIES: Kind = Kind {
    name: "memory_copy_trace",
    header: "Kind Direction Stream_Id Source_Agent_Id Destination_Agent_Id Correlation_Id Start_Timestamp End_Timestamp",
    statistics: Some(["memory_copy_stats", "MEMORY_COPY"]),
};
pub(super) const SCRATCH: Kind = Kind {
    name: "scratch_memory_trace",
    header: "Kind Operation Agent_Id Queue_Id Thread_Id Alloc_Flags Start_Timestamp End_Timestamp",
    statistics: Some(["scratch_memory_stats", "SCRATCH_MEMORY"]),
};
pub(super) const COUNTERS: Kind = Kind {
    name: "counter_collection",
    header: "Correlation_Id Dispatch_Id Agent_Id Queue_Id Process_Id Thread_Id Grid_Size Kernel_Id Kernel_Name \
             Workgroup_Size LDS_Block_Size Scratch_Size VGPR_Count Accum_VGPR_Count SGPR_Count Counter_Name \
             Counter_Value Start_Timestamp End_Timestamp",
    statistics: None,
};
pub(super) const AGENTS: Kind = Kind {
    name: "agent_info",
    header: "Node_Id Logical_Node_Id Agent_Type Cpu_Cores_Count Simd_Count Cpu_Core_Id_Base Simd_Id_Base \
             Max_Waves_Per_Simd Lds_Size_In_Kb Gds_Size_In_Kb Num_Gws Wave_Front_Size Num_Xcc Cu_Count Array_Count \
             Num_Shader_Banks Simd_Arrays_Per_Engine Cu_Per_Simd_Array Simd_Per_Cu Max_Slots_Scratch_Cu \
             Gfx_Target_Version Vendor_Id Device_Id Location_Id Domain Drm_Render_Minor Num_Sdma_Engines \
             Num_Sdma_Xgmi_Engines Num_Sdma_Queues_Per_Engine Num_Cp_Queues Max_Engine_Clk_Ccompute \
             Max_Engine_Clk_Fcompute Sdma_Fw_Version Fw_Version Capability Cu_Per_Engine Max_Waves_Per_Cu Family_Id \
             Workgroup_Max_Size Grid_Max_Size Local_Mem_Size Hive_Id Gpu_Id Workgroup_Max_Dim_X Workgroup_Max_Dim_Y \
             Workgroup_Max_Dim_Z Grid_Max_Dim_X Grid_Max_Dim_Y Grid_Max_Dim_Z Name Vendor_Name Product_Name Model_Name",
    statistics: None,
};

#[derive(Default)]
struct File {
    rows: String,
    is_created: bool,
    statistics: Statistics,
}

pub(super) struct Files {
    /// All of a file's path but its kind.
    start: PathBuf,
    open: IndexMap<&'static str, (&'static Kind, File), foldhash::fast::RandomState>,
    domains: Statistics,
}

impl File {
    fn with_header(header: &str) -> Self {
        let (mut file, names) = (Self::default(), Vec::from_iter(header.split(' ').map(Quoted)));
        row(&mut file.rows, &Vec::from_iter(names.iter().map(|name| name as &dyn Display)));
        file
    }

    fn flush(&mut self, start: &std::path::Path, name: &str) -> Result<()> {
        let mut path = start.to_owned();
        path.as_mut_os_string().push(format!("{name}.csv"));
        let is_new = !std::mem::replace(&mut self.is_created, true);
        let file = OpenOptions::new().append(true).create_new(is_new).open(&path);
        file.and_then(|mut file| file.write_all(std::mem::take(&mut self.rows).as_bytes()))
            .with_context(|| cannot_write(&path))
    }
}

impl Files {
    pub(super) fn new(start: PathBuf) -> Self {
        Self { start, open: IndexMap::default(), domains: Statistics::default() }
    }

    /// `timed` is the name and the duration for the statistics.
    pub(super) fn add(
        &mut self,
        kind: &'static Kind,
        timed: Option<(&str, u64)>,
        cells: &[&dyn Display],
    ) -> Result<()> {
        let (_, file) =
            self.open.entry(kind.name).or_insert_with(|| (kind, File::with_header(kind.header)));
        row(&mut file.rows, cells);
        if let (Some((name, ns)), Some([_, domain])) = (timed, kind.statistics) {
            file.statistics.add(name, ns);
            self.domains.add(domain, ns);
        }
        if file.rows.len() < 64 << 10 { Ok(()) } else { file.flush(&self.start, kind.name) }
    }

    pub(super) fn finish(self) -> Result<()> {
        let mut all = Vec::new();
        for (kind, mut file) in self.open.into_values() {
            file.flush(&self.start, kind.name)?;
            all.extend(kind.statistics.map(|[name, _]| (name, file.statistics)));
        }
        all.extend((!all.is_empty()).then_some(("domain_stats", self.domains)));
        all.into_iter().try_for_each(|(name, statistics)| {
            let mut file = File::with_header(statistics::HEADER);
            statistics.write(&mut file.rows);
            file.flush(&self.start, name)
        })
    }
}
