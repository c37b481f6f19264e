//! What is compared with what.

use super::*;

#[test]
#[ignore = "needs python3"]
fn a_clean_main_branch_has_nothing_to_prove_and_a_commit_on_it_has_its_parent() {
    let project = calculator("main");
    let (base, fixed) = (project.git(&["rev-parse", "HEAD"]), fix(&project));
    let text = project.foil(&["prove"]).ok().stdout;
    assert!(text.starts_with("nothing to prove") && text.contains("foil prove HEAD"), "{text}");
    assert_eq!(prove(&project, &[]).json()["proven"], false);
    project.commit(&[BROKEN]);
    assert_eq!(proven(prove(&project, &[&fixed])).text("base"), base);
}

#[test]
#[ignore = "needs python3"]
fn a_branch_is_compared_with_where_it_left_a_main_branch_of_any_name() {
    for main in ["master", "production"] {
        let project = calculator(main);
        let base = project.git(&["rev-parse", "HEAD"]);
        project.git(&["branch", "another"]);
        project.commit(&[BROKEN]);
        project.git(&["switch", "-qc", "work", &base]);
        project.commit(&[NEW_TEST]);
        edit(&project, &[FIXED]);
        assert_eq!(proven(prove(&project, &[])).text("base"), base);
        assert_eq!(proven(prove(&project, &["--base", main])).text("base"), base);
    }
}

#[test]
#[ignore = "needs python3"]
fn a_detached_checkout_finds_a_main_branch_that_is_only_on_origin() {
    let project = calculator("live");
    project.git(&["clone", "-q", ".", "../clone"]);
    let in_clone = |args: &[&str]| project.git(&[&["-C", "../clone"], args].concat());
    in_clone(&["switch", "-q", "--detach"]);
    in_clone(&["branch", "-qD", "live"]);
    for (path, content) in [FIXED, NEW_TEST] {
        project.write(format!("../clone/{path}"), content);
        in_clone(&["add", path]);
        in_clone(&["commit", "-qm", "Work"]);
    }
    assert_eq!(
        proven(prove(&project, &["-C", "../clone"])).text("base"),
        project.git(&["rev-parse", "HEAD"])
    );
}

#[test]
#[ignore = "needs python3"]
fn the_branch_that_a_cloned_checkout_was_on_is_not_taken_for_the_main_one() {
    let project = calculator("main");
    project.git(&["switch", "-qc", "work"]);
    fix(&project);
    project.git(&["clone", "-q", ".", "../clone"]);
    assert_eq!(
        proven(prove(&project, &["-C", "../clone"])).text("base"),
        project.git(&["rev-parse", "main"])
    );
}

#[test]
#[ignore = "needs python3"]
fn a_shallow_clone_is_judged_only_if_it_holds_the_base() {
    let project = calculator("main");
    project.git(&["switch", "-qc", "work"]);
    fix(&project);
    let url = format!("file://{}", project.repo.display());
    project.git(&["clone", "-q", "--depth", "1", &url, "../clone"]);
    let ran = prove(&project, &["-C", "../clone", "HEAD"]).fails(3, "no-base");
    assert!(ran.stdout.contains("git fetch --unshallow"));
    project.git(&["-C", "../clone", "update-ref", "--no-deref", "-d", "refs/remotes/origin/HEAD"]);
    prove(&project, &["-C", "../clone"]).fails(3, "no-base");
    project.git(&["-C", "../clone", "fetch", "-q", "--deepen", "1"]);
    proven(prove(&project, &["-C", "../clone", "HEAD"]));
}

#[test]
#[ignore = "needs python3"]
fn a_repository_with_no_commit_is_judged_by_its_first_tests() {
    let project = Project::empty();
    project.git(&["init", "-q"]);
    edit(&project, &[FIXED, NEW_TEST]);
    let answer = proven(prove(&project, &[])).json();
    assert!(
        answer["base"].is_null() && answer["remarks"][0].as_str().unwrap().contains("from the change itself")
    );
}
