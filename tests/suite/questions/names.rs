//! Names that merge, and names that must stay apart.

use super::{launched, listed, operator, ranges, trace};
use crate::harness::Shell;

#[test]
fn pytorchs_numbers_come_out_and_rename_does_the_rest() {
    let names =
        ["mm, seq = 1, op_id = 7", "mm, seq = 22, op_id = 8", "step 1", "step 2", "x, seq = y"];
    let events = names.iter().zip(0..).map(|(name, at)| operator(name, 7, f64::from(10 * at), 5.0));
    let kernels = [launched("gemm_64", 1, 1.0), launched("gemm_128", 11, 2.0)].concat();
    let shell = Shell::new();
    shell.write("a.json", trace(events.chain(kernels)));
    assert_eq!(shell.report("a.json").calls(), ["mm 2", "step 1 1", "step 2 1", "x, seq = y 1"]);
    assert_eq!(shell.report("a.json --raw-names").rows().count(), names.len());
    let renamed = r"a.json --rename '(step) \d+=each $1' --rename '_\d+$='";
    assert_eq!(ranges(&shell.report(renamed), "calls")[..2], ["each step 2", "mm 2"]);
    let kernels = shell.report(&format!("{renamed} --kernels"));
    assert_eq!(listed(&kernels.0["kernels"], "launches gpu_ns"), ["gemm 2 3000"]);
}

#[test]
fn long_names_of_kernels_are_shortened_and_stay_distinct() {
    let padding = "at::native::(anonymous namespace)::Padding<float, 128>, ".repeat(4);
    let names = ["Add", "Mul", "Mul<int>", "Mul <int>"]
        .map(|functor| format!("void at::native::elementwise<{padding}{functor}>(int, float*)"));
    let events = names.iter().zip(0..).flat_map(|(name, at)| launched(name, 10 * at, 1.0));
    let shell = Shell::new();
    shell.write("a.json", trace(events));
    let table = shell.output("rangemark report a.json --kernels --columns launches");
    let lines = table.lines().filter(|line| line.starts_with("elementwise<"));
    assert_eq!(std::collections::HashSet::<_>::from_iter(lines).len(), names.len(), "{table}");
    assert!(
        table.contains("<Add>") && table.lines().all(|line| line.chars().count() <= 100),
        "{table}"
    );
}
