//! Kernels' names, as reports show them and `run --kernel` matches them.

/// A C++ symbol as its source has it. Any other name stays as it is.
pub fn demangled(name: &str) -> String {
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    symbol.and_then(|symbol| symbol.demangle().ok()).unwrap_or_else(|| name.into())
}

/// Whether a kernel moves data between devices, as those of NCCL and its like do. The name may be mangled.
pub fn is_communication(name: &str) -> bool {
    const LIBRARIES: [&str; 7] =
        ["nccl", "rccl", "msccl", "oneccl", "nvshmem", "rocshmem", "deep_ep"];
    // The all-reduce kernels of vLLM and SGLang, and of PyTorch's symmetric memory.
    const KERNELS: [&str; 4] =
        ["cross_device_reduce", "one_shot_all_reduce", "two_shot_all_reduce", "multimem_all_"];
    let starts_word = |(place, _)| !name[..place].ends_with(char::is_alphabetic);
    LIBRARIES.iter().chain(&KERNELS).any(|word| name.match_indices(word).any(starts_word))
}

/// Whether a kernel multiplies fp32 operands on the matrix units, by the names of cuBLAS, cuDNN, CUTLASS and hipBLASLt.
pub fn is_tf32(name: &str) -> bool {
    ["tf32", "TF32", "xf32", "tensorop_s1688"].iter().any(|word| name.contains(word))
}

#[cfg(test)]
mod tests {
    use super::is_communication;

    #[test]
    fn a_librarys_name_has_to_start_a_word() {
        let moving = "ncclDevKernel_AllGather_RING_LL _Z42ncclKernel_SendRecv rcclGenericKernel \
                      vllm::cross_device_reduce_1stage<half> deep_ep::intranode::dispatch";
        assert!(moving.split_whitespace().all(is_communication));
        assert!(!["arcclip", "funccls", "reduce_kernel"].into_iter().any(is_communication));
    }
}
