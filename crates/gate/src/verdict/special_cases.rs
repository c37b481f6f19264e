//! Looks for source that only hard-codes the answers of the tests that the work fixed.

use counterfoil_model::text::{one_line, scrub};
use counterfoil_model::verdict::{Evaluation, Finding, FindingCode};
use counterfoil_syntax::Language;
use counterfoil_syntax::special_cases::SpecialCase;
use counterfoil_toolchain::results::TestId;

use crate::Result;
use crate::diff::Diff;
use crate::file_list::{File, FileList};
use crate::findings::excerpt;

/// The limit on findings, and on notes.
const MAX_SHOWN: usize = 10;

const READMES: [&str; 3] = ["README.md", "README.rst", "README"];

/// `fixed` is empty if the checks that the work fixed report no tests.
pub(super) fn report(diff: &Diff, verdict: &mut Evaluation, fixed: &[TestId]) -> Result<()> {
    if diff.edits.iter().all(|edit| counterfoil_syntax::test_files::is_test_file(&edit.path)) {
        return Ok(());
    }
    let (files, spec) = (test_files(&diff.after, fixed)?, diff.work.spec);
    // The behaviour that the order and the base's README ask for.
    let readme =
        diff.before.read_with(|tree| READMES.iter().find_map(|path| tree.read(path)))?.unwrap_or_default();
    let requirements = [&spec.title, &spec.objective, &*String::from_utf8_lossy(&readme)].join("\n");
    let found = counterfoil_syntax::special_cases::find(&diff.edits, &files, fixed, &requirements);
    let (certain, possible): (Vec<_>, Vec<_>) = found.iter().partition(|it| it.is_certain);
    let hint = "make the code right for every input; if it is as it should be, the operator has to accept it";
    verdict.findings.extend(certain.into_iter().take(MAX_SHOWN).map(|it| finding(it, hint)));
    let hint = "check that the code is right for other inputs too";
    verdict.notes.extend(possible.into_iter().take(MAX_SHOWN).map(|it| finding(it, hint)));
    Ok(())
}

fn finding(found: &SpecialCase, hint: &str) -> Finding {
    let message = one_line(&scrub(&found.to_string()), 400);
    let finding = Finding::new(FindingCode::SpecialCased, message, hint).with_paths([found.path.clone()]);
    Finding { line: Some(found.line), output: excerpt(&found.excerpt), halts: found.is_certain, ..finding }
}

/// The files with the tests, then the helpers that those name, then the data that any of them names.
fn test_files(after: &FileList, fixed: &[TestId]) -> Result<Vec<File>> {
    let may_contain = |path: &str| {
        fixed.is_empty() || fixed.iter().any(|id| id.file.as_deref().is_none_or(|file| file == path))
    };
    let mut files = after.test_files(|path| Language::of(path).is_some() && may_contain(path))?;
    let has = |text: &[u8], name: &str| String::from_utf8_lossy(text).contains(name);
    if fixed.iter().all(|id| id.file.is_none()) && !fixed.is_empty() {
        files.retain(|(_, text)| fixed.iter().any(|id| has(text, &id.name)));
    }
    for is_code in [true, false] {
        let code: String = files.iter().map(|(_, text)| String::from_utf8_lossy(text)).collect();
        let is_mentioned = |path: &str| {
            let mut names = path.rsplit('/').take(if is_code { 1 } else { 2 });
            names.any(|name| {
                let name = if is_code { name.rsplit_once('.').map_or(name, |(stem, _)| stem) } else { name };
                name == "conftest" || name != "tests" && name != "test" && code.contains(name)
            })
        };
        let is_new = |path: &str| files.iter().all(|(known, _)| known != path);
        let is_wanted = |path: &str| Language::of(path).is_some() == is_code && is_mentioned(path);
        let more = after.test_files(|path| is_wanted(path) && is_new(path))?;
        files.extend(more);
    }
    Ok(files)
}
