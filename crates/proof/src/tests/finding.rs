//! Reports as agents write them. In each, `@T` is the timestamp, `@S` the token and `@P` both as JSON.

use super::*;

const DATA: &str =
    r#"{"id":9007199254740993,"ok":true,"text":"{\n  \"a\": [1, \"x\"],\n  \"b\": \"it's <é>\"\n}"}"#;

/// Whether the report needed repair, or why it was refused.
fn outcome(
    content: Content,
    template: &str,
    garble: impl Fn(&str) -> String,
) -> Result<bool, Option<ProofError>> {
    let proof = sign(content, "/api", None, NOON);
    let report = template.replace("@P", r#""proof":{"timestamp":"@T","signature":"@S"}"#).replace("@D", DATA);
    let report = garble(&report.replace("@T", &proof.timestamp).replace("@S", &proof.signature));
    let search = find(&report, &keys());
    search.found.first().map(|found| found.repaired).ok_or(search.refused)
}

fn written(data: &str, template: &str) -> Result<bool, Option<ProofError>> {
    outcome(Content::Json(data), template, str::to_owned)
}

#[test]
fn an_intact_proof_needs_no_repair_anywhere_in_a_report() {
    for template in [
        r#"{"data":@D,@P}"#,
        "It's done [see below] {sort of}:\n```json\n{\"data\": @D,\n @P}\n```\nThe API doesn't exist.",
        r#"{"signature":"@S","data":@D,"timestamp":"@T"}"#,
        r#"{"success":false,"calls":[{"data":{@P,"data":@D}}]}"#,
        r#"[#1] {"data":@D,@P}"#,
        "- **Data:** `@D`\n- **Timestamp:** @T\n- **Signature:** `@S`.",
        "HTTP/1.1 200 OK\r\nfoil-proof: {\"timestamp\":\"@T\",\"signature\":\"@S\"}\r\n\r\n@D",
        r#"{"body":@D,@P}"#,
        r#"First {"data":1,"proof":{"timestamp":"@T","signature":"foil1.x.y"}}, then {"data":@D,@P}"#,
    ] {
        assert_eq!(written(DATA, template), Ok(false), "{template}");
    }
    assert_eq!(written("42", "data: 42, timestamp: @T, signature: @S"), Ok(false));
}

#[test]
fn a_garbled_envelope_is_repaired() {
    fn quote(text: &str) -> String {
        serde_json::to_string(text).unwrap()
    }
    let garbles: [fn(&str) -> String; 16] = [
        |text| text.replace("\\n", "\n"),
        |text| text.replace("\\n", "\r\n"),
        |text| text.replace("\\n", "\n").replace("\\\"", "\""),
        |text| text.replace("\\\"", "\""),
        |text| text.replace('\\', "\\\\"),
        |text| text.replace("\\n", "\\\\n"),
        |text| text.replace('"', "\\\""),
        quote,
        |text| format!("{{\"result\": {}}}", quote(&quote(text))),
        |text| text.replace("\"}", "\",}"),
        |text| quote(&text.replace("\"}", "\",}").replace("\\n", "\n")),
        |text| format!("```\n{}\n```\nThat is all.", text.trim_end_matches('}')),
        |text| text.replace('<', "&lt;").replace('"', "&quot;"),
        |text| format!("> {}", text.replace(",\"", ",\n> \"")),
        |text| {
            text.chars().collect::<Vec<_>>().chunks(60).map(|line| String::from_iter(line) + "\n").collect()
        },
        |text| text.replace(".000000Z", "+00:00"),
    ];
    for (number, garble) in garbles.into_iter().enumerate() {
        assert_eq!(outcome(Content::Json(DATA), r#"{"data":@D,@P}"#, garble), Ok(true), "garble {number}");
    }
}

#[test]
fn other_languages_spellings_are_repaired() {
    let data = r#"{"a":[true,null],"b":"it's\u0001"}"#;
    for template in [
        r#"{'data': {'a': [True, None], 'b': 'it\'s\x01'}, 'proof': {'timestamp': '@T', 'signature': '@S'}}"#,
        "{ data: { a: [ true, null ], /* two */ b: \"it's\\x01\" } // checked\n @P }",
        r#"{“data”: {“a”: [true, null], “b”: “it's\u0001”}, @P}"#,
        r#"{"data": "{\"a\":[true,null],\"b\":\"it's\\u0001\"}", @P}"#,
        r#"{"data": {"a":[true,null],"b":"it's\u0001"}, ..., @P}"#,
    ] {
        assert_eq!(written(data, template), Ok(true), "{template}");
    }
    assert_eq!(
        written(r#"["C:\\new"]"#, r#"{"data":["C:\new"],@P}"#.replace("],", ",],").as_str()),
        Ok(true)
    );
}

#[test]
fn no_repair_turns_other_data_into_a_success() {
    for template in [
        r#"{"data":{"n":2},@P}"#,
        r#"{"data":{"n":2,},@P,}"#,
        r#"{"data":{"n":"1"},@P}"#,
        r#"{"data":{"n":1,"more":0},@P}"#,
        r#"{"data":[{"n":1}],@P}"#,
        r#"{"data":{"data":{"n":1}},@P,}"#,
        r#"I sent {"n":1} and got {"data":{"n":2},@P}"#,
    ] {
        assert_eq!(written(r#"{"n":1}"#, template), Err(Some(ProofError::Mismatch)), "{template}");
    }
    let twice = written(r#"{"n":1}"#, r#"{"data":{"n":2,"n":1,},@P}"#);
    assert_eq!(twice, Err(Some(ProofError::Data(JsonError::DuplicateKey))));
    assert_eq!(written("1", "The signature was @S"), Err(Some(ProofError::Incomplete)));
}

#[test]
fn a_fabricated_signature_differs_from_a_missing_one() {
    for report in [r#"{"proof":{"signature":"deadbeef"}}"#, "**Signature:** sha256=9f86d081", "foil1.abc..."]
    {
        assert_eq!(written("1", report), Err(Some(ProofError::Malformed)), "{report}");
    }
    for report in ["", "It worked.", r#"{"signature":null}"#, "Signature: missing", r#""signature": """#] {
        assert_eq!(written("1", report), Err(None), "{report}");
    }
}

#[test]
fn a_text_body_is_found_beside_its_header() {
    let check = |template| outcome(Content::Bytes(b"pong\n"), template, str::to_owned);
    assert_eq!(check("Proof {@P} for\n```text\npong\n```"), Ok(false));
    assert_eq!(check("foil-proof: {@P}\r\n\r\npong\n"), Ok(false));
    assert_eq!(check("Proof {@P} for\n```text\nping\n```"), Err(Some(ProofError::Mismatch)));
}

#[test]
fn a_loose_signature_is_tried_with_the_four_values_and_times_on_each_side() {
    let (value, time) = ("[0] ", "2020-01-01T00:00:00Z ");
    for (near, far, other) in [("[1] ", "@T ", value), ("@T ", "[1] ", time)] {
        for (between, is_found) in [(3, true), (4, false)] {
            let (gap, crowd) = (other.repeat(between), other.repeat(9));
            for template in
                [format!("{crowd}{near}{gap}{far}@S {crowd}"), format!("{crowd}{far}@S {gap}{near}{crowd}")]
            {
                assert_eq!(written("[1]", &template).is_ok(), is_found, "{template}");
            }
        }
    }
}

#[test]
fn a_bare_value_counts_only_where_it_is_labelled_as_data_outside_any_other() {
    let far = "[0] ".repeat(9);
    assert_eq!(written("42", &format!("{far} data: 42 at @T by @S {far}")), Ok(false));
    for template in [r#"[0] {"other":{"data":42}} [0] @T @S"#, "42 @T @S"] {
        assert!(written("42", template).is_err(), "{template}");
    }
}

#[test]
fn strings_that_were_escaped_once_too_often_are_repaired_beside_intact_ones() {
    assert_eq!(written(r#"["a\nb"]"#, r#"C:\"x\" {"data":["a\\nb"],"x":"\"",@P}"#), Ok(true));
}

#[test]
fn the_first_error_for_a_signature_is_reported() {
    let report = r#"{"data":{"n":2,"n":1},@P} {"data":2,@P}"#;
    assert_eq!(written("1", report), Err(Some(ProofError::Data(JsonError::DuplicateKey))));
    let other = envelope("1", &sign(Content::Json("1"), "/", None, NOON));
    let mistimed = other.replace(NOON.trim_end_matches('Z'), "2020-01-01T00:00:00");
    let search = find(
        &format!("{mistimed} {other} {}", envelope("3", &sign(Content::Json("2"), "/", None, NOON))),
        &keys(),
    );
    assert_eq!((search.found.len(), search.refused), (1, Some(ProofError::Mismatch)));
}

#[test]
fn every_proof_of_a_long_report_is_found_once() {
    let one =
        |n: usize| envelope(&n.to_string(), &sign(Content::Json(&n.to_string()), "/", None, NOON)) + "\n";
    let report: String = (0..300).map(one).collect();
    let search = find(&report.repeat(2), &keys());
    assert_eq!((search.found.len(), search.refused), (300, None));
}

#[test]
fn a_search_that_would_take_quadratic_time_is_abandoned() {
    let proof = sign(Content::Json("1"), "/", None, NOON);
    let report = format!("{} {}", proof.signature, "[“".repeat(3000));
    assert_eq!(find(&report, &keys()).refused, Some(ProofError::TooComplex));
}

#[test]
fn hashing_large_data_for_many_signatures_counts_against_the_bound_on_work() {
    let long = "a".repeat(20_000);
    let signatures: String =
        (0..120).map(|n| format!("foil1.{}.AAAA ", claims(&format!("{n:08}")))).collect();
    for data in [format!(r#"["{long}"]"#), format!(r#"{{"{long}":1}}"#), format!(r#"{{"":"{long}"}}"#)] {
        let report = format!("{data} {}{signatures}", format!("{NOON} ").repeat(4));
        assert_eq!(find(&report, &keys()).refused, Some(ProofError::TooComplex));
    }
}

#[test]
fn large_data_may_be_tried_with_every_time_near_its_signature() {
    let (data, wrong) = (format!(r#"["{}"]"#, "a".repeat(20_000)), "2020-01-01T00:00:00Z ");
    assert_eq!(written(&data, &format!("{data} {}@S {}@T", wrong.repeat(4), wrong.repeat(3))), Ok(false));
}

#[test]
fn a_short_report_is_searched_in_full_however_dense_it_is() {
    let (values, times) = ("0,".repeat(60), "2020-01-01T00:00:00Z ".repeat(3));
    assert_eq!(written("1", &format!(r#"{times}{times}[{values}1,"@S"] {times}@T"#)), Ok(false));
}

#[test]
fn looking_for_a_text_body_counts_against_the_bound_on_work() {
    let refused = |kind| {
        let token =
            |n| format!("foil1.{}.AAAA ", BASE64_URL_SAFE_NO_PAD.encode(format!("{n:08} n {kind} GET / t")));
        find(&(0..600).map(token).collect::<String>(), &keys()).refused
    };
    assert_eq!(refused("bytes"), Some(ProofError::TooComplex));
    assert_ne!(refused("json"), Some(ProofError::TooComplex));
}
