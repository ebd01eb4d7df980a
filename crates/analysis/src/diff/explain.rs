//! A comparison in sentences: what changed as a whole, and which range's own time did.

use super::estimate::{Estimate, MEASURED, TYPICAL, WITH_TAIL};
use super::judge::Order;
use super::sample::{Sample, change};
use super::sequential::Verdict;
use super::table::{signed, signed_quantity};
use super::{Change, Diff};
use crate::event::Number;
use crate::names::{NodeId, Tree};
use crate::table::{Cell, NS, Unit};
use crate::write::{cell_text, duration, shortened};
use indexmap::IndexMap;
use itertools::Itertools;

/// How many ranges a sentence names, and how many failures get a sentence.
const NAMED: usize = 3;
const FAILURES: usize = 8;
const KERNEL_WIDTH: usize = 60;

/// Makes a user's text safe where the sentence will stand.
pub(super) type Quote = fn(&str) -> String;

fn from_to(sides: [Option<Sample>; 2], unit: Unit<'_>) -> String {
    let [before, after] = sides.map(|side| cell_text(&Sample::cell(side), unit));
    let percent = change(sides).map(|percent| format!(" ({})", signed(Some(percent))));
    format!("from {before} to {after}{}", percent.unwrap_or_default())
}

impl Diff {
    fn short_name(&self, node: NodeId, quote: Quote) -> String {
        let name = self.tree().label_of(node).name.to_string();
        quote(&if self.by_kernel {
            shortened([name].into_iter(), KERNEL_WIDTH).into_values().collect()
        } else {
            name
        })
    }

    /// Such as `GPU time fell from 541 ms to 494 ms (-8.7%), most in aten::mm (-31 ms)`.
    fn on_whole(&self, (name, what): (&str, &str), place: usize, quote: Quote) -> Option<String> {
        let sides = self.whole.iter().find(|figure| figure.name == name)?.sides();
        let added = sides[1]?.median.to_f64() - sides[0]?.median.to_f64();
        let verb = match () {
            () if added == 0.0 => return None,
            () if change(sides).is_none() => {
                return Some(format!("{what} went {}.", from_to(sides, NS)));
            }
            () if added > 0.0 => "rose",
            () => "fell",
        };
        let mut by_name = IndexMap::<_, (NodeId, f64)>::new();
        for row in self.ranges.iter().chain(&self.hidden) {
            by_name.entry(&self.tree().label_of(row.node).name).or_insert((row.node, 0.0)).1 +=
                row.own_change(place);
        }
        let outside = self.outside_gpu_change.filter(|_| place == 1 && !self.by_kernel);
        let largest = by_name
            .into_values()
            .chain(outside.map(|ns| (Tree::ROOT, ns)))
            .filter(|(_, ns)| ns / added >= 0.05 && (place == 1 || !self.by_kernel));
        let largest = largest.sorted_by(|a, b| b.1.abs().total_cmp(&a.1.abs())).take(NAMED).map(
            |(node, ns)| {
                format!(
                    "{} ({})",
                    if node == Tree::ROOT {
                        "work outside any range".into()
                    } else {
                        self.short_name(node, quote)
                    },
                    signed_quantity(&Cell::Exact(Number::Float(ns)), NS)
                )
            },
        );
        let most =
            largest.reduce(|a, b| format!("{a}, {b}")).map(|names| format!(", most in {names}"));
        Some(format!("{what} {verb} {}{}.", from_to(sides, NS), most.unwrap_or_default()))
    }

    /// Whether it is the calls, the typical call or the slow tail that has grown.
    fn on_cause(&self, row: &Change, place: usize) -> Option<String> {
        let of = |number: &dyn Fn(&Estimate) -> Option<f64>| self.judge.samples(row.node, number);
        let total = |it: &Estimate, kind: usize| Some(it.times[place]?.totals[kind]);
        let calls = row.sides().map(|side| Sample::of([Cell::Exact(side?.calls?)].into_iter()));
        let typical = of(&|it| Some(total(it, TYPICAL)? / it.calls.max(1) as f64));
        let [tail, slowest] = [WITH_TAIL, MEASURED]
            .map(|kind| of(&|it| Some(total(it, kind)? / total(it, kind - 1)?.max(1.0))));
        let growth = |sides| change(sides).unwrap_or(0.0);
        let causes = [
            (growth(calls), format!("Its calls went {}.", from_to(calls, Unit::Count))),
            (growth(typical), format!("Its typical call went {}.", from_to(typical, NS))),
            (
                growth(tail),
                "Its typical call is not the cause: some of its calls got much slower.".into(),
            ),
            // The very slowest calls are where the machine's noise is.
            (
                growth(slowest) / 4.0,
                "Its typical call is not the cause: a few of its calls got much slower.".into(),
            ),
        ];
        causes.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).filter(|it| it.0 > 0.0).map(|it| it.1)
    }

    fn on_failure(&self, row: &Change, place: usize, quote: Quote) -> String {
        let (name, tree) = (self.short_name(row.node, quote), self.tree());
        let parent = Some(tree.parent(row.node)).filter(|&parent| parent != Tree::ROOT);
        let within = parent
            .map(|parent| format!(", in {},", self.short_name(parent, quote)))
            .unwrap_or_default();
        let verb = if row.fails { "fails" } else { "makes what encloses it fail" };
        let (what, sides, unit) = match place {
            _ if self.has_column => (&*self.metric, row.metrics(), self.unit.unit()),
            0 => ("time on the host", row.metrics(), NS),
            _ => ("GPU time", row.gpu(), NS),
        };
        match sides {
            [None, _] => format!(
                "{name}{within} {verb}: it is new, with {} of {what}.",
                cell_text(&Sample::cell(sides[1]), unit)
            ),
            _ => {
                let cause =
                    self.on_cause(row, place).filter(|_| !self.has_column && row.calls() != "1");
                let [own, all] = self.growth(row.node, place);
                let is_spread = !self.has_column && own < super::SPREAD * all;
                let cause =
                    is_spread.then(|| "That is spread over the ranges within it.".into()).or(cause);
                let cause = cause.map(|it| format!(" {it}")).unwrap_or_default();
                let what = if self.has_column { quote(what) } else { what.into() };
                format!("{name}{within} {verb}: its {what} went {}.{cause}", from_to(sides, unit))
            }
        }
    }

    fn whole_name(&self) -> &'static str {
        if self.judge.judges_elapsed { "the elapsed time" } else { "the sum of all rows" }
    }

    /// The sentence for a failure that no row explains.
    fn on_whole_failure(&self) -> Option<String> {
        (self.of_whole == Some(Verdict::Fail) && self.ranges.iter().all(|row| row.cause.is_none()))
            .then_some(())?;
        let elapsed = self
            .whole
            .iter()
            .find(|it| it.name == "elapsed_ns")
            .filter(|_| self.judge.judges_elapsed);
        Some(elapsed.map_or("The sum of all rows fails, and no one row explains that.".into(), |elapsed| format!(
            "The elapsed time fails: it went {}. No range fails, so look at the code outside ranges, at how threads overlap, and for stalls in some runs.",
            from_to(elapsed.sides(), NS)
        )))
    }

    fn on_verdict(&self, quote: Quote) -> Option<String> {
        let (percent, runs) = (self.threshold?.percent, &self.runs);
        let basis = match self.pairs {
            Some(pairs) => format!("{pairs} pair{}", if pairs == 1 { "" } else { "s" }),
            None if runs.before.max(runs.after) == 1 => "one run a side".into(),
            None => format!("{} runs before and {} after", runs.before, runs.after),
        };
        let undecided = self.ranges.iter().filter(|row| row.undecided);
        let (count, first) = (undecided.clone().count(), undecided.clone().next());
        let has_bounds = undecided
            .flat_map(|row| [row.gpu(), row.metrics()])
            .flatten()
            .flatten()
            .any(|it| it.at_least);
        let remedy = match self.order {
            _ if has_bounds => {
                "Some figures are only lower bounds; record all the work, or judge the host with --metric total."
            }
            Order::Random => "Give it more time with --for.",
            Order::InTurns => "Take more turns, or use rangemark compare.",
            Order::OneSideFirst => {
                "These runs cannot tell a change from the machine's drift; use rangemark compare."
            }
        };
        Some(match self.verdict? {
            Verdict::Pass => {
                let floor = self.judge.floor_ns();
                let is_excused = |sides: [Option<Sample>; 2]| {
                    change(sides) > Some(percent)
                        && sides[1].is_some_and(|it| it.median.to_f64() < floor)
                };
                let rows = self.ranges.iter().filter(|_| self.unit.unit() == NS);
                let excused = match rows
                    .filter(|row| is_excused(row.metrics()) || is_excused(row.gpu()))
                    .count()
                {
                    0 => String::new(),
                    count => format!(
                        " Rows that grew by more and stay under the --floor of {}: {count}.",
                        duration(floor as u64)
                    ),
                };
                format!("PASS: nothing got worse by more than {percent}%, in {basis}.{excused}")
            }
            Verdict::Fail => format!("FAIL: worse by more than {percent}%, in {basis}."),
            Verdict::Undecided => {
                let name =
                    first.map_or(self.whole_name().into(), |row| self.short_name(row.node, quote));
                let more =
                    if count > 1 { format!(" and {} more", count - 1) } else { String::new() };
                format!(
                    "UNDECIDED: {name}{more} may be worse by more than {percent}%, in {basis}. {remedy}"
                )
            }
        })
    }

    pub(super) fn sentences(&self, quote: Quote) -> Vec<String> {
        let differences = self.differences.iter().map(|(what, [before, after])| {
            format!("{what}: {} before, and {} after.", quote(before), quote(after))
        });
        let wholes = [(("gpu_ns", "GPU time"), 1), (("total_ns", "Host time"), 0)];
        let wholes =
            wholes.into_iter().filter_map(|(figure, place)| self.on_whole(figure, place, quote));
        self.on_gate(quote).chain(differences).chain(wholes).collect()
    }

    fn on_gate(&self, quote: Quote) -> impl Iterator<Item = String> {
        let causes =
            self.ranges.iter().filter_map(move |row| Some(self.on_failure(row, row.cause?, quote)));
        self.on_verdict(quote)
            .into_iter()
            .chain(causes.take(FAILURES))
            .chain(self.on_whole_failure())
    }

    /// The verdict and the causes of a failure, for a terminal.
    pub fn verdict_sentences(&self) -> Vec<String> {
        self.on_gate(crate::printable).collect()
    }
}
