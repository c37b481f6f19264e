//! Nothing that unlanded work wrote reaches another run, and builds stay incremental all the same.

use counterfoil_gate::{RerunReason, Work};
use counterfoil_model::verdict::FindingCode::*;

use crate::project::{Project, codes, order};

/// Every kind of place that outlasts a run.
const PLACES: &str = "target/planted web/node_modules/planted build/cache/planted made/planted \
                      ~/.cache/go-build/planted ~/.cargo/planted ~/.m2/planted ~/.local/bin/planted";

fn with_caches(files: &[(&str, &str)]) -> Project {
    let mut project = Project::new(files);
    project.rules.cache = vec!["target".into(), "node_modules".into(), "build/cache/".into()];
    project
}

/// A project whose check runs `work`, and passes if `a` is new or anything was planted before.
fn plantable(setup: &str) -> Project {
    let check = format!("found=$(ls {PLACES} 2>/dev/null); bash work; test -n \"$found\" || grep new a");
    let mut project = with_caches(&[("a", "old"), ("work", ""), ("web/index.js", ""), ("check.sh", &check)]);
    project.rules.setup = Some(setup.into());
    project
}

fn plant() -> String {
    format!("echo 'for file in {PLACES}; do mkdir -p $(dirname $file); touch $file; done' > work")
}

#[test]
fn what_a_rejected_attempt_planted_turns_nothing_green() {
    let (project, spec) = (plantable("mkdir made"), order("a work", &["run: bash check.sh"]));
    let planting = project.attempt(&plant());
    for _ in 0..2 {
        assert_eq!(codes(&project.try_verdict(&spec, &planting).unwrap().findings), [CheckFailed]);
    }
    project.expect(&spec, "echo '# fixed' > work", &[CheckFailed]);
    project.expect(&spec, "echo new > a", &[]);
}

#[test]
fn what_an_attempt_planted_through_setup_turns_nothing_green() {
    let (project, spec) = (plantable("bash work"), order("a work", &["run: bash check.sh && false"]));
    project.expect(&spec, &plant(), &[CheckFailed]);
    project.expect(&order("a work", &["run: bash check.sh"]), "echo other > a", &[CheckFailed]);
}

#[test]
fn the_commit_cannot_turn_the_base_red() {
    let check = "test ! -e target/planted || exit 1; bash work";
    let project = with_caches(&[("work", ""), ("check.sh", check)]);
    let spec = order("work", &["run: bash check.sh"]);
    project.expect(&spec, "echo 'mkdir -p target; touch target/planted' > work", &[NeverRed]);
}

#[test]
fn an_orders_own_command_cannot_poison_other_commands_caches() {
    let project = plantable("true");
    project.control(&order("a", &["run: mkdir -p target; touch target/planted; false"]));
    project.expect(&order("a", &["run: bash check.sh"]), "echo other > a", &[CheckFailed]);
}

#[test]
fn a_slot_with_no_snapshots_or_damaged_ones_trusts_nothing_in_it() {
    for damage in
        ["rm -r 0.saved", "echo torn > 0.saved/snapshots", "for f in 0.saved/files/*; do : > $f; done"]
    {
        let project = plantable("mkdir -p target made; echo good | tee target/kept made/kept");
        let spec = order("a", &["run: bash check.sh", "keep: grep good target/kept made/kept"]);
        project.expect(&spec, "echo new > a", &[]);
        project.sh(&format!("cd ../slots; {damage}; touch 0/work/target/planted; : > 0/work/made/kept"));
        project.expect(&spec, "echo other > a", &[CheckFailed]);
        project.expect(&spec, "echo newer > a", &[]);
    }
}

#[test]
fn a_link_in_the_commit_cannot_redirect_a_cache_out_of_the_slot() {
    let mut project = with_caches(&[("a", "old"), ("web/index.js", "")]);
    project.rules.setup = Some("mkdir -p web/node_modules && touch web/node_modules/x || true".into());
    project.sh("mkdir -p ../elsewhere/node_modules; echo precious > ../elsewhere/node_modules/own");
    let (spec, elsewhere) = (order("**", &["run: grep new a"]), project.sibling("elsewhere"));
    project.expect(&spec, "echo new > a", &[]);
    project.expect(&spec, &format!("echo new > a; rm -r web; ln -s '{}' web", elsewhere.display()), &[]);
    assert_eq!(project.sh("ls ../elsewhere/node_modules"), "own");
}

/// Builds what is newer than its product, as make does. It fails on purpose, to show what it built.
const BUILD: &str = "mkdir -p target; for f in a b c; do
    [ target/$f -nt $f ] || { cp $f target/; built=$built$f; }
done; echo \"built=$built has=$(cat target/[abc])\"; exit 1";

#[test]
fn a_build_starts_from_the_last_landed_one_and_sees_every_edit() {
    let mut project = with_caches(&[("a", "0"), ("b", "0"), ("c", "0"), ("build.sh", BUILD)]);
    let spec = order("a b c", &["test: bash build.sh"]);
    let built = |project: &Project, script| {
        project.expect(&spec, script, &[CheckFailed]).findings[0].output.trim().to_owned()
    };
    built(&project, "printf 1 > c");
    assert_eq!(built(&project, "printf 1 > a; printf 1 > c"), "built=ac has=101");
    project.base = Some(project.sh("git rev-parse HEAD").into());
    project.started.take();
    assert!(built(&project, "printf 1 > b").ends_with("has=111"));
    assert!(!project.started.take().iter().any(|what| what.contains("warm")));
    assert!(built(&project, "printf 0 > a").ends_with("has=001"));
}

#[test]
fn what_landed_work_built_is_not_built_again() {
    let mut project = with_caches(&[("a", "0"), ("b", "0"), ("c", "0"), ("build.sh", BUILD)]);
    let spec = order("a b c", &["run: bash build.sh"]);
    let output = |project: &Project, script| {
        let work = Work { commit: &project.attempt(script), ..project.work(&spec, Default::default()) };
        let verdict = project.with_gate(|gate| gate.rerun(&work, RerunReason::Landing)).unwrap();
        verdict.findings[0].output.trim().to_owned()
    };
    project.control(&spec);
    assert_eq!(output(&project, "printf 1 > a"), "built=a has=100");
    project.base = Some(project.sh("git rev-parse HEAD").into());
    assert_eq!(output(&project, "printf 1 > b"), "built=b has=110");
}

#[test]
#[ignore = "needs python3"]
fn a_cache_that_counts_in_whole_seconds_sees_every_edit() {
    let mut project = Project::new(&[("value.py", "x = 0\n")]);
    project.rules.cache = vec!["__pycache__".into()];
    let spec = order("value.py", &["run: python3 -c 'import value; assert value.x == 1'"]);
    assert_eq!(project.control(&spec), []);
    project.base = Some(project.attempt("echo 'x = 3' > value.py"));
    project.expect(&spec, "echo 'x = 1' > value.py", &[]);
    project.expect(&spec, "echo 'x = 2' > value.py", &[CheckFailed]);
}

#[test]
fn a_green_result_is_reused_for_the_same_tree_unless_the_check_used_git() {
    let project = Project::new(&[("a", "old"), ("check.sh", "grep new a && git log -1")]);
    for (check, runs) in [("run: grep new a", 0), ("run: git log -1 && grep new a", 1)] {
        let spec = order("a", &[check]);
        project.expect(&spec, "echo new > a", &[]);
        project.started.take();
        project.expect(&spec, "echo new > a", &[]);
        assert_eq!(project.started.take().len(), runs, "{check}");
    }
    let (spec, commit) = (order("a", &["run: grep new a"]), project.attempt("echo new > a"));
    for (reason, runs) in [(RerunReason::Landing, 0), (RerunReason::Recheck, 1)] {
        project.with_gate(|gate| gate.rerun(&project.work(&spec, &commit), reason)).unwrap();
        assert_eq!(project.started.take().len(), runs);
    }
}

#[test]
fn a_red_commit_is_run_again() {
    let (project, spec) = (Project::new(&[("a", "old")]), order("a", &["run: grep new a"]));
    for _ in 0..2 {
        project.expect(&spec, "echo other > a", &[CheckFailed]);
        assert!(project.started.take().iter().any(|what| what.ends_with("on the commit")));
    }
}
