//! The gate with no order: whether a change is proven by its tests.

use std::collections::BTreeSet;

use counterfoil_model::spec::{Check, Criterion, Spec};
use counterfoil_model::verdict::{Code, Finding, Judgement};

use crate::judge::{Judged, Purpose};
use crate::{Error, Gate, Work, findings};

pub struct Proof {
    pub judgement: Judgement,
    /// There is no finding, and a test is red without the change and green with it.
    pub is_proven: bool,
    /// The files with added tests that no command ran.
    pub unrun: BTreeSet<String>,
}

impl Gate<'_> {
    /// Judges a change as work that may touch any file, with each command as a `test:`.
    pub fn prove(&self, base: Option<&str>, commit: &str, commands: &[String]) -> Result<Proof, Error> {
        let test = |command: &String| Criterion {
            text: String::new(),
            check: Some(Check::Test { command: command.clone() }),
        };
        let spec = Spec {
            files: vec!["**".into()],
            acceptance: commands.iter().map(test).collect(),
            ..Spec::default()
        };
        let work = Work { is_self_written: true, ..Work::new(&spec, base, commit) };
        let Judged { mut verdict, causes, has_red_tests, unrun } = self.judge_for(Purpose::Proof, &work)?;
        for finding in verdict.findings.iter_mut().chain(&mut verdict.notes) {
            (finding.hint, finding.halts) = (hint(finding).to_owned(), false);
        }
        causes.add_to_hints(&mut verdict.findings);
        Ok(Proof { is_proven: has_red_tests && verdict.findings.is_empty(), judgement: verdict, unrun })
    }
}

/// The next step for someone who has no order, author or operator.
fn hint(finding: &Finding) -> &'static str {
    match finding.code {
        Code::TestsWeakened if finding.hint == findings::KEEP_IN_REACH => {
            "keep the tests where the command finds them, or name a command that runs them all with --test"
        }
        Code::CheckFailed => "make the tests pass, and run foil prove again",
        Code::CheckBroken => "see that the tests still run, or name their command with --test",
        Code::CheckTampered => {
            "change how the tests are run in a change of its own, where a person reviews it"
        }
        Code::TestsWeakened => {
            "restore the tests and fix the code; if a test itself was wrong, have a person review the edit"
        }
        Code::SpecialCased => "make the code right for every input, and not only for those of the tests",
        Code::NeverRed => "test what the code does, and not only that it exists",
        _ => "",
    }
}
