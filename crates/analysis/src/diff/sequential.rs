//! Whether a number has got worse by more than a threshold, judged anew after each pair of runs.
//!
//! The order within a pair is random. So if the true change is at the threshold, a pair is as likely
//! to land over it as under it by the same distance, whatever the machine does. A gambler who bets on
//! one side then cannot expect to gain, and by Ville's inequality ever reaches `1 / α` times the stake
//! with a probability of at most α. That is why looking after every pair costs nothing.

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The number has not got worse by more than the threshold.
    Pass,
    /// The runs cannot tell.
    Undecided,
    /// The number has got worse by more than the threshold.
    Fail,
}

/// The chance of passing a change at the threshold, and of failing any of the numbers that are at or under the threshold.
const ALPHA: f64 = 0.05;
/// The log of the ratio that makes a pair a stall: one side took three times as long as the threshold allows the other.
pub(super) const STALL: f64 = 1.1;
/// Each gambler stakes this part of its wealth, on the pairs that land within these distances of the threshold.
/// A pair that is far off is most often one in which the machine was busy for one side. The last gambler
/// bets on far-off pairs alone, and finds a stall that only some runs have.
const GAMBLERS: [(f64, [f64; 2]); 7] = [
    (0.95, [0.0, f64::INFINITY]),
    (0.5, [0.0, f64::INFINITY]),
    (0.95, [0.0, 0.25]),
    (0.5, [0.0, 0.25]),
    (0.95, [0.0, 0.125]),
    (0.3, [0.0, 0.125]),
    (0.95, [STALL, f64::INFINITY]),
];

/// Where one pair has landed.
#[derive(Clone, Copy)]
pub(super) struct Landing {
    pub(super) is_over: bool,
    pub(super) distance: f64,
}

#[derive(Clone)]
pub(super) struct Sequential {
    /// The wealth of each gambler who bets on a pass, and on a failure.
    wealth: [[f64; GAMBLERS.len()]; 2],
    /// How many pairs were under the threshold, and over it.
    counts: [u32; 2],
    /// How many of the pairs under the threshold, and over it, were stalls.
    stalls: [u32; 2],
    pub(super) verdict: Verdict,
}

impl Default for Sequential {
    fn default() -> Self {
        Self {
            wealth: [[1.0; GAMBLERS.len()]; 2],
            counts: [0; 2],
            stalls: [0; 2],
            verdict: Verdict::Undecided,
        }
    }
}

impl Sequential {
    /// `numbers` is how many numbers may fail. A number that `is_noisy` passes as soon as a third of its pairs are under
    /// the threshold, since waiting for certainty would take most of the time. A verdict stays.
    pub(super) fn add(
        &mut self,
        Landing { is_over, distance }: Landing,
        numbers: usize,
        is_noisy: bool,
    ) {
        if self.verdict != Verdict::Undecided {
            return;
        }
        self.counts[usize::from(is_over)] += 1;
        self.stalls[usize::from(is_over)] += u32::from(distance >= STALL);
        for (wealth, has_won) in self.wealth.iter_mut().zip([!is_over, is_over]) {
            for (wealth, (stake, _)) in wealth
                .iter_mut()
                .zip(GAMBLERS)
                .filter(|(_, (_, [near, far]))| (*near..=*far).contains(&distance))
            {
                *wealth *= if has_won { 1.0 + stake } else { 1.0 - stake };
            }
        }
        let [to_pass, to_fail] =
            self.wealth.map(|all| all.iter().sum::<f64>() / GAMBLERS.len() as f64);
        let [under, over] = self.counts;
        if to_fail >= numbers as f64 / ALPHA {
            self.verdict = Verdict::Fail;
        } else if self.stalls[1] > 2 * self.stalls[0] + (under + over) / 16 {
            // The stalls are on one side, and too many to be the machine's.
        } else if to_pass >= 1.0 / ALPHA || (is_noisy && under + over >= 6 && over <= 2 * under) {
            self.verdict = Verdict::Pass;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The verdicts of 2,000 trials of up to 300 pairs, whose change is this far over the threshold.
    fn verdicts(shift: f64, numbers: usize) -> impl Iterator<Item = Verdict> {
        let mut random = fastrand::Rng::with_seed(1);
        (0..2000).map(move |_| {
            let mut test = Sequential::default();
            for _ in 0..300 {
                let mut noise =
                    || 0.03 * random.f64() + if random.u8(..3) == 0 { random.f64() } else { 0.0 };
                let landed = shift + noise() - noise();
                test.add(Landing { is_over: landed > 0.0, distance: landed.abs() }, numbers, false);
            }
            test.verdict
        })
    }

    #[test]
    fn the_error_rates_hold_at_the_threshold_however_often_it_looks() {
        let count = |wanted, numbers| verdicts(0.0, numbers).filter(|&it| it == wanted).count();
        assert!(count(Verdict::Pass, 1) <= 100 && count(Verdict::Fail, 1) <= 100);
        assert!(count(Verdict::Fail, 20) <= 5);
    }

    #[test]
    fn a_stall_in_every_fourth_run_fails() {
        let mut test = Sequential::default();
        for pair in 0..60 {
            let is_over = pair % 4 == 3;
            test.add(Landing { is_over, distance: if is_over { 3.0 } else { 0.1 } }, 3, true);
        }
        assert_eq!(test.verdict, Verdict::Fail);
    }

    #[test]
    fn a_change_on_either_side_is_found_under_heavy_noise() {
        assert!(verdicts(0.1, 600).all(|it| it == Verdict::Fail));
        assert!(verdicts(-0.1, 600).all(|it| it == Verdict::Pass));
    }
}
