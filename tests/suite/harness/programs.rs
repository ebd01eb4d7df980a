//! The programs and libraries that tests run or load.

use std::ffi::OsStr;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, OnceLock};
use support::repository;

/// A recording with every kind of marker.
pub fn golden() -> PathBuf {
    repository().join("tests/fixtures/released/recordings/v1.rmk")
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

/// A command without the variables that would change what rangemark does.
pub fn clean(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    let matters = |name: &str| {
        [
            "RANGEMARK_",
            "_ROCTX",
            "NVTX_",
            "ROCM_PATH",
            "RANK",
            "SLURM_",
            "FLUX_",
            "PALS_",
            "ROCP_",
            "LD_LIBRARY_PATH",
            "MAKE",
        ]
        .iter()
        .any(|part| name.contains(part))
    };
    for (name, _) in std::env::vars_os().filter(|(name, _)| matters(&name.to_string_lossy())) {
        command.env_remove(name);
    }
    command
}

/// Runs a cargo command in the repository, and gives the files that it built.
pub fn cargo(command: &mut Command) -> Vec<PathBuf> {
    let output = command.current_dir(repository()).output().unwrap();
    assert!(output.status.success(), "{command:?}\n{}", text(&output.stderr));
    let messages =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>();
    let files = messages
        .flat_map(|message| message.unwrap()["filenames"].as_array().cloned().unwrap_or_default());
    files.map(|file| file.as_str().unwrap().into()).collect()
}

/// Whether a command line's program is on the path. If not, the test fails under CI and skips elsewhere.
pub fn installed(line: &str) -> bool {
    let name = line.split(' ').next().unwrap();
    let is_there = std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .any(|directory| directory.join(name).exists());
    if !is_there {
        support::miss(name);
    }
    is_there
}

/// Whether this user can run `unshare` with these options. If not, the test skips.
pub fn can_unshare(options: &str) -> bool {
    let status = Command::new("unshare").args(options.split(' ')).arg("true").status();
    let is_permitted = status.is_ok_and(|status| status.success());
    if !is_permitted {
        support::skip(&format!("`unshare {options}` is not permitted"));
    }
    is_permitted
}

/// `rangemark`, `librangemark.so` or `solve`, built as a user would build them.
pub fn program(name: &str) -> &'static Path {
    static BUILT: OnceLock<Vec<PathBuf>> = OnceLock::new();
    let build = [
        "build",
        "--locked",
        "--message-format=json-render-diagnostics",
        "-p",
        "rangemark-cli",
        "-p",
        "rangemark-ffi",
        "-p",
        "rangemark-mpi",
        "-p",
        "rangemark-preload",
        "-p",
        "rangemark-rocm",
        "-p",
        "mylib",
    ];
    BUILT
        .get_or_init(|| cargo(Command::new(env!("CARGO")).args(build)))
        .iter()
        .find(|file| file.ends_with(name))
        .unwrap()
}

/// `librangemark.so` as `make build` leaves it.
pub fn released_library() -> &'static Path {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    BUILT.get_or_init(|| {
        assert!(
            clean("make")
                .args(["-s", "build"])
                .current_dir(repository())
                .output()
                .unwrap()
                .status
                .success()
        );
        Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("release/librangemark.so")
    })
}

/// Compiles one of `tests/doubles` into the shared library `output`.
pub fn double(source: &str, output: PathBuf) -> PathBuf {
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "-o"]).arg(&output);
    assert!(
        compiler.arg(repository().join("tests/doubles").join(source)).status().unwrap().success()
    );
    output
}

/// A C file of the repository as a shared library, built once for each set of flags.
pub fn plugin(source: &str, flags: &str) -> PathBuf {
    static BUILT: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    let name = format!(
        "{}-{:x}.so",
        source.replace('/', "_"),
        BuildHasherDefault::<DefaultHasher>::new().hash_one(flags)
    );
    let (library, mut built) =
        (Path::new(env!("CARGO_TARGET_TMPDIR")).join(name), BUILT.lock().unwrap());
    if !built.contains(&library) {
        let mut compiler = Command::new("cc");
        compiler.args("-shared -fPIC -pthread -Wall -Wextra -Werror -Iffi/include".split(' '));
        // Tests in other processes may be using the last one.
        let fresh = library.with_extension(std::process::id().to_string());
        compiler.arg(source).args(flags.split_whitespace()).arg("-o").arg(&fresh);
        assert!(compiler.current_dir(repository()).status().unwrap().success());
        std::fs::rename(fresh, &library).unwrap();
        built.push(library.clone());
    }
    library
}
