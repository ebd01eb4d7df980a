//! Agents and their properties.

use super::kinds::RUNTIME;
use super::sys;
use crate::search::text;
use rangemark_abi::field::Field;
use rangemark_collector::devices::Journal;

pub(crate) struct Agent {
    pub(super) id: u64,
    /// As rocprofv3 numbers it.
    pub(super) number: u64,
    /// A GPU that `ROCR_VISIBLE_DEVICES` does not hide.
    pub(crate) is_usable: bool,
    /// Such as `gfx90a`.
    pub(crate) architecture: String,
    pub(crate) product: String,
    is_gpu: bool,
    numbers: Vec<(&'static str, u64)>,
    vendor: String,
    model: String,
}

impl Agent {
    /// # Safety
    /// Its texts are null or C strings.
    pub(super) unsafe fn new(agent: &sys::Agent) -> Self {
        macro_rules! members {
            ($($member:ident)*) => { vec![$((stringify!($member), u64::from(agent.$member))),*] };
        }
        let mut numbers = members!(
            node_id logical_node_id cpu_cores_count simd_count mem_banks_count caches_count io_links_count
            cpu_core_id_base simd_id_base max_waves_per_simd lds_size_in_kb gds_size_in_kb num_gws
            wave_front_size num_xcc cu_count array_count num_shader_banks simd_arrays_per_engine
            cu_per_simd_array simd_per_cu max_slots_scratch_cu gfx_target_version vendor_id device_id
            location_id domain drm_render_minor num_sdma_engines num_sdma_xgmi_engines
            num_sdma_queues_per_engine num_cp_queues max_engine_clk_ccompute max_engine_clk_fcompute
            sdma_fw_version fw_version capability cu_per_engine max_waves_per_cu family_id
            workgroup_max_size grid_max_size local_mem_size hive_id gpu_id
        );
        let names = [
            ["workgroup_max_dim_x", "workgroup_max_dim_y", "workgroup_max_dim_z"],
            ["grid_max_dim_x", "grid_max_dim_y", "grid_max_dim_z"],
        ];
        let sizes = [agent.workgroup_max_dim, agent.grid_max_dim].concat();
        numbers.extend(names.concat().into_iter().zip(sizes.into_iter().map(u64::from)));
        let [architecture, product, vendor, model] =
            // SAFETY: the caller's promise.
            [agent.name, agent.product_name, agent.vendor_name, agent.model_name].map(|name| unsafe { text(name) });
        let (id, number, is_gpu) =
            (agent.id, agent.logical_node_id.into(), agent.r#type == sys::AGENT_GPU);
        let is_usable = is_gpu && agent.runtime_visibility & 1 != 0;
        Self { id, number, is_usable, architecture, product, is_gpu, numbers, vendor, model }
    }

    /// A property, as the definitions of counters name it.
    pub(super) fn constant(&self, name: &str) -> Option<u64> {
        self.numbers.iter().find(|(other, _)| *other == name).map(|&(_, value)| value)
    }

    pub(super) fn describe(&self, journal: &Journal) {
        let texts = [
            ("agent_type", if self.is_gpu { "GPU" } else { "CPU" }),
            ("name", &self.architecture),
            ("vendor_name", &self.vendor),
            ("product_name", &self.product),
            ("model_name", &self.model),
        ];
        let numbers = self.numbers.iter().map(|(name, value)| Field::new(name, value));
        let fields: Vec<_> =
            texts.iter().map(|&(name, text)| Field::new(name, text)).chain(numbers).collect();
        journal.device(RUNTIME, self.number, &fields);
    }
}
