//! The header under GPU compilers, for Windows, and in awkward surroundings.

use crate::harness::{STRICT, Workshop, fetched, installed};

const HOST_CALLS: [&str; 6] = [
    "both 1",
    "both/size 1 1",
    "both/size 1/Vector::twice 1",
    "both/size 1/Vector::twice/named 1",
    "both/size 1/Vector::twice/named/upload 1",
    "both/size 1/pushed 1",
];

#[test]
fn under_nvcc_markers_work_on_the_host_and_vanish_on_the_device() {
    let Some(nvcc) = fetched("nvcc/bin/nvcc") else { return };
    let workshop = Workshop::new();
    let nvcc = format!(
        "{} -ccbin g++ -Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror -DWITH_KERNEL $C/device.cu",
        nvcc.display()
    );
    let ptx = workshop.sh(&format!("{nvcc} -o device; {nvcc} -ptx -o device.ptx; cat device.ptx"));
    assert!(ptx.contains("kernel") && !ptx.contains("rangemark"));
    assert_eq!(workshop.with_library("./device").report().calls(), HOST_CALLS);
}

#[test]
fn under_hipcc_markers_work_on_the_host_and_vanish_on_the_device() {
    if !installed("hipcc") {
        return;
    }
    let workshop = Workshop::new();
    let hipcc = format!(
        "HIP_PLATFORM=amd hipcc --offload-arch=gfx90a -x hip -include hip/hip_runtime.h {STRICT} -Wno-unused-command-line-argument -DWITH_KERNEL $C/device.cu"
    );
    let assembly = workshop
        .sh(&format!("{hipcc} -o device; {hipcc} --cuda-device-only -S -o device.s; cat device.s"));
    assert!(assembly.contains("gfx90a") && !assembly.contains("rangemark"));
    assert_eq!(workshop.with_library("./device").report().calls(), HOST_CALLS);
}

#[test]
fn for_windows_the_toggles_link_and_are_exported() {
    let workshop = Workshop::new();
    let mingw = ["x86_64-w64-mingw32-gcc -std=c99", "x86_64-w64-mingw32-g++ -x c++ -std=c++11"]
        .map(|compiler| (compiler, "-shared"));
    let msvc = ["clang -std=c99", "clang -x c++ -std=c++11"].map(|compiler| {
        (compiler, "--target=x86_64-pc-windows-msvc -shared -nostdlib -fuse-ld=lld -Wl,-noentry")
    });
    for (compiler, link) in
        mingw.into_iter().chain(msvc).filter(|(compiler, _)| installed(compiler))
    {
        let target = link.split(' ').find(|flag| flag.starts_with("--target")).unwrap_or_default();
        let compile = |name, flags| {
            format!(
                "{compiler} {target} {STRICT} -O2 -DNAME={name} {flags} -c $C/library.c -o {name}.o;"
            )
        };
        let objects =
            [compile("a", ""), compile("b", "-DHEADER_ONLY"), compile("c", "-DHEADER_ONLY")]
                .concat();
        let linker = compiler.split(' ').next().unwrap();
        let exports = workshop
            .sh(&format!("{objects} {linker} {link} a.o b.o c.o -o out.dll; objdump -p out.dll"));
        let exports_weak = !compiler.ends_with("gcc -std=c99");
        for toggle in ["a_enable_roctx", "a_state_roctx"]
            .into_iter()
            .chain(exports_weak.then_some("shared_disable_roctx"))
        {
            assert!(exports.contains(&format!("] {toggle}")), "{compiler}: {toggle}\n{exports}");
        }
    }
}

#[test]
fn it_compiles_around_system_headers_and_hidden_visibility() {
    let workshop = Workshop::new();
    let system = "#include <dlfcn.h>\n#include <link.h>\n#include <poll.h>\n#include <stdlib.h>\n#include <unistd.h>\n#include <errno.h>\n#include <stdio.h>\n#include <string.h>\n";
    let library = "#pragma GCC visibility push(hidden)\n#include <library.c>\n";
    std::fs::write(workshop.path("after.c"), [system, library].concat()).unwrap();
    std::fs::write(workshop.path("before.c"), ["#include <library.c>\n", system].concat()).unwrap();
    let compilers = [
        "gcc -std=c99",
        "gcc -D_GNU_SOURCE -D_FORTIFY_SOURCE=2 -flto",
        "g++ -x c++ -D_FORTIFY_SOURCE=2",
        "clang -D_GNU_SOURCE -D_FORTIFY_SOURCE=2",
    ];
    for compiler in compilers.into_iter().filter(|compiler| installed(compiler)) {
        for file in ["after.c", "before.c"] {
            let build = format!(
                "{compiler} {STRICT} -O2 -I$C -DNAME=a -fvisibility=hidden -fPIC -shared {file} -o liba.so -Wl,--no-undefined -ldl"
            );
            let exported = workshop.sh(&format!(
                "{build}; nm -D --defined-only --format=just-symbols liba.so | grep -v '^a_p'"
            ));
            assert_eq!(
                exported,
                "a_disable_roctx\na_enable_roctx\na_run\na_state_roctx\nrangemark_impl_3_pushes_a\n",
                "{compiler} {file}"
            );
        }
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn markers_keep_the_callers_registers_whatever_the_instruction_set_and_syntax() {
    let workshop = Workshop::new();
    let mut flags =
        vec!["", "-flto", "-masm=intel", "-fPIC -fcf-protection -fno-omit-frame-pointer"];
    if std::arch::is_x86_feature_detected!("avx2") {
        flags.extend([
            "-mavx2 -DLANES=4",
            r#"-DLANES=4 '-DATTRIBUTE=__attribute__((target("avx2")))'"#,
        ]);
    }
    if std::arch::is_x86_feature_detected!("avx512vl") {
        flags.extend([
            "-mavx512vl -DLANES=8",
            r#"-DLANES=8 '-DATTRIBUTE=__attribute__((target("avx512vl")))'"#,
        ]);
    }
    for compiler in ["gcc", "g++ -x c++", "clang -fuse-ld=lld"]
        .into_iter()
        .filter(|compiler| installed(compiler))
    {
        for flags in &flags {
            let build = format!("{compiler} -O2 -ffp-contract=off {flags} $C/registers.c -ldl");
            workshop.sh(&format!("{build} -o marked; {build} -DRANGEMARK_OFF -o unmarked"));
            let (marked, expected) =
                (workshop.with_library("./marked"), workshop.subject("./unmarked").run());
            let recorded = marked.recorded().run();
            assert_eq!(
                [recorded.printed("sums"), marked.run().printed("sums")],
                [(); 2].map(|()| expected.printed("sums")),
                "{build}"
            );
            assert_eq!(
                recorded.report().calls(),
                ["round 20000", "round/marked 20000", "sleep 1"],
                "{build}"
            );
        }
    }
}
