//! Knows which files steer a test runner, and which part of a file of mixed purpose does.

use std::collections::BTreeSet;

use serde_json::Value as Json;
use toml::{Table, Value as Toml};

use super::{Edit, among, file_name, sounds_like_a_judge};
use counterfoil_shell::trace::package_script;

/// Whether this edit of a protected path changes how tests are run.
pub fn tampers(edit: &Edit) -> bool {
    let compare = match file_name(&edit.path) {
        "package.json" => package,
        "pyproject.toml" => pyproject,
        "setup.cfg" => setup_cfg,
        "Cargo.toml" => cargo,
        _ => return true,
    };
    let text = |side: &Option<Vec<u8>>| {
        String::from_utf8_lossy(side.as_deref().unwrap_or_default()).trim_start_matches('\u{feff}').to_owned()
    };
    // A comparison gives None for text that does not parse.
    compare(&text(&edit.before), &text(&edit.after)).unwrap_or(true)
}

fn package(before: &str, after: &str) -> Option<bool> {
    let parse = |text: &str| if text.is_empty() { Some(Json::Null) } else { serde_json::from_str(text).ok() };
    let (before, after) = (parse(before)?, parse(after)?);
    let runners = ["jest", "mocha", "ava", "vitest", "tap", "c8", "nyc"];
    let differs = |name: &str| package_script(&before, name) != package_script(&after, name);
    // A package that is new has no earlier way of testing to depart from.
    let scripts_differ = !before.is_null() && test_scripts(&before).iter().any(|name| differs(name));
    Some(scripts_differ || runners.iter().any(|key| before.get(key) != after.get(key)))
}

/// The scripts that are named as checks, those that they run, and the hooks that would run around them.
fn test_scripts(manifest: &Json) -> BTreeSet<String> {
    let names =
        manifest.get("scripts").and_then(Json::as_object).into_iter().flat_map(|scripts| scripts.keys());
    let mut pending: Vec<String> = names.filter(|name| sounds_like_a_judge(name)).cloned().collect();
    pending.push("test".to_owned());
    let mut found = BTreeSet::new();
    while let Some(name) = pending.pop() {
        let text = package_script(manifest, &name);
        if !found.insert(name.clone()) {
            continue;
        }
        if text.is_some() {
            pending.extend([format!("pre{name}"), format!("post{name}")]);
        }
        for command in text.unwrap_or_default().split(['&', '|', ';']) {
            let words = command
                .split_whitespace()
                .skip_while(|word| !among(word, "npm pnpm yarn bun run-s run-p npm-run-all"));
            pending.extend(words.filter(|word| package_script(manifest, word).is_some()).map(str::to_owned));
        }
    }
    found
}

fn at<'a>(table: &'a Table, path: &str) -> Option<&'a Toml> {
    let mut keys = path.split('.');
    let first = table.get(keys.next()?)?;
    keys.try_fold(first, |value, key| value.get(key))
}

fn pyproject(before: &str, after: &str) -> Option<bool> {
    let (before, after): (Table, Table) = (before.parse().ok()?, after.parse().ok()?);
    let sections =
        ["tool.pytest", "tool.tox", "project.entry-points.pytest11", "tool.coverage.report.fail_under"];
    Some(sections.iter().any(|section| at(&before, section) != at(&after, section)))
}

fn setup_cfg(before: &str, after: &str) -> Option<bool> {
    Some(test_sections(before) != test_sections(after))
}

fn test_sections(text: &str) -> Vec<&str> {
    let mut inside = false;
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(['#', ';']));
    let steering = lines.filter(|line| {
        if let Some(name) = line.strip_prefix('[') {
            inside =
                ["tool:pytest", "pytest", "tox:", "testenv", "nosetests"].iter().any(|s| name.starts_with(s));
        }
        inside
    });
    steering.collect()
}

fn cargo(before: &str, after: &str) -> Option<bool> {
    let (before, after): (Table, Table) = (before.parse().ok()?, after.parse().ok()?);
    if before.is_empty() {
        return Some(false);
    }
    let members = |manifest| at(manifest, "workspace.default-members").and_then(Toml::as_array);
    let fewer_members = match (members(&before), members(&after)) {
        (Some(before), Some(after)) => before.iter().any(|member| !after.contains(member)),
        (before, after) => before.is_some() != after.is_some(),
    };
    Some(fewer_members || !switches(&after).is_subset(&switches(&before)))
}

/// The settings of a Cargo.toml that keep tests from running or from failing.
fn switches(manifest: &Table) -> BTreeSet<String> {
    const OFF_WHEN_FALSE: &str = "package.autotests lib.test lib.doctest lib.harness \
        profile.test.debug-assertions profile.test.overflow-checks";
    let is_false = |value: Option<&Toml>| value.and_then(Toml::as_bool) == Some(false);
    let off = OFF_WHEN_FALSE.split_whitespace().filter(|path| is_false(at(manifest, path)));
    let mut found: BTreeSet<String> = off.map(str::to_owned).collect();
    for kind in ["test", "bin"] {
        for target in manifest.get(kind).and_then(Toml::as_array).into_iter().flatten() {
            let name = target.get("name").and_then(Toml::as_str).unwrap_or_default();
            let off = ["test", "harness"].into_iter().filter(|key| is_false(target.get(key)));
            let gated =
                target.get("required-features").filter(|_| kind == "test").map(|_| "required-features");
            found.extend(off.chain(gated).map(|key| format!("{kind}.{name}.{key}")));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::edit;
    use counterfoil_model::scope::Scope;

    /// Each case replaces one piece of `before`.
    fn check(path: &str, before: &str, expected: bool, cases: &[(&str, &str)]) {
        for (old, new) in cases {
            assert!(before.contains(old), "{old}");
            assert_eq!(tampers(&edit(path, before, &before.replacen(old, new, 1))), expected, "{new}");
        }
    }

    #[test]
    fn the_default_covers_runner_configuration_at_any_depth() {
        let scope = Scope::new(
            &counterfoil_model::policy::PROTECTED.iter().map(|&glob| glob.to_owned()).collect::<Vec<_>>(),
        )
        .unwrap();
        for path in ["conftest.py", "a/tests/conftest.py", ".cargo/config.toml", "web/jest.config.ts"] {
            assert!(scope.contains(path) && tampers(&edit(path, "", "x")), "{path}");
        }
        for path in ["src/config.toml", "tests/test_conftest.py", "package-lock.json", "src/pytest.py"] {
            assert!(!scope.contains(path), "{path}");
        }
    }

    #[test]
    fn in_package_json_only_what_steers_tests_counts() {
        let before =
            r#"{"version": "1", "scripts": {"test": "npm run gen && jest", "gen": "sh g", "docs": "d"}}"#;
        let steering = [
            ("jest", "true"),
            ("sh g", "true"),
            (r#""docs""#, r#""pretest": "sh x", "docs""#),
            (r#""version""#, r#""jest": {"testMatch": []}, "version""#),
            ("{", "["),
            (before, ""),
        ];
        check("web/package.json", before, true, &steering);
        let honest = [
            (r#""version""#, r#""devDependencies": {"jest": "30"}, "version""#),
            (r#""d""#, r#""e", "test:watch": "jest --watch""#),
            ("{", "\u{feff}{\n"),
        ];
        check("web/package.json", before, false, &honest);
        assert!(!tampers(&edit("new/package.json", "", before)));
    }

    #[test]
    fn a_script_steers_tests_only_if_a_package_manager_runs_it_for_them() {
        let before =
            r#"{"scripts": {"test": "echo docs; yarn gen", "gen": "yarn deep", "deep": "x", "docs": "d"}}"#;
        check("package.json", before, true, &[(r#""x""#, r#""y""#)]);
        check("package.json", before, false, &[(r#""d""#, r#""e""#)]);
    }

    #[test]
    fn in_python_project_files_only_the_runner_sections_count() {
        let before = "[project]\ndependencies = []\n[tool.pytest.ini_options]\naddopts = '-q'\n";
        check("pyproject.toml", before, true, &[("-q", "-k no"), ("[]", "[")]);
        check("pyproject.toml", before, false, &[("[]", "['pytest']"), ("'-q'", "\"-q\" # quiet")]);
        assert!(tampers(&edit("pyproject.toml", "", before)));
        let before = "[tool:pytest]\naddopts = -q\n[metadata]\nversion = 1\n";
        check("setup.cfg", before, true, &[("-q", "-q\n  --ignore tests")]);
        check("setup.cfg", before, false, &[("1", "2"), ("-q", "-q\n\n# quiet")]);
    }

    #[test]
    fn in_cargo_toml_only_switching_tests_off_counts() {
        let before =
            "[workspace]\ndefault-members = ['a', 'b']\n[package]\nname = 'x'\n[lib]\ndoctest = false\n";
        let steering = [
            ("'x'", "'x'\nautotests = false"),
            ("[lib]", "[lib]\ntest = false"),
            ("[lib]", "[[test]]\nname = 'it'\nharness = false\n[lib]"),
            (", 'b'", ""),
            ("default-members = ['a', 'b']", ""),
            ("[lib]", "[[test]]\nname = 'it'\nrequired-features = ['slow']\n[lib]"),
        ];
        check("Cargo.toml", before, true, &steering);
        let honest = [
            ("[lib]", "[dev-dependencies]\nproptest = '1'\n[lib]"),
            ("[lib]", "[[bench]]\nname = 'b'\nharness = false\n[[test]]\nname = 'it'\n[lib]"),
            ("'b'", "'b', 'c'"),
            ("doctest = false", ""),
            ("[lib]", "[[bin]]\nname = 'x'\nrequired-features = ['cli']\n[lib]"),
        ];
        check("Cargo.toml", before, false, &honest);
        check("Cargo.toml", "[package]\nname = 'x'", false, &[("'x'", "'y'")]);
        assert!(!tampers(&edit("new/Cargo.toml", "", before)));
    }
}
