//! Distinguishes an edit that only adds tests from one that could affect the existing tests.
//!
//! A false negative costs one extra test run, while a false positive lets a weakened test through. So only obvious
//! additions count.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use tree_sitter::Node;

use super::file::TestFile;
use super::overlay;
use super::test::Test;
use super::tokens::{Kind, Token, defined_name};
use crate::test_files::is_test_file;
use crate::words::{among, starts_with_any};
use crate::{Edit, Language, Source, children, walk};

/// Names and markers that a runner acts on automatically.
const HOOKS: &str = "autouse pytestmark pytest_plugins collect_ignore collect_ignore_glob load_tests TestMain init \
                     run runTest failureException setup teardown before after beforeEach afterEach";

pub(super) fn is_addition(edit: &Edit, [old, new]: &[Option<TestFile>; 2]) -> bool {
    let (old, new) = (old.as_ref(), new.as_ref());
    let in_tests = match (old, new) {
        // A new module next to the tests shadows a source module of the same name.
        (None, Some(new)) if new.source.language == Language::Python && new.tests.is_empty() => {
            new.tokens.all().is_empty()
        }
        (_, Some(new)) => only_adds(old, new),
        (Some(old), None) => old.parts.is_empty(),
        (None, None) => edit.before.is_none() || !is_test_file(&edit.path),
    };
    let in_examples = || {
        let are_kept = |before: &Source, after: &Source| {
            overlay::examples(before, after)
                .into_iter()
                .all(|(_, old, new)| overlay::example_lines(new).starts_with(&overlay::example_lines(old)))
        };
        if let Some((old, new)) = old.zip(new) {
            return are_kept(&old.source, &new.source);
        }
        let before =
            edit.before.as_ref().filter(|text| text.windows(3).any(|part| part == b">>>" || part == b"```"));
        let parse = |text| Source::parse(&edit.path, text);
        let sides =
            before.zip(edit.after.as_ref()).and_then(|(before, after)| parse(before).zip(parse(after)));
        sides.is_none_or(|(before, after)| are_kept(&before, &after))
    };
    let in_document = || {
        let [before, after] = edit.sides().map(String::from_utf8_lossy);
        let mut later = overlay::example_lines(&after).into_iter();
        overlay::example_lines(&before).into_iter().all(|line| later.any(|later| later == line))
    };
    in_tests && if overlay::is_document(&edit.path) { in_document() } else { in_examples() }
}

fn only_adds(old: Option<&TestFile>, new: &TestFile) -> bool {
    let old_tests = old.map_or(&[][..], |old| &old.tests);
    let (old_by_name, new_by_name) = (by_name(old_tests), by_name(&new.tests));
    let mut kept = Vec::new();
    for (name, tests) in &old_by_name {
        let later = new_by_name.get(name).filter(|later| later.len() == tests.len());
        let is_same =
            |((_, old), (_, new)): (&&Located, &&Located)| old.text == new.text && old.runs == new.runs;
        match later.filter(|later| tests.iter().zip(*later).all(is_same)) {
            Some(later) => kept.extend(later.iter().map(|(range, _)| range.clone())),
            None => return false,
        }
    }
    let (mut old_imports, mut old_words, mut unmatched) = (Vec::new(), HashSet::new(), HashMap::new());
    if let Some(old) = old {
        let ranges: Vec<_> = old_tests.iter().map(|(range, _)| range.clone()).collect();
        for node in other_statements(old, &ranges) {
            if is_import(old, node) {
                old_imports.extend(imported(old, node));
            } else {
                *unmatched.entry(old.source.text(node)).or_insert(0) += 1;
            }
        }
        old_words.extend(old.test_tokens().filter(|it| it.kind == Kind::Word).map(|it| it.text.as_str()));
    }
    let (imports, others): (Vec<Node>, Vec<Node>) =
        other_statements(new, &kept).into_iter().partition(|&node| is_import(new, node));
    let imports: Vec<(String, &str)> = imports.into_iter().flat_map(|node| imported(new, node)).collect();
    let shadows_a_name = |import: &(String, &str)| {
        !old_imports.contains(import) && (old_words.contains(import.1) || import.1 == "*" && old.is_some())
    };
    if imports.iter().any(shadows_a_name) || old_imports.iter().any(|import| !imports.contains(import)) {
        return false;
    }
    let modules: HashSet<&str> = imports.iter().map(|(_, name)| *name).collect();
    let is_harmless = others.into_iter().all(|node| match unmatched.get_mut(new.source.text(node)) {
        Some(count @ 1..) => {
            *count -= 1;
            true
        }
        _ => {
            is_independent(new, node, &old_words)
                && !monkeypatches(new.tokens.within(&node.byte_range()), &modules)
        }
    });
    is_harmless && unmatched.values().all(|&count| count == 0)
}

type Located = (Range<usize>, Test);

fn by_name(tests: &[Located]) -> HashMap<(&[String], &str), Vec<&Located>> {
    let mut named: HashMap<_, Vec<_>> = HashMap::new();
    for located in tests {
        named.entry((&located.1.groups[..], &*located.1.name)).or_default().push(located);
    }
    named
}

/// The largest nodes of the file's test code that contain none of `tests`.
fn other_statements<'t>(file: &'t TestFile, tests: &[Range<usize>]) -> Vec<Node<'t>> {
    let (root, mut found) = (file.source.root(), Vec::new());
    walk(root, |node| {
        let (start, end) = (node.start_byte(), node.end_byte());
        let overlaps = |range: &Range<usize>| range.start < end && start < range.end;
        let encloses = |range: &Range<usize>| range.start <= start && end <= range.end;
        let is_comment = node.is_extra() && !node.is_error();
        if node != root && (is_comment || !file.parts.iter().any(overlaps) || tests.iter().any(encloses)) {
            return false;
        }
        let descends = node == root || tests.iter().any(overlaps) || !file.parts.iter().any(encloses);
        if !descends && node.is_named() {
            found.push(node);
        }
        descends
    });
    found
}

fn is_import(file: &TestFile, node: Node) -> bool {
    let kind = node.kind();
    let is_require = |declarator| file.source.field(declarator, "value").starts_with("require(");
    kind.contains("import")
        || kind == "use_declaration"
        || among(kind, "lexical_declaration variable_declaration")
            && children(node).into_iter().all(is_require)
}

/// Each name that an import binds, paired with the module that it comes from.
fn imported<'t>(file: &'t TestFile, node: Node) -> Vec<(String, &'t str)> {
    let tokens = file.tokens.within(&node.byte_range());
    let is_qualifier =
        |at: usize| tokens.get(at + 1).is_some_and(|next| among(&next.text, ". :: import as ( :"));
    let is_go = node.kind() == "import_declaration" && tokens.iter().any(|token| token.kind == Kind::Value);
    let is_name = |at: &usize| {
        let token = &tokens[*at];
        let is_word =
            token.kind == Kind::Word && !among(&token.text, "import from use as const let var pub type");
        (is_word || token.text == "*" || is_go && token.kind == Kind::Value) && !is_qualifier(*at)
    };
    let path = (0..tokens.len()).filter(|&at| {
        is_qualifier(at) && !tokens[at + 1].text.contains(['a', '('])
            || !is_go && tokens[at].kind == Kind::Value
    });
    let source: String = path.map(|at| tokens[at].text.as_str()).collect();
    (0..tokens.len()).filter(is_name).map(|at| (source.clone(), tokens[at].text.as_str())).collect()
}

/// Whether a new statement is a test, a group of tests, or the definition of a name that no existing code uses.
fn is_independent(file: &TestFile, node: Node, old_words: &HashSet<&str>) -> bool {
    let range = node.byte_range();
    let inner = children(node).into_iter().find_map(|child| defined_name(&file.source, child));
    let name = defined_name(&file.source, node).or(inner);
    if name.is_some_and(|name| old_words.contains(name)) {
        return false;
    }
    let is_hook = |name: &str| {
        among(name, HOOKS)
            || starts_with_any(name, &["pytest_", "setUp", "tearDown", "setup_", "__", "Before", "assert"])
    };
    let marks = file.tokens.within(&range).iter().take_while(|token| Some(token.text.as_str()) != name);
    file.overlaps_a_test(&range)
        || among(node.kind(), "attribute_item package_clause package_declaration")
        || file.tokens.within(&range).is_empty()
        || file.source.text(node).starts_with("if __name__ ==")
        || name.is_some_and(|name| !is_hook(name) && !marks.into_iter().any(|mark| is_hook(&mark.text)))
}

/// Whether the tokens assign to a member of an imported module or start a mock. Either can outlive the test.
fn monkeypatches(tokens: &[Token], modules: &HashSet<&str>) -> bool {
    let assigns = |rest: &[Token]| {
        let mut after = rest.iter().skip_while(|token| token.kind == Kind::Word || token.text == ".");
        rest.first().is_some_and(|dot| among(&dot.text, ". ["))
            && after.next().is_some_and(|next| among(&next.text, "= ["))
    };
    tokens.iter().enumerate().any(|(at, token)| {
        let is_bare = at == 0 || tokens[at - 1].text != ".";
        let starts_a_mock =
            !is_bare && matches!(&*token.text, "start" | "spyOn" | "stub" | "method" | "modules");
        let is_module = modules.contains(token.text.as_str());
        starts_a_mock || is_bare && (token.text == "setattr" || is_module && assigns(&tokens[at + 1..]))
    })
}
