//! Kernels' names, as reports show them and `run --kernel` matches them.

/// A C++ symbol as its source has it. Any other name stays as it is.
pub fn demangled(name: &str) -> String {
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    symbol.and_then(|symbol| symbol.demangle().ok()).unwrap_or_else(|| name.into())
}
