//! Tests as JUnit and TestNG find them, in Java and Kotlin.

use tree_sitter::Node;

use crate::among;
use crate::syntax::{Source, children};
use crate::tests::declared::{Conventions, Declared, Runs, Within, skips};

pub(super) const CONVENTIONS: Conventions = Conventions {
    is_test_name: |stem| {
        stem.starts_with("test_") || ["Test", "Tests", "_test"].iter().any(|end| stem.ends_with(end))
    },
    find: |source| {
        let mut found = Vec::new();
        members(source, source.root(), &Within::default(), &mut found);
        found
    },
    examples: |_| Vec::new(),
};

fn members(source: &Source, block: Node, within: &Within, found: &mut Vec<Declared>) {
    for node in children(block) {
        let parts = children(node);
        let is_body = |part: &&Node| part.kind() == "block" || part.kind().ends_with("_body");
        let Some(&body) = parts.iter().find(is_body) else { continue };
        let modifiers =
            parts.iter().filter(|part| part.kind() == "modifiers").flat_map(|part| children(*part));
        let (mut is_test, mut runs) = (false, Runs::Always);
        for annotation in modifiers.filter_map(|modifier| source.text(modifier).strip_prefix('@')) {
            let (path, arguments) = annotation.split_once('(').unwrap_or((annotation, ""));
            let name = path.rsplit('.').next().unwrap_or_default().trim();
            is_test |= among(name, "Test ParameterizedTest RepeatedTest TestFactory");
            if among(name, "Disabled Ignore") || arguments.replace(' ', "").contains("enabled=false") {
                runs = Runs::Never;
            } else if name.starts_with("Disabled") || name.starts_with("Enabled") {
                runs = runs.max(Runs::Sometimes);
            }
        }
        let name = source.field(node, "name");
        if body.kind() == "class_body" {
            within.enter(name, runs).inspect(|inner| members(source, body, inner, found));
        } else if is_test {
            let assumes = |node: Node| among(source.text(node), "assumeTrue assumeFalse assumeThat");
            let runs = runs.max(skips(source, body, assumes));
            found.push(within.test(name, runs, node.byte_range(), body.byte_range()));
        }
    }
}
