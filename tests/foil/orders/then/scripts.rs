//! The scripts that a Then starts are the operator's, or else are shown to them first.

use std::os::unix::fs::{PermissionsExt, symlink};

use super::Website;
use crate::orders::{Steps, rejected, text};
use crate::support::path_to;
use crate::terminal::{decide, foil_at_terminal};

const PUBLISH: (&str, &str) = ("bin/publish.sh", "cp page.md SITE\n");
const ALTERED: (&str, &str) = ("bin/publish.sh", "touch SITE/altered\n");
const THEN: &str = "sh bin/publish.sh";

/// An agent's order names a file, changes it and lands.
fn changed_by_an_agent(site: &Website, (path, content): (&str, &str)) {
    let check =
        format!("run: `test \"$(git hash-object {path})\" != \"{}\" && test -e {path}`", blob(site, path));
    site.0.write("../change.md", text(&[&check], path, ""));
    let id = site.0.by("sam", &["order", "../change.md"]).id();
    site.work(&id, &[(path, content)]).ok();
    site.0.by("rex", &["land", &id]).ok();
}

fn blob(site: &Website, path: &str) -> String {
    site.0.git(&["ls-tree", "--object-only", "main", path])
}

#[test]
fn the_work_may_change_its_thens_script_only_if_files_names_it() {
    for (files, is_named) in [("page.md, bin/**", false), ("page.md, bin/publish.sh", true)] {
        let site = Website::new();
        site.commit(&[PUBLISH]);
        let id = site.order("ada", "page.md", files, &format!("Then: `{THEN}`"));
        let submitted = site.work(&id, &[("page.md", "A page.\n"), ALTERED]);
        if is_named {
            site.runs(&id);
            assert_eq!(site.published(), ["altered"]);
        } else {
            assert_eq!(rejected(submitted, &["check-tampered"])["findings"][0]["paths"][0], PUBLISH.0);
        }
    }
}

#[test]
fn a_script_that_another_order_changed_or_displaced_needs_the_operator() {
    let package = ("package.json", r#"{"scripts": {"ship": "true"}}"#);
    let makefile = ("Makefile", "ship:\n\tsh bin/publish.sh\n");
    for (then, change) in [
        (THEN, ALTERED),
        ("make ship", ALTERED),
        ("make ship", ("Makefile", "ship:\n\ttrue\n")),
        ("make ship", ("GNUmakefile", "ship:\n\ttrue\n")),
        ("npm run ship", ("package.json", r#"{"scripts": {"ship": "true", "preship": "true"}}"#)),
        ("npm run ship", (".npmrc", "script-shell=./other\n")),
        ("npm publish --dry-run --offline", ("package.json", r#"{"scripts": {"prepack": "true"}}"#)),
        ("python3 -m zipapp --help", ("zipapp.py", "pass\n")),
        ("sh new.sh", ("new.sh", "true\n")),
    ] {
        let site = Website::new();
        site.commit(&[PUBLISH, makefile, package]);
        let id = site.verified("ada", then);
        changed_by_an_agent(&site, change);
        site.asks(&id, &format!("changed after it was written: {}", change.0));
        assert!(site.published().is_empty());
    }
}

#[test]
fn a_script_that_an_agents_order_changed_beforehand_is_shown_too_until_the_operator_rewrites_it() {
    for is_rewritten in [false, true] {
        let site = Website::new();
        changed_by_an_agent(&site, ALTERED);
        is_rewritten.then(|| site.commit(&[PUBLISH]));
        let id = site.verified("ada", THEN);
        if is_rewritten { site.runs(&id) } else { drop(site.asks(&id, "of sam changed: bin/publish.sh")) }
    }
}

#[test]
fn changes_beside_the_scripts_need_nobody() {
    let site = Website::new();
    site.commit(&[PUBLISH, ("package.json", r#"{"scripts": {"ship": "true"}}"#)]);
    let id = site.verified("ada", &format!("{THEN} || npm run ship"));
    changed_by_an_agent(&site, ("bin/other.sh", "true\n"));
    changed_by_an_agent(&site, ("package.json", r#"{"version": "2", "scripts": {"ship": "true"}}"#));
    site.runs(&id);
    assert_eq!(site.published(), ["page.md"]);
}

#[test]
fn a_link_is_followed_and_setup_and_the_path_count_too() {
    let site = Website::new();
    symlink("bin", site.0.repo.join("tools")).unwrap();
    site.commit(&[PUBLISH, ("prepare.sh", "true\n")]);
    site.0.by("ada", &["policy", "set", "setup", "sh prepare.sh"]).ok();
    let id = site.verified("ada", "sh tools/publish.sh; sync");
    site.commit(&[ALTERED, ("prepare.sh", "true; true\n"), ("bin/sync", "true\n")]);
    std::fs::set_permissions(site.0.repo.join("bin/sync"), PermissionsExt::from_mode(0o755)).unwrap();
    site.commit(&[]);
    let landed =
        site.0.foil_with(&[("PATH", &path_to(site.0.repo.join("bin/sync")))], &["land", &id]).exits(3);
    assert!(landed.stdout.contains("written: bin/publish.sh, bin/sync, prepare.sh"), "{landed:#?}");
}

#[test]
fn the_operator_is_shown_the_script_of_an_agent_and_that_very_script_runs() {
    let site = Website::new();
    let id = site.order("sam", "page.md", "page.md, bin/publish.sh", &format!("Then: `{THEN}`"));
    site.work(&id, &[("page.md", "A page.\n"), PUBLISH]).ok();
    let (approved, screen) =
        foil_at_terminal(&site.0, &["--as", "ada", "approve", &site.asks(&id, "is by sam")], "yes");
    approved.ok();
    assert!(screen.contains(&site.fill("| +cp page.md SITE\n")), "{screen}");
    changed_by_an_agent(&site, ALTERED);
    site.runs(&id);
    assert_eq!(site.published(), ["page.md"]);
}

#[test]
fn a_then_that_has_to_move_to_a_later_commit_is_asked_for_again_if_its_script_differs_there() {
    let site = Website::new();
    site.commit(&[PUBLISH]);
    let (other, id) = (site.order("ada", "draft.md", "draft.md", ""), site.verified("sam", THEN));
    let (start, draft) = (site.0.git(&["rev-parse", "main"]), site.commit(&[("draft.md", "")]));
    decide(&site.0, "approve", &site.asks(&id, "is by sam"));
    site.0.by("rex", &["claim", &other]).ok();
    site.0.by("rex", &["submit", &other, "--range", &format!("{start}..{draft}")]).exits(1);
    site.0.git(&["rm", "-q", "draft.md"]);
    site.commit(&[ALTERED]);
    site.asks(&id, "changed after its approval: bin/publish.sh");
    assert!(site.published().is_empty());
}

#[test]
fn one_change_of_a_shared_script_is_approved_once_for_all_the_operators_orders() {
    let site = Website::new();
    site.commit(&[PUBLISH]);
    let ids = ["a", "b"].map(|path| (site.order("ada", path, path, &format!("Then: `{THEN}`")), path));
    changed_by_an_agent(&site, ALTERED);
    ids.iter().for_each(|(id, path)| drop(site.work(id, &[(path, "Work.\n")]).ok()));
    let request = site.asks(&ids[0].0, PUBLISH.0);
    site.waits(&ids[1].0, "blocked", &request[..10]);
    decide(&site.0, "approve", &request);
    ids.iter().for_each(|(id, _)| site.runs(id));
}

#[test]
fn a_script_that_a_glob_or_a_pipe_reaches_needs_the_operator_and_a_file_beside_it_does_not() {
    const LOOP: &str = "for f in bin/*.sh; do sh $f; done";
    for (then, change) in [
        (LOOP, ALTERED),
        (LOOP, ("bin/new.sh", "true\n")),
        ("for f in linked/*.sh; do sh $f; done", ALTERED),
        ("cat bin/publish.sh | sh", ALTERED),
        ("find bin -name publish.sh -exec sh {} \\;", ALTERED),
        ("for f in $(ls bin); do sh bin/$f; done", ALTERED),
        ("make ship", ("mk/new.mk", "ship:\n\ttrue\n")),
        (LOOP, ("bin/notes.md", "Notes.\n")),
    ] {
        let site = Website::new();
        symlink("bin", site.0.repo.join("linked")).unwrap();
        site.commit(&[PUBLISH, ("Makefile", "include mk/*.mk\n")]);
        let id = site.verified("ada", then);
        changed_by_an_agent(&site, change);
        if change.0.ends_with(".md") {
            site.runs(&id);
        } else {
            site.asks(&id, &format!("changed after it was written: {}", change.0));
            assert!(site.published().is_empty());
        }
    }
}

#[test]
fn a_check_that_loops_over_scripts_keeps_its_judges_and_takes_new_tests() {
    for (path, is_honest) in [("ops/a.sh", false), ("tests/a.sh", true), ("tests/b.sh", true)] {
        let site = Website::new();
        site.commit(&[("ops/a.sh", "test -e page.md\n"), ("tests/a.sh", "true\n")]);
        let check = "run: `for f in ops/*.sh tests/*.sh; do sh $f || exit 1; done`";
        let id = site.0.claimed(&text(&[check], "page.md, ops/**, tests/**", ""));
        site.0.attempt(&[("page.md", "A page.\n"), (path, "true\ntest -s page.md\n")]);
        let submitted = site.0.submit(&id);
        if is_honest { drop(submitted.ok()) } else { drop(rejected(submitted, &["check-tampered"])) }
    }
}
