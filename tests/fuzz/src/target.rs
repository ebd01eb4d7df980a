//! One parser's valid inputs, and the loop that changes them.

use crate::{Mutator, allocator, watch};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;

type Change = Box<dyn Fn(&mut Mutator, &mut Vec<u8>)>;

/// The seeds that the variables ask for; `default` many where they do not say.
pub fn seeds(default: u64) -> Range<u64> {
    let number = |name| {
        let text = std::env::var(name).ok()?;
        Some(text.parse().unwrap_or_else(|_| panic!("{name}={text:?} is not a whole number")))
    };
    let first: u64 = number("RANGEMARK_MUTATION_SEED").unwrap_or(0);
    first..first + number("RANGEMARK_MUTATIONS").unwrap_or(default)
}

/// A choice below `count` that the input alone decides, so that it reproduces.
pub fn choose(input: &[u8], what: &str, count: usize) -> usize {
    BuildHasherDefault::<DefaultHasher>::new().hash_one((what, input)) as usize % count
}

/// A parser's inputs.
pub struct Target {
    valid: Vec<Vec<u8>>,
    words: &'static [&'static str],
    change: Change,
    count: u64,
}

impl Target {
    /// Text that the parser accepts.
    pub fn new(valid: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Self {
        let valid = valid.into_iter().map(Into::into).collect();
        Self { valid, words: &[], change: Box::new(Mutator::text), count: 5000 }
    }

    /// Words of the format, to be put in.
    pub fn words(self, words: &'static [&'static str]) -> Self {
        Self { words, ..self }
    }

    /// For a format that is not text, or whose structure has to be kept to reach far.
    pub fn changed_by(self, change: impl Fn(&mut Mutator, &mut Vec<u8>) + 'static) -> Self {
        Self { change: Box::new(change), ..self }
    }

    /// How many inputs a slow parser gets without `RANGEMARK_MUTATIONS`.
    pub fn by_default(self, count: u64) -> Self {
        Self { count, ..self }
    }

    fn input(&self, seed: u64) -> Vec<u8> {
        let mut mutator = Mutator::new(seed, self.words);
        let mut input = mutator.pick(&self.valid).clone();
        for _ in 0..*mutator.pick(&[1, 1, 2, 2, 3, 4, 8]) {
            (self.change)(&mut mutator, &mut input);
        }
        input
    }

    /// Gives each input to `parse`, which says whether it was accepted.
    ///
    /// That happens in a process of its own, with no other test: this program again, asked for the
    /// same test. So call it last, and once.
    pub fn run(self, mut parse: impl FnMut(&[u8]) -> bool) {
        let Some(log) = watch::Log::of_this_process() else { return watch::supervise() };
        allocator::cap();
        for input in &self.valid {
            log.note(None, input);
            assert!(parse(input), "an input that is meant to be valid was refused");
        }
        let (seeds, mut accepted) = (seeds(self.count), 0);
        let count = seeds.end - seeds.start;
        for seed in seeds {
            let input = self.input(seed);
            log.note(Some(seed), &input);
            accepted += u64::from(parse(&input));
        }
        assert!(count < 100 || accepted > count / 100, "only {accepted} inputs were accepted");
        log.finish(&format!("{count} mutations, {accepted} accepted"));
    }
}
