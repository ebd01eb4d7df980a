use super::*;

/// `hit` and `miss` have two instances on each of two dies.
fn value(text: &str) -> Result<f64, String> {
    let input = |name: &str| {
        let values = match name {
            "hit" => [10.0, 20.0, 25.0, 35.0],
            "miss" | "accumulate(level,LOW_RES)" => [10.0, 0.0, 0.0, 0.0],
            _ => return (name == "cpu:time").then(|| 2e6.into()).context("no such counter"),
        };
        let mut instances = Instances::default();
        for (index, value) in values.into_iter().enumerate() {
            instances.add(&format!("[XCC={};INSTANCE={}]", index / 2, index % 2), value);
        }
        Ok(instances)
    };
    text.parse::<Expression>().and_then(|parsed| parsed.evaluate(input)).map_err(|e| e.to_string())
}

#[test]
fn expressions_have_their_values() {
    for (text, expected) in [
        ("1 + 2*3 - 8/4/2", 6.0),
        ("10-2-3 // why\n + -(.5e+1)", 0.0),
        ("4 / (cpu:time / 1e6)", 2.0),
        ("100*hit/(hit+miss)", 90.0),
        ("reduce(hit,sum) + reduce(hit,avr) + reduce(hit,min) + reduce(hit,max)", 157.5),
        ("reduce(hit/(hit+miss), min)", 0.5),
        ("reduce(100/hit, max)", 10.0),
        ("reduce(reduce(hit,sum,[INSTANCE]),max)", 60.0),
        ("reduce(reduce(hit,max,[XCC]),min)", 25.0),
        ("select(hit,[XCC=[1]])", 60.0),
        ("select(hit,[XCC=[0,1],INSTANCE=[1]])", 55.0),
        ("reduce(select(hit,[XCC=[1]])-select(hit,[XCC=[0]]),max)", 15.0),
        ("reduce(accumulate(level, LOW_RES),sum)", 10.0),
    ] {
        assert_eq!(value(text), Ok(expected), "{text}");
    }
}

#[test]
fn what_has_no_value_says_why() {
    let (deep, long) = ("(".repeat(5000), "1+".repeat(10_000));
    for (text, reason) in [
        ("hit/(miss-10)", "division by zero"),
        ("reduce(hit/miss,sum)", "division by zero"),
        ("hit+nope", "no such counter"),
        ("1e308*10", "too large"),
        ("select(hit,[SE=[0]])", "there is no SE"),
        ("select(hit,[XCC=[7]])", "no instance"),
        ("reduce(hit+select(hit,[XCC=[0]]),sum)", "different instances"),
        ("", "at the end"),
        ("hit miss", "expected an operator before \"miss\""),
        ("(hit", "expected \")\" at the end"),
        ("2ms", "before \"2ms\""),
        ("hit × 2", "before \"×\""),
        ("reduce(hit,mean)", "sum, avr, min or max"),
        ("sqrt(hit)", "sqrt is not"),
        (&deep, "nested"),
        (&long, "longer"),
    ] {
        assert!(value(text).unwrap_err().contains(reason), "{text}: {:?}", value(text));
    }
}

#[test]
fn definitions_keep_their_precedence_and_cycles_are_refused() {
    let definition = |name: &str| {
        let known = [("all", "hit + miss"), ("a", "b"), ("b", "1+a"), ("twice", "twice*twice")];
        known.into_iter().find(|(other, _)| *other == name).map(|(_, text)| text.into())
    };
    let expanded = expand("reduce(2 * all, max)", &definition).unwrap();
    assert_eq!((value(&expanded), &*expanded), (Ok(70.0), "reduce(2*(hit+miss),max)"));
    assert!(expand("a", &definition).is_err() && expand("twice", &definition).is_err());
    let is_ratio = |text: &str| text.parse::<Expression>().unwrap().is_ratio();
    assert_eq!(["(a+b)/(2*512)", "1/(2*a)"].map(is_ratio), [false, true]);
}
