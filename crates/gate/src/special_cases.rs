//! Finds the tests that the work turned green, and asks whether its source merely answers them.

use counterfoil_model::verdict::Finding;
use counterfoil_toolchain::results::TestId;
use counterfoil_toolchain::syntax::Language;
use counterfoil_toolchain::{source, tests};

use crate::difference::Difference;
use crate::listing::{Listing, SUBMODULE, blobs};
use crate::{Error, findings};

const MAX_FILES: usize = 2000;
const MAX_BYTES: usize = 1 << 20;
const MAX_FINDINGS: usize = 10;

impl Difference<'_> {
    /// `fixed` is empty where the checks that turned name no tests.
    pub(crate) fn special_cases(&self, after: &Listing, fixed: &[TestId]) -> Result<Vec<Finding>, Error> {
        if self.edits.iter().all(|edit| tests::is_test_file(&edit.path)) {
            return Ok(Vec::new());
        }
        let may_hold = |path: &str| {
            fixed.is_empty() || fixed.iter().any(|id| id.file.as_deref().is_none_or(|file| file == path))
        };
        let mut files = read(after, |path| Language::of(path).is_some() && may_hold(path))?;
        let has = |text: &[u8], name: &str| String::from_utf8_lossy(text).contains(name);
        if fixed.iter().all(|id| id.file.is_none()) && !fixed.is_empty() {
            files.retain(|(_, text)| fixed.iter().any(|id| has(text, &id.name)));
        }
        let code: String = files.iter().map(|(_, text)| String::from_utf8_lossy(text)).collect();
        let is_mentioned = |path: &str| {
            path.rsplit('/').take(2).any(|name| name != "tests" && name != "test" && code.contains(name))
        };
        files.extend(read(after, |path| Language::of(path).is_none() && is_mentioned(path))?);
        let found = source::special_cases(&self.edits, &files, fixed);
        Ok(found.iter().take(MAX_FINDINGS).map(findings::special_cased).collect())
    }
}

fn read(after: &Listing, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<(String, Vec<u8>)>, Error> {
    let files = after.iter().filter_map(|(path, entry)| Some((str::from_utf8(path).ok()?, entry)));
    let wanted =
        files.filter(|(path, entry)| entry.mode != SUBMODULE && tests::is_test_file(path) && is_wanted(path));
    let wanted: Vec<_> = wanted.take(MAX_FILES).collect();
    let ids: Vec<&str> = wanted.iter().map(|(_, entry)| entry.id.as_str()).collect();
    let contents = blobs(after.git(), &ids, MAX_BYTES)?;
    Ok(wanted
        .into_iter()
        .filter_map(|(path, entry)| Some((path.to_owned(), contents.get(&entry.id)?.clone())))
        .collect())
}
