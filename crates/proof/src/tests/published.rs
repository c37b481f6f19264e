//! Other people's vectors, which are not kept in this repository. `docs/proof-format.md` lists them.

use std::path::PathBuf;

use super::*;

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
        assert_eq!(Signer::from_raw_hmac(&key).sign_bytes(&message), mac);
    }
}

#[test]
fn rfc_8032_ed25519() {
    let text = read("rfc8032-ed25519.tsv");
    let cases: Vec<Vec<_>> = text.lines().skip(1).map(|line| line.split('\t').collect()).collect();
    assert_eq!(cases.len(), 4);
    for case in cases {
        let [message, signature] = [case[2], case[3]].map(|digits| hex::decode(digits).unwrap());
        let private = Keyring::parse(&format!("ed25519:{}", case[0])).unwrap();
        let public = Keyring::parse(&format!("ed25519-public:{}", case[1])).unwrap();
        let signer = private.signer().unwrap();
        assert_eq!(signer.sign_bytes(&message), signature);
        assert!(public.key(signer.id()).unwrap().accepts(&message, &signature));
    }
}
