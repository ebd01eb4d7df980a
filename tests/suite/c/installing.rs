//! The main job outside the checkout: from the tarball, an installation, and git.

use crate::harness::{Report, Workshop, installed};

const SAXPY: [&str; 3] = ["solve 1", "solve/fill 1", "solve/saxpy 10"];

/// Builds of other checkouts share this, so that dependencies are compiled once.
const TARGET: &str = concat!("export CARGO_TARGET_DIR=", env!("CARGO_TARGET_TMPDIR"), "/outside;");

#[test]
fn the_tarball_serves_a_compiler_cmake_and_pkg_config_from_anywhere() {
    let workshop = Workshop::outside();
    workshop.build("make -s -C $ROOT dist DIST=$PWD; mkdir 'a place'; tar -xzf rangemark-*.tar.gz --strip-components=1 -C 'a place'; cp -r $ROOT/examples/{c,cpp} .");
    let calls = |directory| Report::read(&workshop.path(directory), None).calls();
    let run = "unset CPATH; run() { 'a place/bin/rangemark' run -o \"$@\"; };";

    workshop
        .sh(&format!("{run} cc -I 'a place/include' c/saxpy.c -o saxpy -ldl; run plain ./saxpy"));
    assert_eq!(calls("plain"), SAXPY);
    if installed("cmake") {
        let linked = workshop.sh(&format!(
            "{run} cmake -S cpp -B build -DCMAKE_PREFIX_PATH=\"$PWD/a place\" >&2; cmake --build build >&2
             run header build/matrix >&2; MYLIB_ROCTX=1 RANGEMARK_OUTPUT=linked build/matrix_linked >&2
             for program in matrix matrix_linked; do readelf -d build/$program | grep -c 'NEEDED.*librangemark' || true; done"
        ));
        assert_eq!(linked, "0\n1\n");
        assert_eq!(
            [calls("header"), calls("linked")],
            [["Matrix::times 2", "Matrix::times/gemm 64x64 2"]; 2]
        );
    }
    if installed("pkg-config") {
        workshop.sh("unset CPATH; mv 'a place' moved; export PKG_CONFIG_PATH=$PWD/moved/lib/pkgconfig
             cc c/saxpy.c -o saxpy $(pkg-config --cflags --libs rangemark-header)
             cc $C/api.c -o api -pthread $(pkg-config --cflags --libs 'rangemark >= 0.1') -Wl,-rpath,$PWD/moved/lib
             moved/bin/rangemark run -o configured --foreign ./api");
        assert_eq!(calls("configured").len(), 5);
    }
}

#[test]
fn make_install_puts_everything_under_the_prefix() {
    let workshop = Workshop::outside();
    let files = workshop.build("make -s -C $ROOT install DESTDIR=$PWD PREFIX=/usr; cd usr; find . ! -type d ! -path '*/doc/*' | LC_ALL=C sort");
    let expected = "./bin/rangemark ./include/rangemark.h ./include/rangemark_api.h ./lib/cmake/rangemark/rangemarkConfig.cmake ./lib/cmake/rangemark/rangemarkConfigVersion.cmake ./lib/librangemark-preload.so ./lib/librangemark.so ./lib/librangemark.so.0 ./lib/librangemark_mpi.so ./lib/librangemark_rocm.so ./lib/pkgconfig/rangemark-header.pc ./lib/pkgconfig/rangemark.pc ./share/bash-completion/completions/rangemark ./share/fish/vendor_completions.d/rangemark.fish ./share/zsh/site-functions/_rangemark";
    assert_eq!(files.split_whitespace().collect::<Vec<_>>().join(" "), expected);
    let completed = workshop.sh("source usr/share/bash-completion/completions/rangemark; COMP_WORDS=(rangemark rep) COMP_CWORD=1; _rangemark rangemark rep rangemark; echo ${COMPREPLY[@]}");
    assert_eq!(completed, "report\n");
    workshop.sh("cc -Iusr/include $ROOT/tests/c/steps.c -o steps -ldl; usr/bin/rangemark run -o out -- ./steps 0 2>/dev/null");
    assert_eq!(Report::read(&workshop.path("out"), None).calls(), ["solve 1", "solve/step 10"]);
}

/// A git repository of the working tree as it is, committed or not.
pub fn snapshot(workshop: &Workshop) {
    workshop.sh("mkdir origin; (cd $ROOT; git ls-files -co --exclude-standard -z | tar -c --null -T - --ignore-failed-read) | tar -x -C origin
         cd origin; git init -q; git add .; git -c user.name=test -c user.email=test@localhost commit -qm snapshot");
}

#[test]
fn a_git_dependency_and_a_command_installed_from_git_do_the_main_job() {
    let workshop = Workshop::outside();
    snapshot(&workshop);
    let readme = include_str!("../../../README.md");
    let library =
        readme.split("```rust\n").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    workshop.sh("$CARGO new -q --vcs none user");
    std::fs::write(
        workshop.path("user/src/main.rs"),
        format!("{library}\nfn main() {{ dot(&[1.0], &[2.0]); }}"),
    )
    .unwrap();
    // Cargo would take our crates from the build of an earlier commit for current.
    workshop.sh(&format!(
        "{TARGET} url=file://$PWD/origin
         (mkdir -p $CARGO_TARGET_DIR/debug; cd $CARGO_TARGET_DIR/debug; flock .cargo-lock rm -rf .fingerprint/rangemark*)
         $CARGO install -q --locked --debug --git $url --root tools rangemark-cli
         cd user; $CARGO add -q --git $url rangemark; $CARGO build -q
         ../tools/bin/rangemark run -o ../out --counters cpu:page_faults -- $CARGO_TARGET_DIR/debug/user"
    ));
    let report = Report::read(&workshop.path("out"), None);
    assert_eq!(report.calls(), ["dot 1", "dot/sum of 1 1"]);
    report.row("dot").exact("cpu:page_faults");
}

#[test]
fn the_crates_pass_cargo_package() {
    let workshop = Workshop::outside();
    snapshot(&workshop);
    let crates = "-p rangemark-format -p rangemark-abi -p rangemark-sys -p rangemark-sink -p rangemark-vocabulary -p rangemark-collector -p rangemark-macros -p rangemark -p rangemark-expression -p rangemark-backends -p rangemark-analysis -p rangemark-ffi -p rangemark-preload -p rangemark-rocm -p rangemark-cli";
    // Cargo never unpacks a version twice from one path, so each run reaches the packages by a new one.
    let licences = workshop.sh(&format!(
        "{TARGET} mkdir -p $CARGO_TARGET_DIR; ln -s $CARGO_TARGET_DIR linked; CARGO_TARGET_DIR=$PWD/linked
         cd origin; rm -rf $CARGO_TARGET_DIR/package; $CARGO package -q {crates}
         for crate in $CARGO_TARGET_DIR/package/*.crate; do tar -tf $crate | grep -c LICENSE; done"
    ));
    assert_eq!(licences, "1\n".repeat(15));
}
