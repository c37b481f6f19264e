//! Finds the tests that the work turned green, and asks whether its source merely answers them.

use counterfoil_model::verdict::{Finding, Judgement};
use counterfoil_syntax::Language;
use counterfoil_toolchain::results::TestId;

use crate::difference::Difference;
use crate::listing::Listing;
use crate::{Error, findings};

/// Of findings, and of notes.
const MAX_SHOWN: usize = 10;

const READMES: [&str; 3] = ["README.md", "README.rst", "README"];

impl Difference<'_> {
    /// `fixed` is empty where the checks that turned name no tests.
    pub(crate) fn judge_special_cases(
        &self,
        verdict: &mut Judgement,
        after: &Listing,
        fixed: &[TestId],
    ) -> Result<(), Error> {
        if self.edits.iter().all(|edit| counterfoil_syntax::test_files::is_test_file(&edit.path)) {
            return Ok(());
        }
        let found = counterfoil_syntax::special_cases::find(
            &self.edits,
            &test_files(after, fixed)?,
            fixed,
            &self.brief()?,
        );
        let shown = |is_certain: bool| {
            let found = found.iter().filter(move |it| it.is_certain == is_certain).take(MAX_SHOWN);
            found.map(findings::special_cased)
        };
        verdict.findings.extend(shown(true));
        let hint = "check that the code is right for other inputs too";
        verdict.notes.extend(shown(false).map(|note| Finding {
            halts: false,
            hint: hint.to_owned(),
            ..note
        }));
        Ok(())
    }

    /// What the order and the base say that the code should do.
    fn brief(&self) -> Result<String, Error> {
        let readme = self.before.consult(|tree| READMES.iter().find_map(|path| tree.read(path)))?;
        let (spec, readme) = (self.work.spec, readme.unwrap_or_default());
        Ok([&spec.title, &spec.objective, &*String::from_utf8_lossy(&readme)].join("\n"))
    }
}

/// Those that hold the tests, then the helpers that these name, then the data that any of them names.
fn test_files(after: &Listing, fixed: &[TestId]) -> Result<Vec<(String, Vec<u8>)>, Error> {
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
