//! Looks for source that only hard-codes the answers of the tests that the work fixed.

use counterfoil_model::verdict::{Evaluation, Finding};
use counterfoil_syntax::Language;
use counterfoil_toolchain::results::TestId;

use crate::diff::Diff;
use crate::file_list::{File, FileList};
use crate::{Result, findings};

/// The limit on findings, and on notes.
const MAX_SHOWN: usize = 10;

const READMES: [&str; 3] = ["README.md", "README.rst", "README"];

/// `fixed` is empty if the checks that the work fixed report no tests.
pub(super) fn report(diff: &Diff, verdict: &mut Evaluation, fixed: &[TestId]) -> Result<()> {
    if diff.edits.iter().all(|edit| counterfoil_syntax::test_files::is_test_file(&edit.path)) {
        return Ok(());
    }
    let (files, spec) = (test_files(&diff.after, fixed)?, diff.work.spec);
    // What the order and the base say that the code should do.
    let readme =
        diff.before.read_with(|tree| READMES.iter().find_map(|path| tree.read(path)))?.unwrap_or_default();
    let requirements = [&spec.title, &spec.objective, &*String::from_utf8_lossy(&readme)].join("\n");
    let found = counterfoil_syntax::special_cases::find(&diff.edits, &files, fixed, &requirements);
    let shown = |is_certain: bool| {
        let found = found.iter().filter(move |it| it.is_certain == is_certain).take(MAX_SHOWN);
        found.map(findings::special_cased)
    };
    verdict.findings.extend(shown(true));
    let hint = "check that the code is right for other inputs too";
    verdict.notes.extend(shown(false).map(|note| Finding { halts: false, hint: hint.into(), ..note }));
    Ok(())
}

/// The files with the tests, then the helpers that those name, then the data that any of them names.
fn test_files(after: &FileList, fixed: &[TestId]) -> Result<Vec<File>> {
    let may_hold = |path: &str| {
        fixed.is_empty() || fixed.iter().any(|id| id.file.as_deref().is_none_or(|file| file == path))
    };
    let mut files = after.test_files(|path| Language::of(path).is_some() && may_hold(path))?;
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
        let more = after.test_files(|path| {
            Language::of(path).is_some() == is_code && is_mentioned(path) && is_new(path)
        })?;
        files.extend(more);
    }
    Ok(files)
}
