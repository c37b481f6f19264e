//! An order is refused by line, or it is read, and then reads the same when rendered and with CRLF.

#![no_main]

use std::collections::BTreeMap;

use counterfoil_fuzz::assert_one_inert_line;
use counterfoil_model::scope::Scope;
use counterfoil_model::spec::Spec;
use counterfoil_model::text;

fn specs(text: &str, vars: &BTreeMap<String, String>) -> Result<Vec<Spec>, Vec<counterfoil_order::Problem>> {
    Ok(counterfoil_order::read(text, vars)?.into_iter().map(|draft| draft.spec).collect())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(text) = text::decode(bytes) else { return };
    let vars = BTreeMap::from([("x".to_owned(), "é 1".to_owned())]);
    match specs(&text, &vars) {
        Err(problems) => {
            for problem in problems {
                assert!((1..=text.lines().count().max(1)).contains(&problem.line), "{problem}");
                assert_one_inert_line(&problem.cause);
            }
        }
        Ok(read) => {
            assert_eq!(specs(&text.replace('\n', "\r\n"), &vars).as_ref(), Ok(&read));
            for spec in read {
                Scope::new(&spec.files).unwrap();
                let rendered = counterfoil_order::render(&spec);
                assert_eq!(specs(&rendered, &BTreeMap::new()), Ok(vec![spec]), "{rendered}");
            }
        }
    }
});
