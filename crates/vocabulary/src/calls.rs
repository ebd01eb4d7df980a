//! Which calls of CUDA, HIP and OpenCL wait for a device, and which compile its code.

/// Whether the host waits for a device in the function of this name. None if the function is of
/// another interface, such as HSA, whose waits lie within those of HIP.
///
/// A copy that is not asynchronous counts as a whole. OpenCL's transfers block only if they are
/// asked to, and we record the calls of only those.
pub fn waits(name: &str) -> Option<bool> {
    let rest = ["cuda", "cu", "hip", "cl"].iter().find_map(|api| name.strip_prefix(api))?;
    // Suffixes such as `_v2` and `_ptsz` tell apart versions of one function.
    let rest = rest.split('_').next().filter(|rest| rest.starts_with(char::is_uppercase))?;
    Some(
        rest.ends_with("Synchronize")
            || (rest.starts_with("Memcpy") && !rest.ends_with("Async"))
            || matches!(rest, "Finish" | "WaitForEvents")
            || rest.starts_with("Enqueue"),
    )
}

/// Whether the function of this name compiles, links or loads a device's code.
pub fn compiles(name: &str) -> bool {
    const STARTS: [&str; 9] = [
        "clBuildProgram",
        "clCompileProgram",
        "clLinkProgram",
        "cuModuleLoad",
        "cuLibraryLoad",
        "cuLinkAdd",
        "cuLinkComplete",
        "hipModuleLoad",
        "hiprtcCompile",
    ];
    STARTS.iter().any(|start| name.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::waits;

    #[test]
    fn synchronizing_and_blocking_copies_wait_and_launches_do_not() {
        let waiting = "cudaDeviceSynchronize_v3020 cuStreamSynchronize_ptsz cuMemcpyDtoH_v2 \
                       cudaMemcpy_v3020 hipMemcpyWithStream hipEventSynchronize clFinish";
        let others = "cudaLaunchKernel cuMemcpyHtoDAsync_v2 hipStreamWaitEvent cudaEventQuery";
        assert!(waiting.split_whitespace().all(|name| waits(name) == Some(true)));
        assert!(others.split(' ').all(|name| waits(name) == Some(false)));
        assert_eq!(["hsa_signal_wait_scacquire", "cublasSgemm"].map(waits), [None; 2]);
    }
}
