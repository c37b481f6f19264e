//! The frozen vectors, and reading keys.

use serde_json::Value;

use super::*;

fn vectors() -> Value {
    serde_json::from_str(include_str!("../../../../verifiers/vectors.json")).unwrap()
}

#[test]
fn signing_gives_the_frozen_tokens() {
    let all = vectors();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let nonce = hex::decode(text(&all["nonce"])).unwrap().try_into().unwrap();
    for case in all["sign"].as_array().unwrap() {
        let (body, trial) = (text(&case["body"]), text(&case["trial"]));
        let content = if case["kind"] == "json" {
            assert_eq!(canonical(&body).unwrap(), case["canonical"]);
            Content::Json(&body)
        } else {
            Content::Bytes(body.as_bytes())
        };
        let request =
            SignedRequest { method: &text(&all["method"]), path: &text(&all["path"]), trial: Some(&trial) };
        let (keys, time) = (Keyring::parse(&text(&case["key"])).unwrap(), text(&all["timestamp"]));
        let proof = keys.signer().unwrap().sign(content, request, time.parse().unwrap(), nonce).unwrap();
        assert_eq!(proof, Proof { timestamp: time, signature: text(&case["signature"]) }, "{}", case["name"]);
    }
}

#[test]
fn frozen_proofs_pass_or_fail_for_their_stated_reason() {
    for case in vectors()["verify"].as_array().unwrap() {
        let lines: Vec<_> = case["keys"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
        let (keys, input) = (Keyring::parse(&lines.join("\n")).unwrap(), case["input"].as_str().unwrap());
        let refused = keys.verify(input).err().map(|why| match why {
            ProofError::Shape => "shape",
            ProofError::Data(_) => "data",
            ProofError::Malformed => "malformed",
            ProofError::UnknownKey(_) => "unknown-key",
            ProofError::Mismatch => "mismatch",
            other => panic!("{other}"),
        });
        assert_eq!(refused, case["refused"].as_str(), "{}", case["name"]);
        assert_eq!(find(input, &keys).found.is_empty(), refused.is_some(), "{}", case["name"]);
    }
}

#[test]
fn only_strict_json_has_a_canonical_form() {
    for text in
        ["", "01", "1.", "-", "+1", ".5", "NaN", "[1,]", "[,1]", "{\"a\":1,}", "\"\n\"", "\"\\x\"", "1 2"]
    {
        assert!(matches!(canonical(text), Err(JsonError::Syntax(_))), "{text}");
    }
    assert_eq!(canonical(r#"[{"a":1,"\u0061":1}]"#), Err(JsonError::DuplicateKey));
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(canonical(&nested(129)), Err(JsonError::TooDeep));
    let deepest = envelope(&nested(128), &sign(Content::Json(&nested(128)), "/", None, NOON));
    assert!(keys().verify(&deepest).is_ok());
    assert_eq!(find(&deepest, &keys()).found.len(), 1);
}

#[test]
fn objects_and_arrays_nest_to_the_limit_and_no_deeper() {
    for (open, close) in [("[", "]"), ("{\"a\":", "}")] {
        let nested = |depth| format!("{}1{}", open.repeat(depth), close.repeat(depth));
        assert_eq!([128, 129].map(|depth| canonical(&nested(depth)).err()), [None, Some(JsonError::TooDeep)]);
        assert_eq!(
            [136, 137].map(|depth| json::Json::parse_prefix(&nested(depth)).0.is_some()),
            [true, false]
        );
    }
}

#[test]
fn every_escape_has_one_canonical_spelling() {
    let (long, short) = (r#""\u0008\u000c\u000a\u000d\u0009\/""#, r#""\b\f\n\r\t/""#);
    assert_eq!([long, short].map(|text| canonical(text).unwrap()), [short; 2]);
}

#[test]
fn a_key_id_is_eight_hex_digits_so_that_a_message_may_quote_it() {
    let parses = |id| token::Token::parse(&format!("foil1.{}.AAAA", claims(id))).is_some();
    assert_eq!(["0123abcd", "0123abc", "0123\x1b[2J"].map(parses), [true, false, false]);
}

#[test]
fn weak_or_mistyped_keys_are_refused_by_line() {
    let public = Keyring::parse(&Keyring::format_key([7; 32], true)).unwrap().public_keys().remove(0).key;
    for (text, error) in [
        (" \n# a comment that is longer than thirty-two bytes".to_owned(), KeyError::Empty),
        (format!("{SECRET}\n{}", "x".repeat(31)), KeyError::Short { line: 2, bytes: 31 }),
        (format!("ed25519:{}", "ab".repeat(31)), KeyError::Malformed(1)),
        (format!("\"{public}\""), KeyError::Malformed(1)),
    ] {
        assert_eq!(Keyring::parse(&text).unwrap_err(), error);
    }
    assert_eq!(Keyring::parse(&public).unwrap().signer().err(), Some(KeyError::CannotSign));
    let ring = Keyring::parse(&format!("# new\r\n {SECRET} \r\n\r\n{}\r\n{public}", "x".repeat(32))).unwrap();
    assert_eq!(ring.signer().unwrap().id(), keys().signer().unwrap().id());
    assert_eq!(ring.public_keys().len(), 1);
    assert_eq!((ring.ids().len(), &*ring.ids()[0]), (3, keys().signer().unwrap().id()));
    assert_eq!(format!("{ring:?}"), format!("{:?}", ring.ids()));
}
