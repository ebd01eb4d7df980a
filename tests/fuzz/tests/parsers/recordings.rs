//! Our own files: recordings and totals. Every `*.rmk` in `tests/fixtures` is a seed of both.

use crate::outputs::read_and_write;
use crate::{fixtures, saved};
use fuzz::{Mutator, Target, choose, rmk};
use rangemark_analysis::{Export, Options, export};
use serde_json::Value;

/// One time in eight an input is read beside a valid file, as one process of several.
fn run_with_company(target: Target, valid: &[Vec<u8>], extension: &str) {
    target.run(|input| {
        let path = saved(&format!("input.{extension}"), input);
        let other = valid.get(choose(input, "company", 8 * valid.len()));
        let other = other.map(|other| saved(&format!("other.{extension}"), other));
        other.is_some_and(|other| read_and_write(input, &[path.clone(), other]))
            || read_and_write(input, &[path])
    });
}

#[test]
fn mutations_of_recordings() {
    let compact = |path| rmk::compact(&std::fs::read(path).unwrap());
    let valid: Vec<_> = fixtures("rmk").into_iter().map(compact).collect();
    let target = Target::new(valid.clone()).changed_by(rmk::change).by_default(600);
    run_with_company(target, &valid, "rmk");
}

/// Changes one value or list of a JSON document, or if it is none, its text.
fn change_json(mutator: &mut Mutator, input: &mut Vec<u8>) {
    fn count(value: &Value) -> usize {
        1 + match value {
            Value::Array(items) => items.iter().map(count).sum(),
            Value::Object(members) => members.values().map(count).sum(),
            _ => 0,
        }
    }
    fn nth<'a>(value: &'a mut Value, left: &mut usize) -> Option<&'a mut Value> {
        let Some(less) = left.checked_sub(1) else { return Some(value) };
        *left = less;
        match value {
            Value::Array(items) => items.iter_mut().find_map(|item| nth(item, left)),
            Value::Object(members) => members.values_mut().find_map(|member| nth(member, left)),
            _ => None,
        }
    }
    let document = (mutator.below(3) == 0).then(|| serde_json::from_slice(input).ok());
    let Some(mut document) = document.flatten() else { return mutator.text(input) };
    let mut place = mutator.below(count(&document));
    match nth(&mut document, &mut place).unwrap() {
        Value::Array(items) => mutator.list(items),
        Value::Bool(truth) => *truth = !*truth,
        Value::Number(number) => *number = mutator.number(number.as_u64().unwrap_or(0)).into(),
        value @ Value::Null => *value = mutator.number(0).into(),
        value => *value = Value::Null,
    }
    *input = document.to_string().into();
}

#[test]
fn mutations_of_totals() {
    let directory = tempfile::tempdir().unwrap();
    let totals = |path| {
        let output = directory.path().join("seed.rmt");
        export(&[path], Options::default(), Export::Totals, &output).unwrap();
        std::fs::read(output).unwrap()
    };
    let mut valid: Vec<_> = fixtures("rmk").into_iter().map(totals).collect();
    valid.extend(fixtures("rmt").into_iter().map(|path| std::fs::read(path).unwrap()));
    let target = Target::new(valid.clone()).words(&["null", "true", "[]", "{}", "\\ud800"]);
    run_with_company(target.changed_by(change_json).by_default(600), &valid, "rmt");
}
