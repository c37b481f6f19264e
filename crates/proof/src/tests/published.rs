//! Other people's vectors, which are not kept in this repository. `docs/proof-format.md` lists them.

use std::path::PathBuf;

use hmac::{Hmac, KeyInit};

use super::*;
use crate::key::{Key, Secret};

fn read(name: &str) -> String {
    let folder = PathBuf::from(std::env::var_os("FOIL_VECTORS").expect("FOIL_VECTORS names a folder"));
    std::fs::read_to_string(folder.join(name)).unwrap()
}

#[test]
fn rfc_8785_canonical_json() {
    for name in ["arrays", "french", "structures", "unicode", "values", "weird"] {
        let (input, output) =
            (read(&format!("jcs/input/{name}.json")), read(&format!("jcs/output/{name}.json")));
        assert_eq!(canonical(&input).unwrap(), output, "{name}");
    }
    let samples = read("jcs/es6-numbers-sample.csv");
    assert!(!samples.is_empty());
    for (bits, text) in samples.lines().map(|line| line.split_once(',').unwrap()) {
        let number = f64::from_bits(u64::from_str_radix(bits, 16).unwrap());
        assert_eq!(canonical(&format!("{number:e}")).unwrap(), text);
    }
}

#[test]
fn rfc_4231_hmac() {
    let text = read("rfc4231-hmac-sha256.txt");
    let column = |name| text.lines().filter_map(move |line| hex::decode(line.strip_prefix(name)?).ok());
    let cases: Vec<_> = column("Key = ").zip(column("Msg = ")).zip(column("MD = ")).collect();
    assert_eq!(cases.len(), 6);
    for ((key, message), mac) in cases {
        assert_eq!(Secret::Hmac(Hmac::new_from_slice(&key).unwrap()).sign(&message), mac);
    }
}

#[test]
fn rfc_8032_ed25519() {
    let text = read("rfc8032-ed25519.tsv");
    let cases: Vec<Vec<_>> = text.lines().skip(1).map(|line| line.split('\t').collect()).collect();
    assert_eq!(cases.len(), 4);
    for case in cases {
        let [message, signature] = [case[2], case[3]].map(|digits| hex::decode(digits).unwrap());
        let (private, secret) = Key::parse(&format!("ed25519:{}", case[0]), 1).unwrap();
        let (public, _) = Key::parse(&format!("ed25519-public:{}", case[1]), 1).unwrap();
        assert_eq!((secret.unwrap().sign(&message), private.id()), (signature.clone(), public.id()));
        assert!(public.verify(&message, &signature));
    }
}
