use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use super::*;

fn values() -> impl Strategy<Value = Value> {
    let text = r#"[a-c"'\\/\n\t{}\[\],: é\u{e000}😀]{0,6}"#;
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        text.prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 16, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text, inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

/// The same value with members reversed, every character escaped and doubles in exponent form.
fn respell(value: &Value) -> String {
    let string =
        |text: &str| format!("\"{}\"", String::from_iter(text.encode_utf16().map(|u| format!("\\u{u:04X}"))));
    match value {
        Value::String(text) => string(text),
        Value::Number(number) if number.is_f64() => format!("{:E}", number.as_f64().unwrap()),
        Value::Array(items) => {
            format!("[ {} ]", items.iter().map(respell).collect::<Vec<_>>().join(" ,\r\n"))
        }
        Value::Object(members) => {
            let members =
                members.iter().rev().map(|(key, value)| format!("{}\t: {}", string(key), respell(value)));
            format!("{{{}}}", members.collect::<Vec<_>>().join(","))
        }
        other => other.to_string(),
    }
}

/// Changes one place in the value, chosen by `path`.
fn change(value: &mut Value, path: usize) {
    match value {
        Value::Array(items) if path % 5 < items.len() => change(&mut items[path % 5], path / 5),
        Value::Object(members) if path % 5 < members.len() => {
            change(members.values_mut().nth(path % 5).unwrap(), path / 5)
        }
        Value::Array(items) => items.push(Value::Null),
        Value::Object(members) => drop(members.insert("z".into(), Value::Null)),
        Value::String(text) => text.push(' '),
        Value::Number(number) => {
            *value = match (number.as_u64(), number.as_i64()) {
                (Some(whole), _) => (whole ^ 1).into(),
                (_, Some(whole)) => (whole ^ 1).into(),
                _ => number.as_f64().unwrap().next_up().into(),
            }
        }
        Value::Bool(truth) => *truth ^= true,
        Value::Null => *value = false.into(),
    }
}

fn proof_of(value: &Value) -> Proof {
    sign(Content::Json(&value.to_string()), "/api", Some("t1"), NOON)
}

proptest! {
    #![proptest_config(Config {
        cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn any_respelling_verifies(value in values()) {
        let proof = proof_of(&value);
        for text in [respell(&value), format!("{value:#}"), canonical(&value.to_string()).unwrap()] {
            prop_assert!(keys().verify(&envelope(&text, &proof)).is_ok(), "{text}");
        }
    }

    #[test]
    fn any_change_fails_even_with_repairs(mut value in values(), path: usize) {
        let proof = proof_of(&value);
        change(&mut value, path);
        let report = envelope(&value.to_string(), &proof);
        prop_assert_eq!(keys().verify(&report), Err(ProofError::Mismatch));
        prop_assert_eq!(find(&report.replace("\"}}", "\",},}"), &keys()).found, []);
    }

    #[test]
    fn any_changed_character_of_a_proof_fails(at: prop::sample::Index, new in "[A-Za-z0-9_.-]") {
        let proof = proof_of(&1.into());
        let mut both = format!("{} {}", proof.timestamp, proof.signature);
        let at = at.index(both.len());
        prop_assume!(both[at..=at] != new && &both[at..=at] != " ");
        both.replace_range(at..=at, &new);
        let (timestamp, signature) = both.split_once(' ').unwrap();
        let changed = Proof { timestamp: timestamp.into(), signature: signature.into() };
        prop_assert!(keys().verify(&envelope("1", &changed)).is_err());
    }

    #[test]
    fn raw_newlines_and_doubled_escaping_lose_nothing(value in values()) {
        let report = envelope(&value.to_string(), &proof_of(&value));
        for garbled in [report.replace("\\n", "\n").replace("\\t", "\t"), Value::from(report).to_string()] {
            let data: Vec<_> = find(&garbled, &keys()).found.into_iter().map(|found| found.data).collect();
            prop_assert_eq!(data, [canonical(&value.to_string()).unwrap()], "{}", garbled);
        }
    }

    #[test]
    fn damage_yields_the_signed_data_or_nothing(
        value in values(),
        edits in prop::collection::vec((any::<prop::sample::Index>(), r#"[-"'\\{}\[\],:\n“é1u/#`]{0,2}"#), 1..4),
    ) {
        let mut report: Vec<char> = envelope(&value.to_string(), &proof_of(&value)).chars().collect();
        for (at, text) in edits {
            let at = at.index(report.len());
            report.splice(at..=at, text.chars());
        }
        for found in find(&String::from_iter(report), &keys()).found {
            prop_assert_eq!(found.data, canonical(&value.to_string()).unwrap());
        }
    }
}
