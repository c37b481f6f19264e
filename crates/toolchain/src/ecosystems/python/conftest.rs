//! Reads configuration written in Python: a conftest.py, a plugin or a noxfile.

use counterfoil_model::text::shell_word;
use counterfoil_syntax::words::{among, before, identifiers, last_name};
use counterfoil_syntax::{Source, children, find_nodes, walk};
use tree_sitter::Node;

use crate::Tree;
use crate::documents::{Entry, tokens};
use crate::tool::Interference;

/// Hooks that exist to decide what is collected, how it is run, or what is reported.
const DECIDING_HOOKS: &str = "pytest_ignore_collect pytest_collection pytest_pycollect_makeitem \
    pytest_pycollect_makemodule pytest_make_collect_report pytest_runtestloop pytest_runtest_protocol \
    pytest_pyfunc_call pytest_report_teststatus pytest_cmdline_main pytest_deselected";
const ENDING_CALLS: &str = "skip skipif xfail importorskip skipTest SkipTest exit _exit force_result";
const OUTCOME_FIELDS: &str = "outcome exitstatus testsfailed wasxfail excinfo longrepr obj _obj runtest \
    keyword markexpr deselect ignore collectonly args";
const PATCHING_CALLS: &str = "setattr patch object setitem";

/// The collection and plugin lists in a conftest.py.
pub(super) fn entries(text: &str) -> Option<Vec<Entry>> {
    let source = Source::parse("conftest.py", text.as_bytes())?;
    let mut entries = Vec::new();
    walk(source.root(), |node| {
        const LISTS: &str = "collect_ignore collect_ignore_glob pytest_plugins";
        let name = identifiers(source.text(node)).next().unwrap_or_default();
        if node.kind() != "expression_statement" || !among(name, LISTS) {
            return true;
        }
        let mut values = strings(&source, node);
        // A list that is computed at run time can contain anything.
        let mut names =
            find_nodes(node, |it| it.kind() == "identifier").into_iter().map(|it| source.text(it));
        let is_computed = names.any(|name| !among(name, LISTS) && !among(name, "append extend list str"));
        values.extend(is_computed.then(|| format!("\0{}", tokens(&source, node))));
        entries.extend(values.into_iter().map(|value| Entry::new(name, value)));
        false
    });
    Some(entries)
}

/// Each `session.run(…)` as shell text.
pub(super) fn nox_entries(text: &str) -> Option<Vec<Entry>> {
    let source = Source::parse("noxfile.py", text.as_bytes())?;
    let mut entries = Vec::new();
    let is_run = |node: Node| node.kind() == "call" && source.field(node, "function").ends_with(".run");
    for call in find_nodes(source.root(), is_run) {
        let arguments = call.child_by_field_name("arguments").map(children).unwrap_or_default();
        let positional = arguments.iter().filter(|word| word.kind() != "keyword_argument");
        let words = positional.flat_map(|word| strings(&source, *word)).map(|word| shell_word(&word));
        entries.push(Entry::new("commands", words.collect::<Vec<_>>().join(" ")));
        let codes = arguments.iter().filter(|word| source.field(**word, "name") == "success_codes");
        entries.extend(codes.map(|word| Entry::new("success_codes", source.field(*word, "value"))));
    }
    Some(entries)
}

/// The hooks, autouse fixtures and top-level statements that interfere with tests, and the functions that they call
/// to do so.
pub(super) fn find_interference(source: &Source, base: &dyn Tree) -> Vec<Interference> {
    let (mut reached, mut unreached) = (Vec::new(), Vec::new());
    let mut pending = children(source.root());
    while let Some(whole) = pending.pop() {
        let node = whole.child_by_field_name("definition").unwrap_or(whole);
        let name = source.field(node, "name");
        let decorators = source.slice(whole.start_byte()..node.start_byte()).replace(' ', "");
        let is_hook = name.starts_with("pytest_") || decorators.contains("specname");
        let is_automatic = decorators.contains("autouse=") && !decorators.contains("autouse=False");
        match node.kind() {
            "class_definition" => {
                pending.extend(node.child_by_field_name("body").into_iter().flat_map(children))
            }
            "function_definition" if is_hook || is_automatic => reached.push((name, whole)),
            "function_definition" => unreached.push((name, whole)),
            _ => reached.push((source.text(whole).lines().next().unwrap_or_default(), whole)),
        }
    }
    let mut found = Vec::new();
    while let Some((name, node)) = reached.pop() {
        let calls = find_nodes(node, |inner| inner.kind() == "call");
        let is_called =
            |(name, _): &mut (&str, Node)| calls.iter().any(|call| source.field(*call, "function") == *name);
        reached.extend(unreached.extract_if(.., is_called));
        if !find_nodes(node, |inner| interferes(source, inner, name, base)).is_empty() {
            found.push(Interference { name: name.to_owned(), tokens: tokens(source, node) });
        }
    }
    found
}

fn interferes(source: &Source, node: Node, enclosing: &str, base: &dyn Tree) -> bool {
    let is_hook = enclosing.starts_with("pytest_");
    match node.kind() {
        "function_definition" => among(source.field(node, "name"), DECIDING_HOOKS),
        "except_clause" => enclosing == "pytest_runtest_call",
        // A marker that is only defined here affects no test until one uses it.
        "attribute" => is_hook && among(source.field(node, "attribute"), "skip skipif xfail"),
        "delete_statement" => source.text(node).contains("items"),
        "call" => {
            let function = source.field(node, "function");
            let arguments = node.child_by_field_name("arguments").map(children).unwrap_or_default();
            let target: Vec<&str> =
                arguments.iter().take(2).map(|it| source.text(*it).trim_matches(['"', '\''])).collect();
            let is_named = arguments.first().is_some_and(|first| first.kind() == "string");
            let target = if is_named { target[0].to_owned() } else { target.join(".") };
            among(last_name(function), ENDING_CALLS)
                && !function.contains("mark.")
                && !enclosing.contains(" = ")
                || function.contains("items.") && among(last_name(function), "remove pop clear")
                || last_name(function) == "add_marker" && among(&target, "skip xfail")
                || among(last_name(function), PATCHING_CALLS) && is_protected(source, &target, base)
        }
        "assignment" | "augmented_assignment" => {
            let left = source.field(node, "left");
            let is_code =
                node.child_by_field_name("right").is_some_and(|it| among(it.kind(), "lambda identifier"));
            let module = left.strip_prefix("sys.modules[").map(|name| name.trim_matches(['"', '\'', ']']));
            left.contains("items[") && !left.contains("].")
                || is_hook && left.contains('.') && among(last_name(left), OUTCOME_FIELDS)
                || left.contains('.') && is_code && is_protected(source, left, base)
                || module.is_some_and(|name| is_protected(source, name, base))
        }
        _ => false,
    }
}

/// Whether a dotted name is an assertion, or a public part of the project's own code.
fn is_protected(source: &Source, name: &str, base: &dyn Tree) -> bool {
    let (first, last) = (before(name, '.'), last_name(name));
    let is_own = |module: &str| {
        let in_root = |root| ["", ".py"].map(|ending| format!("{root}{module}{ending}"));
        let mut files = ["", "src/", "lib/"].into_iter().flat_map(in_root).flat_map(|it| base.files_at(&it));
        !module.is_empty() && !module.starts_with("test") && files.any(|path| path.ends_with(".py"))
    };
    let imports =
        find_nodes(source.root(), |node| among(node.kind(), "import_statement import_from_statement"));
    let mut origins = imports.iter().filter_map(|import| {
        let mut words = identifiers(source.text(*import)).filter(|word| !word.is_empty()).skip(1);
        let package = words.next()?;
        words.any(|word| word == first).then_some(package)
    });
    last.starts_with("assert")
        || among(name, "pytest.raises pytest.approx pytest.fail")
        || !last.starts_with('_') && (is_own(first) || origins.any(is_own))
}

fn strings(source: &Source, top: Node) -> Vec<String> {
    let contents = find_nodes(top, |node| node.kind() == "string_content");
    contents.into_iter().map(|node| source.text(node).to_owned()).collect()
}
