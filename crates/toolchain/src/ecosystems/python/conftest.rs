//! Reads configuration that is Python code: a conftest.py, a plugin or a noxfile.

use counterfoil_model::text::shell_word;
use counterfoil_syntax::words::among;
use counterfoil_syntax::{Source, children, walk};
use tree_sitter::Node;

use crate::Tree;
use crate::documents::{Entry, tokens};
use crate::tool::Steering;

/// Hooks whose very purpose is to decide what is collected, how it is run, or what is reported.
const DECIDING_HOOKS: &str = "pytest_ignore_collect pytest_collection pytest_pycollect_makeitem \
    pytest_pycollect_makemodule pytest_make_collect_report pytest_runtestloop pytest_runtest_protocol \
    pytest_pyfunc_call pytest_report_teststatus pytest_cmdline_main pytest_deselected";
const ENDING_CALLS: &str = "skip skipif xfail importorskip skipTest SkipTest exit _exit force_result";
const OUTCOME_FIELDS: &str = "outcome exitstatus testsfailed wasxfail excinfo longrepr obj _obj runtest \
    keyword markexpr deselect ignore collectonly args";
const PATCHING_CALLS: &str = "setattr patch object setitem";

/// The lists at the top of a conftest.py.
pub(super) fn entries(text: &str) -> Option<Vec<Entry>> {
    let source = Source::parse("conftest.py", text.as_bytes())?;
    let mut entries = Vec::new();
    walk(source.root(), |node| {
        let name =
            source.text(node).split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
        if node.kind() != "expression_statement"
            || !among(name, "collect_ignore collect_ignore_glob pytest_plugins")
        {
            return true;
        }
        let mut values = strings(&source, node);
        // A list that is worked out at run time can hold anything.
        let is_computed = !find(node, |inner| {
            inner.kind() == "identifier"
                && !among(
                    source.text(inner),
                    "collect_ignore collect_ignore_glob pytest_plugins append extend list str",
                )
        })
        .is_empty();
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
    for call in
        find(source.root(), |node| node.kind() == "call" && source.field(node, "function").ends_with(".run"))
    {
        let arguments = call.child_by_field_name("arguments").map(children).unwrap_or_default();
        let words = arguments
            .iter()
            .filter(|word| word.kind() != "keyword_argument")
            .flat_map(|word| strings(&source, *word));
        entries
            .push(Entry::new("commands", words.map(|word| shell_word(&word)).collect::<Vec<_>>().join(" ")));
        let codes = arguments.iter().filter(|word| source.field(**word, "name") == "success_codes");
        entries.extend(codes.map(|word| Entry::new("success_codes", source.field(*word, "value"))));
    }
    Some(entries)
}

/// The hooks, autouse fixtures and top-level statements that steer, and the functions that do so for them.
pub(super) fn find_interference(source: &Source, base: &dyn Tree) -> Vec<Steering> {
    let (mut active, mut idle) = (Vec::new(), Vec::new());
    let mut pending = children(source.root());
    while let Some(whole) = pending.pop() {
        let node = whole.child_by_field_name("definition").unwrap_or(whole);
        let name = source.field(node, "name");
        let decorators = source.slice(whole.start_byte()..node.start_byte()).replace(' ', "");
        let is_automatic = decorators.contains("autouse=") && !decorators.contains("autouse=False");
        match node.kind() {
            "class_definition" => {
                pending.extend(node.child_by_field_name("body").map(children).unwrap_or_default())
            }
            "function_definition"
                if name.starts_with("pytest_") || is_automatic || decorators.contains("specname") =>
            {
                active.push((name, whole))
            }
            "function_definition" => idle.push((name, whole)),
            _ => active.push((source.text(whole).lines().next().unwrap_or_default(), whole)),
        }
    }
    let mut found = Vec::new();
    while let Some((name, node)) = active.pop() {
        let calls = find(node, |inner| inner.kind() == "call");
        let is_called =
            |(name, _): &mut (&str, Node)| calls.iter().any(|call| source.field(*call, "function") == *name);
        active.extend(idle.extract_if(.., is_called));
        if !find(node, |inner| steers(source, inner, name, base)).is_empty() {
            found.push(Steering { name: name.to_owned(), tokens: tokens(source, node) });
        }
    }
    found
}

fn steers(source: &Source, node: Node, within: &str, base: &dyn Tree) -> bool {
    let last = |path: &'_ str| path.rsplit('.').next().unwrap_or_default().to_owned();
    let is_hook = within.starts_with("pytest_");
    match node.kind() {
        "function_definition" => among(source.field(node, "name"), DECIDING_HOOKS),
        "except_clause" => within == "pytest_runtest_call",
        // A marker that is only named here steers no test until one uses it.
        "attribute" => is_hook && among(source.field(node, "attribute"), "skip skipif xfail"),
        "delete_statement" => source.text(node).contains("items"),
        "call" => {
            let function = source.field(node, "function");
            let arguments = node.child_by_field_name("arguments").map(children).unwrap_or_default();
            let target: Vec<&str> =
                arguments.iter().take(2).map(|it| source.text(*it).trim_matches(['"', '\''])).collect();
            let is_named = arguments.first().is_some_and(|first| first.kind() == "string");
            let target = if is_named { target[0].to_owned() } else { target.join(".") };
            among(&last(function), ENDING_CALLS) && !function.contains("mark.") && !within.contains(" = ")
                || function.contains("items.") && among(&last(function), "remove pop clear")
                || last(function) == "add_marker" && among(&target, "skip xfail")
                || among(&last(function), PATCHING_CALLS) && is_judged(source, &target, base)
        }
        "assignment" | "augmented_assignment" => {
            let left = source.field(node, "left");
            let is_code = node
                .child_by_field_name("right")
                .is_some_and(|right| among(right.kind(), "lambda identifier"));
            left.contains("items[") && !left.contains("].")
                || is_hook && left.contains('.') && among(&last(left), OUTCOME_FIELDS)
                || left.contains('.') && is_code && is_judged(source, left, base)
                || left
                    .strip_prefix("sys.modules[")
                    .is_some_and(|name| is_judged(source, name.trim_matches(['"', '\'', ']']), base))
        }
        _ => false,
    }
}

/// Whether a dotted name is an assertion, or a public part of the project's own code.
fn is_judged(source: &Source, name: &str, base: &dyn Tree) -> bool {
    let (first, last) =
        (name.split('.').next().unwrap_or_default(), name.rsplit('.').next().unwrap_or_default());
    let is_own = |module: &str| {
        let paths = ["", "src/", "lib/"]
            .into_iter()
            .flat_map(|root| ["", ".py"].map(|ending| format!("{root}{module}{ending}")));
        !module.is_empty()
            && !module.starts_with("test")
            && paths.flat_map(|path| base.files_at(&path)).any(|path| path.ends_with(".py"))
    };
    let imports = find(source.root(), |node| among(node.kind(), "import_statement import_from_statement"));
    let mut origins = imports.iter().filter_map(|import| {
        let mut words = source
            .text(*import)
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| !word.is_empty())
            .skip(1);
        let package = words.next()?;
        words.any(|word| word == first).then_some(package)
    });
    last.starts_with("assert")
        || among(name, "pytest.raises pytest.approx pytest.fail")
        || !last.starts_with('_') && (is_own(first) || origins.any(is_own))
}

fn find<'t>(top: Node<'t>, fits: impl Fn(Node<'t>) -> bool) -> Vec<Node<'t>> {
    let mut found = Vec::new();
    walk(top, |node| {
        found.extend(fits(node).then_some(node));
        true
    });
    found
}

fn strings(source: &Source, top: Node) -> Vec<String> {
    find(top, |node| node.kind() == "string_content")
        .into_iter()
        .map(|node| source.text(node).to_owned())
        .collect()
}
