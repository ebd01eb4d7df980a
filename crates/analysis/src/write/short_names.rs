//! Long C++ names of kernels, shortened so that distinct ones stay distinct.
//!
//! A name is cut down to its function's name. Where several kernels have that name in common, each gains the words in
//! which it first differs from the others.

use super::units::printable;
use foldhash::HashMap;
use std::collections::{BTreeMap, BTreeSet};
use textwrap::core::{Word, display_width};

/// A longer word, as those of generated kernels are, is compared in pieces.
const LONGEST_WORD: usize = 40;

fn cut(text: &str, width: usize) -> String {
    if display_width(text) <= width {
        return text.into();
    }
    let start = Word::from(text).break_apart(width - 1).next();
    format!("{}…", start.map_or("", |start| start.word))
}

/// A function's name without the return type, namespaces, template arguments and parameters.
fn function_of(name: &str) -> String {
    let (mut outermost, mut depth) = (String::new(), 0usize);
    for c in name.replace("(anonymous namespace)", "").chars() {
        match c {
            '(' if depth == 0 && !outermost.is_empty() => break,
            '<' | '(' => depth += 1,
            '>' | ')' => depth = depth.saturating_sub(1),
            _ if depth == 0 => outermost.push(c),
            _ => {}
        }
    }
    outermost.rsplit([' ', ':']).find(|word| !word.is_empty()).unwrap_or(name).into()
}

fn words(name: &str) -> Vec<&str> {
    let words = name.split(|c: char| !c.is_alphanumeric() && c != '_');
    let pieces = words.flat_map(|word| word.split(move |c| c == '_' && word.len() > LONGEST_WORD));
    pieces.filter(|piece| !piece.is_empty()).collect()
}

/// For each name, its word at each place where it parts from others that agreed with it so far.
fn differences<'a>(names: &[&'a str]) -> Vec<Vec<&'a str>> {
    let all = Vec::from_iter(names.iter().map(|name| words(name)));
    let mut found = vec![Vec::new(); names.len()];
    let mut pending = vec![(Vec::from_iter(0..names.len()), 0)];
    while let Some((group, place)) = pending.pop() {
        let mut branches = BTreeMap::<_, Vec<_>>::new();
        group
            .into_iter()
            .for_each(|index| branches.entry(all[index].get(place)).or_default().push(index));
        let is_parting = branches.len() > 1;
        for (word, branch) in branches {
            branch.iter().for_each(|&index| found[index].extend(word.filter(|_| is_parting)));
            pending.extend((word.is_some() && branch.len() > 1).then_some((branch, place + 1)));
        }
    }
    found
}

/// The function with the last of the words that fit, as the last words tell the name from its nearest kin.
fn joined(function: &str, words: &[&str], width: usize) -> String {
    let with = |first: usize| {
        format!("{function}<{}{}>", if first > 0 { "…" } else { "" }, words[first..].join(", "))
    };
    let Some(last) = words.len().checked_sub(1) else { return function.into() };
    let fitting = (0..last).map(with).find(|text| display_width(text) <= width);
    fitting.unwrap_or_else(|| cut(&with(last), width))
}

/// For each name, a printable short name of at most `width` columns. No two short names are the same.
pub(crate) fn shortened(
    names: impl Iterator<Item = String>,
    width: usize,
) -> HashMap<String, String> {
    let names = BTreeSet::from_iter(names);
    let printed = Vec::from_iter(names.iter().map(|name| printable(name)));
    let mut short = printed.clone();
    let mut kin = BTreeMap::<_, Vec<_>>::new();
    for (index, name) in printed.iter().enumerate() {
        kin.entry(cut(&function_of(name), width * 3 / 5)).or_default().push(index);
    }
    for (function, group) in kin {
        let differences = differences(&Vec::from_iter(group.iter().map(|&index| &*printed[index])));
        for (&index, words) in group.iter().zip(differences) {
            if display_width(&printed[index]) > width {
                short[index] = match group.len() {
                    1 => cut(&function_of(&printed[index]), width),
                    _ => joined(&function, &words, width),
                };
            }
        }
    }
    let (mut uses, mut number) = (HashMap::<String, usize>::default(), 0);
    short.iter().for_each(|name| *uses.entry(name.clone()).or_default() += 1);
    for name in short.iter_mut().filter(|name| uses[*name] > 1) {
        let numbered = (number + 1..).map(|next| {
            number = next;
            format!("{} #{next}", cut(name, width - 2 - next.to_string().len()))
        });
        *name = { numbered }.find(|numbered| !uses.contains_key(numbered)).unwrap_or_default();
    }
    names.into_iter().zip(short).collect()
}
