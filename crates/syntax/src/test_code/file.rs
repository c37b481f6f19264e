//! The tests of one file, and the helpers defined alongside them.

use std::ops::Range;

use super::test::{Content, Helper, Test};
use super::tokens::{Kind, Token, Tokens};
use crate::declaration::TestScope;
use crate::languages::rust::Layout;
use crate::languages::{self, shell};
use crate::path::file_name;
use crate::words::{among, contains_any};
use crate::{Declaration, Edit, Language, Runs, Source, test_files};

/// Words that mark a file or module as test support, with no tests of its own.
pub(super) const HELPER_WORDS: &str =
    "assert base common fixture fixtures helper helpers lib run runner setup support util utils";

/// The tests that a file declares, in source order.
pub fn find_tests(source: &Source) -> Vec<Declaration> {
    (languages::conventions(source.language).find)(source)
}

pub(super) struct TestFile<'a> {
    pub source: Source<'a>,
    pub tokens: Tokens,
    /// The test code: all of a test file, or the test-only items of a source file.
    pub parts: Vec<Range<usize>>,
    pub tests: Vec<(Range<usize>, Test)>,
}

impl<'a> TestFile<'a> {
    pub fn both_sides(edit: &'a Edit) -> [Option<Self>; 2] {
        [&edit.before, &edit.after].map(|side| Self::read(&edit.path, side.as_ref()?))
    }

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
            let all = 0..bytes.len();
            found.push(TestScope::default().test(file_name(path), Runs::Always, all.clone(), all));
        }
        let is_disabled = !test_files::is_collected(path)
            || file.source.language == Language::Shell && shell::exits_early(&file.source);
        let (mut offset, mut line) = (0, 1);
        for mut test in found {
            if is_disabled && !file.may_be_inherited(&test) {
                test.runs = Runs::Never;
            }
            let whole = test.whole.clone();
            line += bytes[offset..whole.start].iter().filter(|&&byte| byte == b'\n').count() as u32;
            offset = whole.start;
            file.tests.push((whole, Test::new(&file.source, &file.tokens, test, line)));
        }
        Some(file)
    }

    /// The definitions outside its tests, by name. A test class or module is not a helper, but its members are.
    pub fn helpers(&self) -> Vec<(String, Helper)> {
        let (mut found, mut covered_to) = (Vec::new(), 0);
        for (name, range) in &self.tokens.definitions {
            let is_for_tests = self.parts.iter().any(|part| part.contains(&range.start));
            if range.start < covered_to || !is_for_tests || self.overlaps_a_test(range) {
                continue;
            }
            covered_to = range.end;
            let (path, text) = (self.source.path.to_owned(), self.source.slice(range.clone()).to_owned());
            let mut content = Content::of(&self.tokens, range);
            // A helper's `return` goes back to the test, so it bypasses nothing.
            let is_return = |token: &&Token| token.kind == Kind::Word && token.text == "return";
            content.bypasses -= self.tokens.within(range).iter().filter(is_return).count();
            found.push((name.clone(), Helper { path, text, content }));
        }
        found
    }

    pub fn test_tokens(&self) -> impl Iterator<Item = &Token> {
        self.parts.iter().flat_map(|part| self.tokens.within(part))
    }

    pub fn overlaps_a_test(&self, range: &Range<usize>) -> bool {
        self.tests.iter().any(|(test, _)| test.start < range.end && range.start < test.end)
    }

    /// Whether a file without named tests is a test as a whole, and not a helper.
    fn is_one_test(&self) -> bool {
        let tokens = self.tokens.all();
        let asserts =
            |it: &Token| it.kind == Kind::Word && (it.text.starts_with("assert") || it.text == "throw");
        match self.source.language {
            _ if self.has_helper_name() || tokens.is_empty() => false,
            Language::Shell => true,
            Language::Python | Language::JavaScript | Language::Ruby => {
                test_files::is_named_as_test(self.source.path) && tokens.iter().any(asserts)
            }
            _ => false,
        }
    }

    /// A class in a module that no runner collects may be a base class of collected tests.
    fn may_be_inherited(&self, test: &Declaration) -> bool {
        let is_base = |class: &String| {
            self.has_helper_name() || contains_any(class, &["Base", "Mixin", "Abstract", "Common"])
        };
        self.source.language == Language::Python && test.groups.iter().any(is_base)
    }

    fn has_helper_name(&self) -> bool {
        let name = file_name(self.source.path).to_ascii_lowercase();
        name.split(['_', '-', '.']).any(|word| among(word, HELPER_WORDS) || word.starts_with("mixin"))
    }
}

/// A test file in an unsupported language, which is treated as a single test.
pub(super) fn unparsed(path: &str, bytes: &[u8]) -> Option<Test> {
    let is_test =
        Language::of(path).is_none() && test_files::is_searched(path) && test_files::is_named_as_test(path);
    is_test.then(|| Test::whole_file(path, bytes))
}
