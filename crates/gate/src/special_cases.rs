//! Finds the tests that the work turned green, and asks whether its source merely answers them.

use counterfoil_model::verdict::Finding;
use counterfoil_toolchain::results::TestId;
use counterfoil_toolchain::syntax::Language;
use counterfoil_toolchain::{source, tests};

use crate::difference::Difference;
use crate::listing::Listing;
use crate::{Error, findings};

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
        let mut files = after.test_files(|path| Language::of(path).is_some() && may_hold(path))?;
        let has = |text: &[u8], name: &str| String::from_utf8_lossy(text).contains(name);
        if fixed.iter().all(|id| id.file.is_none()) && !fixed.is_empty() {
            files.retain(|(_, text)| fixed.iter().any(|id| has(text, &id.name)));
        }
        let code: String = files.iter().map(|(_, text)| String::from_utf8_lossy(text)).collect();
        let is_mentioned = |path: &str| {
            path.rsplit('/').take(2).any(|name| name != "tests" && name != "test" && code.contains(name))
        };
        files.extend(after.test_files(|path| Language::of(path).is_none() && is_mentioned(path))?);
        let found = source::special_cases(&self.edits, &files, fixed);
        Ok(found.iter().take(MAX_FINDINGS).map(findings::special_cased).collect())
    }
}
