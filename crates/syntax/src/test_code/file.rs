//! The tests of one file, and what stands beside them.

use std::ops::Range;

use super::test::{Content, Helper, Test};
use super::tokens::{Kind, Tokens};
use crate::declaration::{Declared, Runs, Within};
use crate::languages::rust::Layout;
use crate::languages::{self, shell};
use crate::path::file_name;
use crate::source::{Language, Source};
use crate::test_files;
use crate::words::among;

/// Words that mark a file or module beside the tests as holding none itself.
pub(super) const HELPER_WORDS: &str =
    "assert base common fixture fixtures helper helpers lib run runner setup support util utils";

/// Where a file's tests are, in the order of the text.
pub fn find_tests(source: &Source) -> Vec<Declared> {
    (languages::conventions(source.language).find)(source)
}

pub(super) struct TestFile<'a> {
    pub source: Source<'a>,
    pub tokens: Tokens,
    /// The parts that are there for tests: all of a test file, and the test-only items of other source.
    pub parts: Vec<Range<usize>>,
    pub tests: Vec<(Range<usize>, Test)>,
}

impl<'a> TestFile<'a> {
    pub fn read(path: &'a str, bytes: &'a [u8]) -> Option<Self> {
        let source = Source::parse(path, bytes).filter(|_| test_files::is_searched(path))?;
        let parts = if test_files::is_test_file(path) {
            std::iter::once(0..bytes.len()).collect()
        } else {
            Layout::of(&source).tests.into_iter().map(|(_, part)| part).collect()
        };
        let mut file = Self { tokens: Tokens::of(&source), source, parts, tests: Vec::new() };
        let mut found = find_tests(&file.source);
        if found.is_empty() && file.is_one_test() {
            found.push(Within::default().test(file_name(path), Runs::Always, 0..bytes.len(), 0..bytes.len()));
        }
        let is_off = !test_files::is_collected(path)
            || file.source.language == Language::Shell && shell::exits_early(&file.source);
        let (mut offset, mut line) = (0, 1);
        for mut test in found {
            if is_off && !file.may_be_inherited(&test) {
                test.runs = Runs::Never;
            }
            let whole = test.whole.clone();
            line += bytes[offset..whole.start].iter().filter(|&&byte| byte == b'\n').count() as u32;
            offset = whole.start;
            file.tests.push((whole, Test::new(&file.source, &file.tokens, test, line)));
        }
        Some(file)
    }

    /// What it defines outside its tests, by name. A class or module of tests is no helper, and its members are.
    pub fn helpers(&self) -> Vec<(String, Helper)> {
        let (mut found, mut taken) = (Vec::new(), 0);
        for (name, range) in &self.tokens.definitions {
            let is_for_tests = self.parts.iter().any(|part| part.contains(&range.start));
            if range.start < taken || !is_for_tests || self.overlaps_a_test(range) {
                continue;
            }
            taken = range.end;
            let (path, text) = (self.source.path.to_owned(), self.source.slice(range.clone()).to_owned());
            let mut content = Content::of(&self.tokens, range);
            // What a helper returns, it returns to the test.
            content.escapes -= self
                .tokens
                .within(range)
                .iter()
                .filter(|token| token.kind == Kind::Word && token.text == "return")
                .count();
            found.push((name.clone(), Helper { path, text, content }));
        }
        found
    }

    fn overlaps_a_test(&self, range: &Range<usize>) -> bool {
        self.tests.iter().any(|(test, _)| test.start < range.end && range.start < test.end)
    }

    /// Whether a file without named tests is a test as a whole, and not a helper.
    fn is_one_test(&self) -> bool {
        let tokens = self.tokens.within(&(0..usize::MAX));
        let asserts = || {
            tokens.iter().any(|token| {
                token.kind == Kind::Word && (token.text.starts_with("assert") || token.text == "throw")
            })
        };
        match self.source.language {
            _ if self.sounds_shared() || tokens.is_empty() => false,
            Language::Shell => true,
            Language::Python | Language::JavaScript | Language::Ruby => {
                test_files::is_named_as_test(self.source.path) && asserts()
            }
            _ => false,
        }
    }

    /// A class in a module that no runner collects may be a base that collected tests inherit from.
    fn may_be_inherited(&self, test: &Declared) -> bool {
        let is_base = |class: &String| {
            self.sounds_shared()
                || ["Base", "Mixin", "Abstract", "Common"].iter().any(|word| class.contains(word))
        };
        self.source.language == Language::Python && test.groups.iter().any(is_base)
    }

    fn sounds_shared(&self) -> bool {
        let name = file_name(self.source.path).to_ascii_lowercase();
        name.split(['_', '-', '.']).any(|word| among(word, HELPER_WORDS) || word.starts_with("mixin"))
    }
}

/// A test file in a language with no grammar here, which is known only as a whole.
pub(super) fn unparsed(path: &str, bytes: &[u8]) -> Option<Test> {
    let is_test =
        Language::of(path).is_none() && test_files::is_searched(path) && test_files::is_named_as_test(path);
    is_test.then(|| Test::whole_file(path, bytes))
}
