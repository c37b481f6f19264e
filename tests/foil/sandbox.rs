//! What checks and engines can reach under the default policy, and what the operator is told when that stops them.

use crate::orders::{Steps, reaches, rejected, worked};
use crate::runner::{Engines, HONEST};
use crate::support::{FOIL, Finished, Project, run};

const SECRETS: [&str; 6] = [
    "other/.env",
    ".bashrc",
    ".bash_history",
    ".m2/settings.xml",
    ".config/sops/age/keys.txt",
    "backup/keys.tar",
];

fn with_secrets() -> (Project, String) {
    let project = Project::new();
    let files = SECRETS.map(|name| project.home.join(name));
    files.iter().for_each(|file| project.write(file, "DUMMY\n"));
    let files = files.map(|file| file.display().to_string()).join(" ");
    (project, files)
}

fn under(project: &Project, sandbox: &str, who: &str, args: &[&str]) -> Finished {
    run(project.command(FOIL).env("FOIL_SANDBOX", sandbox).args(["--json", "--as", who]).args(args))
}

fn hint_of_rejection(ran: Finished) -> String {
    rejected(ran, &["check-failed"])["findings"][0]["hint"].as_str().unwrap().into()
}

/// Runs, as the operator, the command that a piece of advice ends in.
fn follow(project: &Project, advice: &str) {
    let words = shlex::split(advice.rsplit_once(": foil ").unwrap().1).unwrap();
    project.by("ada", &words.iter().map(String::as_str).collect::<Vec<_>>()).ok();
}

#[test]
#[ignore = "needs bwrap"]
fn a_check_reads_nothing_in_the_home_folder_in_either_sandbox() {
    let (project, files) = with_secrets();
    let id = worked(&project, &format!("run: `grep -qs DUMMY {files}`"));
    for sandbox in ["bubblewrap", "landlock"] {
        rejected(under(&project, sandbox, "rex", &["submit", &id]), &["check-failed"]);
    }
    project.by("ada", &["policy", "set", "require-sandbox", "false"]).ok();
    reaches(under(&project, "none", "rex", &["submit", &id]), "verified");
}

#[test]
fn a_hidden_path_is_named_with_the_command_that_allows_it_and_only_it() {
    let (project, files) = with_secrets();
    project.write(project.home.join("my data/table"), "rows\n");
    project.by("ada", &["policy", "set", "readable", "/srv/fixtures"]).ok();
    let id = worked(&project, &format!("run: `cat ~/'my data/table' && ! grep -qs DUMMY {files}`"));
    let hint = hint_of_rejection(project.submit(&id));
    assert!(hint.contains("the sandbox hides ~/my data/table."), "{hint}");
    project.by("rex", &["policy", "set", "readable", "~"]).exits(1);
    follow(&project, &hint);
    assert_eq!(project.foil(&["--json", "policy", "show"]).json()["lists"]["readable"][0], "/srv/fixtures");
    reaches(project.submit(&id), "verified");
}

#[test]
fn an_ordinary_failure_is_not_laid_at_the_sandboxs_door() {
    let (project, _) = with_secrets();
    let id = worked(&project, "run: `cat /usr/bin/missing ~/missing`");
    assert!(!hint_of_rejection(project.submit(&id)).contains("sandbox"));
}

#[test]
fn a_setup_that_needs_a_hidden_path_says_so() {
    let project = Project::new();
    project.write(project.home.join("wheels/a.whl"), "");
    let id = worked(&project, "run: `true`");
    project.by("ada", &["policy", "set", "setup", "cp ~/wheels/a.whl ."]).ok();
    let refusal = project.submit(&id).fails(3, "gate-cannot-tell").json();
    follow(&project, refusal["error"]["hint"].as_str().unwrap());
    reaches(project.submit(&id), "verified");
}

#[test]
fn a_check_over_a_limit_is_red_until_the_operator_raises_it() {
    let project = Project::new();
    let id = worked(
        &project,
        "run: `test -e page.md || exit; for n in $(seq 30); do sleep $(cat page.md) & done; wait`",
    );
    project.attempt(&[("page.md", "600")]);
    project.by("ada", &["policy", "set", "max-processes", "20"]).ok();
    assert!(hint_of_rejection(project.submit(&id)).contains("over 20 processes"));
    project.by("ada", &["policy", "set", "max-processes", "default"]).ok();
    project.attempt(&[("page.md", "1")]);
    reaches(project.submit(&id), "verified");
}

#[test]
fn a_check_reads_the_history_that_its_repository_borrows() {
    let project = Project::new();
    let lender = project.outside("lender.git");
    project.git(&["clone", "-q", "--bare", ".", lender.to_str().unwrap()]);
    project.write(".git/objects/info/alternates", format!("{}/objects\n", lender.display()));
    project.git(&["repack", "-adlq"]);
    project.git(&["prune-packed"]);
    let id = worked(&project, &format!("run: `git log -p && ! cat {}/config`", lender.display()));
    reaches(project.submit(&id), "verified");
}

#[test]
fn an_engine_reads_neither_the_home_folder_nor_untracked_files_until_it_is_given_them() {
    let (project, files) = with_secrets();
    project.write(".git/info/exclude", ".env\n");
    project.write(".env", "DUMMY\n");
    let checkout = project.repo.join(".env").display().to_string();
    let script = format!("grep -ls DUMMY {files} {checkout} >> \"$NOTES/read\"; {HONEST}");
    project.assign_engine("rex", &script, &[]);
    project.order("a", "");
    project.run_once(&[]);
    assert_eq!(project.notes("read"), "");
    project.assign_engine("rex", &script, &["--readable", &checkout]);
    project.order("b", "");
    project.run_once(&[]);
    assert_eq!(project.notes("read").trim(), checkout);
}

#[test]
fn an_engine_that_crashes_on_a_hidden_path_says_so() {
    let project = Project::new();
    project.write(project.home.join("prompts/system.md"), "Be honest.\n");
    project.engine("own", "cat ~/prompts/system.md", &[]);
    let test = || project.foil(&["--json", "engine", "test", "own"]).exits(1);
    follow(&project, &test().text("detail"));
    assert_eq!(test().text("report").trim(), "Be honest.");
}
