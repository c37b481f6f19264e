//! Finds files whose path is misleading: test helpers and expected values among the source, and library code in a
//! folder named `test`. Their content, and the files that use them, show what they are.

use std::collections::{BTreeSet, HashSet};

use super::file::find_tests;
use super::test::Content;
use super::tokens::{Kind, Tokens};
use crate::languages::rust;
use crate::path::{extension, file_name, folder_of, join};
use crate::test_files::{is_named_as_test, is_test_file};
use crate::words::{among, before, contains_any, has_word};
use crate::{Edit, Language, Source, Tree};

/// Words in a path that suggest expected test results.
const EXPECTED_WORDS: &str = "answer answers baseline baselines cases expect expectations expected fixture fixtures \
    golden oracle scenarios snapshot snapshots testcases vectors";
const DATA_WORDS: &str =
    "corpus data input inputs output outputs reference references results spec specs test";
const DATA_EXTENSIONS: &str = "bin csv dat html json jsonl log md ndjson svg toml tsv txt xml yaml yml";
const OUTPUT_EXTENSIONS: &str = "ans approved expected in out stderr stdout";
const HELPER_WORDS: &str = "assert assertions asserts check checks common compare harness helper helpers matchers spec \
    specs support test testing testkit testlib tests util utils verify";
const FRAMEWORKS: &str = "pytest unittest vitest chai jest mocha minitest rspec junit";

type File = (String, Vec<u8>);

/// The changed files that [`is_test_file`] classifies wrongly, in either direction.
///
/// `search` returns the base's files that contain any of the given strings, or None if there are too many. Only the
/// base is consulted, so that the change cannot influence the answer.
pub fn misclassified(
    edits: &[Edit],
    base: &dyn Tree,
    search: impl FnOnce(&BTreeSet<String>) -> Option<Vec<File>>,
) -> BTreeSet<String> {
    let mut found: BTreeSet<String> =
        edits.iter().filter(|edit| is_test_module(edit, base)).map(|edit| edit.path.clone()).collect();
    let candidates: Vec<Candidate> = edits.iter().filter_map(|edit| Candidate::of(edit, base)).collect();
    if candidates.is_empty() {
        return found;
    }
    let files = search(&candidates.iter().flat_map(Candidate::search_terms).collect()).unwrap_or_default();
    let (users, paths) = (Users::of(&files), base.files_at(""));
    found.extend(candidates.iter().filter(|it| it.is_confirmed(&users, &paths)).map(|it| it.path.to_owned()));
    found
}

struct Candidate<'a> {
    path: &'a str,
    role: Role<'a>,
}

/// What a file may really be.
enum Role<'a> {
    /// Inputs or expected values, if only tests read it.
    Data,
    /// Code for tests, if only they import it.
    Helper,
    /// Tests under a name that only the runner's configuration knows, if no source imports it.
    Tests,
    /// Source, if the package around this folder imports it.
    Library(&'a str),
}

impl<'a> Candidate<'a> {
    fn of(edit: &'a Edit, base: &dyn Tree) -> Option<Self> {
        let path = edit.path.as_str();
        let role = if is_test_file(path) {
            Role::Library(library_folder(edit, base)?)
        } else if Language::of(path).is_some() {
            code_role(&Source::parse(path, edit.before.as_ref()?)?)?
        } else {
            let is_data = among(extension(path), DATA_EXTENSIONS)
                && (has_word(path, EXPECTED_WORDS) || has_word(path, DATA_WORDS));
            let is_tooling = path.starts_with('.') || has_word(file_name(path), "requirements config");
            let is_match = (is_data || among(extension(path), OUTPUT_EXTENSIONS)) && !is_tooling;
            edit.before.as_ref().filter(|_| is_match).map(|_| Role::Data)?
        };
        Some(Self { path, role })
    }

    fn search_terms(&self) -> Vec<String> {
        match self.role {
            Role::Data => {
                folder_mentions(self.path).into_iter().chain([file_name(self.path).into()]).collect()
            }
            Role::Helper | Role::Tests => vec![import_name(self.path).into()],
            Role::Library(folder) => library_imports(folder),
        }
    }

    fn is_confirmed(&self, users: &Users, paths: &[String]) -> bool {
        let imports =
            |(path, text): &(&str, String)| *path != self.path && imports(path, text, import_name(self.path));
        match self.role {
            Role::Data => self.is_test_data(users, paths),
            Role::Tests => !users.source.iter().any(imports),
            Role::Helper => {
                users.tests.iter().any(imports)
                    && !users.source.iter().any(imports)
                    && !has_own_tests(self.path, paths)
            }
            Role::Library(folder) => users.source.iter().any(|(path, text)| {
                let names = library_imports(folder);
                let mut lines = text.lines().filter(|line| is_import(line));
                path.starts_with(&format!("{}/", folder_of(folder)))
                    && Language::of(path) == Language::of(self.path)
                    && !has_word(&path[folder_of(folder).len()..], NOT_LIBRARY)
                    && lines.any(|line| names.iter().any(|name| has_name(line, name)))
            }),
        }
    }

    /// A test that reads a file but runs none of the project's code is testing that file.
    fn is_test_data(&self, users: &Users, paths: &[String]) -> bool {
        let (name, folder) = (file_name(self.path), folder_mentions(self.path));
        let siblings = paths.iter().filter(|path| folder_of(path) == folder_of(self.path));
        let siblings: Vec<&str> = siblings.map(|path| file_name(path)).collect();
        let reads_folder = |text: &str| {
            let mut lines = text.lines().filter(|line| folder.iter().any(|it| has_name(line, it)));
            lines.any(|line| !siblings.iter().any(|name| has_name(line, name)))
        };
        let is_expected = has_word(name, EXPECTED_WORDS);
        let source_reads =
            |(_, text): &(&str, String)| has_name(text, name) || !is_expected && reads_folder(text);
        let mut readers = users.tests.iter().filter(|(_, text)| has_name(text, name) || reads_folder(text));
        !users.source.iter().any(source_reads) && readers.any(|(path, text)| runs_source(path, text, paths))
    }
}

/// Code in these folders may use a library's test helpers too.
const NOT_LIBRARY: &str =
    "bench benchmark benchmarks conf config example examples script scripts stories tools";

/// The code and manifests that mention any candidate.
#[derive(Default)]
struct Users<'a> {
    tests: Vec<(&'a str, String)>,
    source: Vec<(&'a str, String)>,
}

impl<'a> Users<'a> {
    fn of(files: &'a [File]) -> Self {
        let mut users = Self::default();
        for (path, bytes) in files.iter().filter(|(path, _)| !is_prose(path)) {
            let mut text = String::from_utf8_lossy(bytes).into_owned();
            if is_test_file(path) {
                users.tests.push((path, text));
                continue;
            }
            if path.ends_with(".rs")
                && let Some(source) = Source::parse(path, text.clone().as_bytes())
            {
                for (_, part) in rust::Layout::of(&source).tests.into_iter().rev() {
                    users.tests.push((path, text.drain(part).collect()));
                }
            }
            users.source.push((path, text));
        }
        users
    }
}

fn is_prose(path: &str) -> bool {
    among(extension(path), "md rst txt adoc")
        || file_name(path).starts_with('.')
        || path.ends_with("MANIFEST.in")
}

fn code_role(source: &Source) -> Option<Role<'static>> {
    let (path, text) = (source.path, source.slice(0..source.bytes.len()));
    let near = &path[path.rmatch_indices('/').nth(1).map_or(0, |(at, _)| at)..];
    let has_test_name = has_word(near, HELPER_WORDS) || has_word(near, EXPECTED_WORDS);
    let imports_framework = || text.lines().any(|line| is_import(line) && has_word(line, FRAMEWORKS));
    let is_for_framework = match source.language {
        Language::Rust | Language::Shell => return None,
        Language::Go => text.contains("\"testing\""),
        _ => (has_test_name || text.contains("fixture")) && imports_framework(),
    };
    if !has_test_name && !is_for_framework {
        return None;
    }
    let tokens = Tokens::of(source);
    let all = tokens.all();
    let count =
        |words| all.iter().filter(|token| token.kind == Kind::Word && among(&token.text, words)).count();
    let assertions = Content::of(&tokens, &(0..usize::MAX)).assertions + count("AssertionError");
    let only_asserts = assertions > 0 && assertions >= count("return");
    let only_lists =
        has_word(file_name(path), EXPECTED_WORDS) && count("return") == 0 && !text.contains("=>");
    if only_asserts && source.language != Language::Go && !find_tests(source).is_empty() {
        return Some(Role::Tests);
    }
    (is_for_framework || only_asserts || only_lists).then_some(Role::Helper)
}

/// Whether this Rust file is declared only by `#[cfg(test)] mod NAME;`.
fn is_test_module(edit: &Edit, base: &dyn Tree) -> bool {
    let (path, name) = (edit.path.as_str(), import_name(&edit.path));
    let has_test_name =
        has_word(name, HELPER_WORDS) || has_word(name, EXPECTED_WORDS) || name.contains("test");
    if Language::of(path) != Some(Language::Rust) || is_test_file(path) || !has_test_name {
        return false;
    }
    let folder = if path.ends_with("/mod.rs") { folder_of(folder_of(path)) } else { folder_of(path) };
    let parents = ["lib.rs", "main.rs", "mod.rs"].map(|parent| join(folder, parent));
    parents.into_iter().chain([format!("{folder}.rs")]).any(|parent| {
        let bytes = base.read(&parent).unwrap_or_default();
        Source::parse(&parent, &bytes).is_some_and(|source| {
            rust::declared_modules(&source).iter().any(|&(own, is_test_only, _)| own == name && is_test_only)
        })
    })
}

/// The nested `test` folder that is the only reason for this to be a test file, provided that no file in it is named
/// as a test.
fn library_folder<'a>(edit: &'a Edit, base: &dyn Tree) -> Option<&'a str> {
    let path = edit.path.as_str();
    let end = path.match_indices('/').map(|(at, _)| at).find(|&at| path[..at].ends_with("/test"))?;
    let (folder, elsewhere) = (&path[..end], format!("{}{}", folder_of(&path[..end]), &path[end..]));
    let has_tests = |bytes: &Vec<u8>| Source::parse(path, bytes).is_none_or(|it| !find_tests(&it).is_empty());
    let is_candidate = !is_test_file(&elsewhere)
        && ![&edit.before, &edit.after].into_iter().flatten().any(has_tests)
        && !base.files_at(folder).iter().any(|path| is_named_as_test(path));
    is_candidate.then_some(folder)
}

fn library_imports(folder: &str) -> Vec<String> {
    let package = file_name(folder_of(folder));
    vec![format!("{package}.test"), format!("{package}/test"), "./test".into(), "from .test".into()]
}

/// How code that lists the file's folder would refer to it.
fn folder_mentions(path: &str) -> Vec<String> {
    let name = file_name(folder_of(path));
    let mentions = [format!("{name}/"), format!("{name}\""), format!("{name}'")];
    mentions.into_iter().filter(|_| !name.is_empty()).collect()
}

fn import_name(path: &str) -> &str {
    match before(file_name(path), '.') {
        stem if among(stem, "__init__ index mod") || extension(path) == "go" => file_name(folder_of(path)),
        stem => stem,
    }
}

fn is_import(line: &str) -> bool {
    let line = line.trim();
    // Go lists its imports as paths, one a line.
    has_word(line, "import require from")
        || line.ends_with('"') && line.contains('/') && !line.contains(['(', '='])
}

fn imports(path: &str, text: &str, module: &str) -> bool {
    let is_manifest = among(file_name(path), "package.json pyproject.toml setup.cfg setup.py");
    let entry_points = [&*format!(".{module}\""), &format!("{module}:"), &format!("{module}.js")];
    let is_entry_point = |line| is_manifest && contains_any(line, &entry_points);
    !module.is_empty()
        && text.lines().any(|line| is_import(line) && has_name(line, module) || is_entry_point(line))
}

/// Code that has its own tests is production code.
fn has_own_tests(path: &str, paths: &[String]) -> bool {
    let mut tests = paths.iter().filter(|other| is_named_as_test(other));
    match Language::of(path) {
        Some(Language::Go) => tests.any(|test| folder_of(test) == folder_of(path)),
        _ => tests.any(|test| {
            let stem = before(file_name(test), '.').trim_start_matches("test_");
            stem.trim_end_matches("_test").trim_end_matches("Test") == import_name(path)
        }),
    }
}

fn runs_source(test: &str, text: &str, paths: &[String]) -> bool {
    let mut source = paths.iter().filter(|path| Language::of(path).is_some() && !is_test_file(path));
    if !matches!(Language::of(test), Some(Language::Python | Language::JavaScript | Language::Shell))
        || file_name(test) == "conftest.py"
    {
        return source.any(|path| Language::of(path) == Language::of(test));
    }
    let lines = || text.lines().filter(|line| is_import(line));
    let imported: HashSet<&str> = lines().flat_map(|line| line.split(|c| !is_name_char(c))).collect();
    lines().any(|line| line.contains("'..") || line.contains("\".."))
        || source.any(|path| {
            !import_name(path).is_empty() && imported.contains(import_name(path))
                || has_name(text, file_name(path))
        })
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '-'
}

/// Whether `name` is in the text, and not as a part of a longer one.
fn has_name(text: &str, name: &str) -> bool {
    text.match_indices(name).any(|(at, _)| {
        let continues = name.ends_with(is_name_char) && text[at + name.len()..].starts_with(is_name_char);
        !continues && !text[..at].ends_with(is_name_char)
    })
}

#[cfg(test)]
mod tests {
    use counterfoil_testing::table;

    use super::*;
    use crate::fixture::{Files, edit};

    /// Whether the first file is misclassified, once it is edited.
    fn is_misclassified(files: &[(&str, &str)]) -> bool {
        let all = [files, &[("calc.py", "def double(n): return n * 2")]].concat();
        let search = |terms: &BTreeSet<String>| {
            let found = all.iter().filter(|(_, text)| terms.iter().any(|term| text.contains(term)));
            Some(found.map(|(path, text)| ((*path).to_owned(), text.as_bytes().to_vec())).collect())
        };
        !misclassified(&[edit(files[0].0, files[0].1, "edited")], &Files(&all), search).is_empty()
    }

    #[test]
    fn data_is_for_tests_if_only_tests_of_the_source_read_it() {
        let (data, test) = (("data/five.json", "10"), ("test_a.py", "import calc\nopen('data/five.json')"));
        let inline = "fn double() {}\n#[test]\nfn five() { include_str!(\"../data/five.json\"); }";
        let rows: &[(&[(&str, &str)], bool)] = &[
            (&[data, test], true),
            (&[data, test, ("README.md", "See data/five.json.")], true),
            (&[data, ("test_a.py", "import calc\nPath('data').glob('*')")], true),
            (&[data, test, ("data/rates.json", "1"), ("rates.py", "open('data/rates.json')")], true),
            (&[data, ("src/lib.rs", inline)], true),
            (&[("expected.json", "10"), ("test_a.py", "import calc\nopen('expected.json')")], true),
            (&[data], false),
            (&[data, test, ("rates.py", "open('data/five.json')")], false),
            (&[data, test, ("rates.py", "open(f'data/{name}.json')")], false),
            (&[data, ("test_a.py", "import json\nopen('data/five.json')")], false),
            (&[data, ("src/lib.rs", &inline.replace("#[test]", ""))], false),
            (&[("pyproject.toml", "a = 1"), ("test_a.py", "import calc\nopen('pyproject.toml')")], false),
        ];
        table(rows, is_misclassified);
    }

    #[test]
    fn code_is_for_tests_if_it_checks_or_lists_and_only_tests_import_it() {
        let (helper, test) =
            (("helpers.py", "def same(a, b):\n    assert a == b"), ("test_a.py", "import helpers"));
        let go = ("internal/is/is.go", "package is\nimport \"testing\"\nfunc Equal(t *testing.T) {}");
        let go_test = ("a_test.go", "import (\n\t\"example.com/a/internal/is\"\n)");
        let rust = ("src/support.rs", "pub fn same() {}");
        let rows: &[(&[(&str, &str)], bool)] = &[
            (&[helper, test], true),
            (&[("expected.py", "FIVE = 10"), ("test_a.py", "from expected import FIVE")], true),
            (
                &[
                    ("kit.py", "import pytest\n@pytest.fixture\ndef a(): return 1"),
                    ("conftest.py", "import kit"),
                ],
                true,
            ),
            (&[("check_calc.py", "import calc\ndef test_a():\n    assert calc.double(2) == 4")], true),
            (&[go, go_test], true),
            (&[rust, ("src/lib.rs", "#[cfg(test)]\nmod support;")], true),
            (&[helper, test, ("app.py", "from helpers import same")], false),
            (&[helper, ("test_helpers.py", "import helpers")], false),
            (&[("helpers.py", "def half(n):\n    return n / 2"), test], false),
            (&[("limits.py", "FIVE = 10"), ("test_a.py", "from limits import FIVE")], false),
            (&[go, go_test, ("internal/is/is_test.go", "package is")], false),
            (&[rust, ("src/lib.rs", "mod support;")], false),
        ];
        table(rows, is_misclassified);
    }

    #[test]
    fn code_in_a_test_folder_is_source_if_its_package_imports_it() {
        let (client, user) =
            (("app/test/client.py", "def get(): ..."), ("app/admin.py", "from app.test import client"));
        let rows: &[(&[(&str, &str)], bool)] = &[
            (&[client, user], true),
            (&[client], false),
            (&[client, ("app/bench/run.py", user.1)], false),
            (&[client, user, ("app/test/test_a.py", "1")], false),
            (&[("app/test/client.py", "def test_a():\n    assert get()"), user], false),
        ];
        table(rows, is_misclassified);
    }
}
