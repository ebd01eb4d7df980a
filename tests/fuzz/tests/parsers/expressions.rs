//! The language of derived counters, alone and as `--derive` takes it.

use crate::{fixture, outputs};
use fuzz::Target;
use rangemark_analysis::{Definition, Options, read};
use rangemark_expression::{Expression, Instances, expand};

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "reduce(", "select(", "accumulate(", ",sum)", ",avr,[X])", "min", "max", "HIGH_RES", "NONE", "//", "/",
    "*", "-", "(", ")", "[X=[0,1]]", "1e308", "0", "HIT", "RATE", "LOOP", "calls", "flops", "cpu:time",
];

fn instances() -> Instances {
    let mut instances = Instances::default();
    for place in ["[X=0;Y=0]", "[X=0;Y=1]", "[X=1;Y=0]", "[X=1;Y=1]"] {
        instances.add(place, 3.0);
    }
    instances
}

#[test]
fn mutations_of_expressions() {
    let valid = [
        "100*reduce(HIT,sum)/(reduce(HIT,sum)+reduce(MISS,sum))",
        "reduce(accumulate(LEVEL, HIGH_RES),max)/-RATE // a comment\n + .5e-3",
        "reduce(select(HIT,[X=[0],Y=[0,1]]) * RATE, avr, [Y])",
        "cpu:page_faults / (cpu:time / 1e6)",
    ];
    let definition = |name: &str| match name {
        "RATE" => Some("HIT / (HIT + MISS)".into()),
        "LOOP" => Some("LOOP + LOOP".into()),
        _ => None,
    };
    let instances = instances();
    Target::new(valid).words(WORDS).run(|input| {
        let text = String::from_utf8_lossy(input);
        let parsed = [Ok(text.to_string()), expand(&text, &definition)].map(|text| text?.parse());
        let evaluate = |expression: Expression| {
            let inputs = expression.inputs();
            let value = expression.evaluate(|name| {
                assert!(inputs.contains(&name));
                Ok(instances.clone())
            });
            assert!(value.is_err() || value.is_ok_and(f64::is_finite));
        };
        parsed.into_iter().flatten().map(evaluate).count() > 0
    });
}

#[test]
fn mutations_of_instances_names() {
    let valid = ["TCC_HIT[DIMENSION_XCC=0;DIMENSION_INSTANCE=3]", "hit[CHANNEL=1, SE = 2]"];
    Target::new(valid).run(|input| {
        let text = String::from_utf8_lossy(input);
        let (name, place) = Instances::split_name(&text);
        let mut instances = instances();
        instances.add(place, 1.0);
        assert_eq!((name.len() + place.len(), instances.sum()), (text.len(), 13.0));
        !place.is_empty()
    });
}

/// One definition to a line.
#[test]
fn mutations_of_derive_arguments() {
    let valid = [
        "rate = cpu:page_faults / (cpu:time / 1e6)\ntwice = 2 * rate",
        "each = (flops + bytes) / calls - total_ns",
    ];
    let recording =
        fuzz::rmk::compact(&std::fs::read(fixture("released/recordings/v1.rmk")).unwrap());
    Target::new(valid).words(WORDS).by_default(1000).run(|input| {
        let text = String::from_utf8_lossy(input);
        let Ok(all) = text.lines().map(str::parse).collect::<Result<Vec<Definition>, _>>() else {
            return false;
        };
        assert!(Definition::ratios(&all).len() <= all.len());
        let mut profile = read(&[crate::saved("v1.rmk", &recording)], Options::default()).unwrap();
        profile.derive(&all).map(|()| outputs::write(input, &mut profile)).is_ok()
    });
}
