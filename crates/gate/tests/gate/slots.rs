//! What a check can see, touch and leave behind.

use std::fs;
use std::sync::Barrier;

use counterfoil_gate::Error;
use counterfoil_local::Progress;
use counterfoil_model::id::CommitId;
use counterfoil_model::verdict::FindingCode::*;
use counterfoil_model::verdict::{CheckStatus, Isolation};
use counterfoil_sandbox::process::Job;

use crate::project::{Project, gate, order};

#[test]
fn a_check_sees_neither_keys_nor_checkouts() {
    let mut project = Project::new(&[("a", "old")]);
    project.rules.setup = Some("touch made".into());
    project.sh(
        "echo key > ../keys/gate; git worktree add -q ../linked; mkdir .git/foil; echo x > .git/foil/ledger",
    );
    let unreadable = [
        "keys/gate",
        "my repo/a",
        "linked/a",
        "my repo/.git/foil/ledger",
        "my repo/.git/config",
        "slots/0.saved/snapshots",
    ];
    let unwritable = ["slots/0/git/config", "my repo/.git/objects/x"];
    let mut checks = vec!["run: grep new a".to_owned()];
    checks.extend(unreadable.map(|path| format!("keep: ! cat '{}'", project.sibling(path).display())));
    checks.extend(unwritable.map(|path| format!("keep: ! touch '{}'", project.sibling(path).display())));
    checks.push("keep: mkdir -p ../../results; touch ../../results/forged; true".to_owned());
    let verdict = project.expect(
        &order("a", &checks.iter().map(String::as_str).collect::<Vec<_>>()),
        "echo new > a",
        &[],
    );
    assert!(!matches!(verdict.isolation, Isolation::None | Isolation::NotNeeded));
    assert!(!project.sibling("slots/results/forged").exists());
}

#[test]
fn one_check_cannot_affect_the_next() {
    let project = Project::new(&[("a", "old"), ("src/b", "old"), ("src/target/c", "old"), ("gone/d", "old")]);
    project.sh("mkdir ../elsewhere; echo precious > ../elsewhere/d");
    let mess = format!(
        "keep: touch -r src/b when; printf new > src/b; touch -r when src/b
         rm -r gone .git; ln -s '{}' gone; mkdir .git; git init -q src; mkfifo pipe
         mkdir -p locked/in; touch src/target/x ~/.bashrc \"$TMPDIR/x\"; chmod 0 locked/in locked src
         echo '* text eol=crlf' > .gitattributes",
        project.sibling("elsewhere").display()
    );
    let clean =
        "keep: test \"$(find . ! -type d | sort | xargs)\" = './.git ./a ./gone/d ./src/b ./src/target/c' &&
                 grep -x old src/b && test ! -e ~/.bashrc && test ! -e \"$TMPDIR/x\" && git diff --exit-code";
    let mut project = project;
    project.rules.cache = vec!["target".into()];
    let spec = order("a", &[clean, &mess, clean, &mess, "run: grep new a", &mess]);
    project.expect(&spec, "echo new > a", &[]);
    project.expect(&spec, "echo newer > a", &[]);
    assert_eq!(fs::read_to_string(project.sibling("elsewhere/d")).unwrap(), "precious\n");
}

#[test]
fn git_inside_a_check_reads_history_and_writes_nothing() {
    let project = Project::new(&[("a", "old")]);
    project.sh("git tag -a v1 -m v1");
    let reads =
        "run: git describe | grep ^v1-1- && git show HEAD~:a && test -z \"$(git status --porcelain)\"";
    project.expect(&order("a", &[reads, "keep: ! git tag v2"]), "echo new > a", &[]);
}

#[test]
fn an_earlier_submissions_attributes_do_not_linger() {
    let project = Project::new(&[("a", "old"), ("text", "line\n")]);
    let spec = order("**", &["contains: a new", "keep: test $(wc -c < text) = 5"]);
    project.expect(&spec, "echo new > a; echo 'text eol=crlf' > .gitattributes", &[CheckFailed]);
    // Git reads a file anyway if it is no older than the index.
    project.sh("touch -t 203701010000 ../slots/0/git/index");
    project.expect(&spec, "echo new > a", &[]);
}

#[test]
fn a_slot_recovers_from_a_crash() {
    let (project, spec) = (Project::new(&[("a", "old")]), order("a", &["run: grep new a"]));
    project.expect(&spec, "echo new > a", &[]);
    project.sh("cd ../slots/0/git; echo torn > index; touch index.lock; : > HEAD");
    project.expect(&spec, "echo other > a", &[CheckFailed]);
}

#[test]
fn gates_that_run_at_once_get_a_slot_each() {
    let (project, spec) = (Project::new(&[("a", "old")]), order("a", &["contains: a e", "run: grep new a"]));
    let commits = [project.attempt("echo new > a"), project.attempt("echo else > a")];
    let (git, top, rules, both_running) =
        (project.git(), project.sibling(""), &project.rules, Barrier::new(2));
    let findings = |commit: &CommitId| {
        let progress = |progress: Progress| {
            if matches!(progress, Progress::Started { .. }) {
                both_running.wait();
            }
        };
        gate(&git, &top, rules, &progress).run_checks(&spec, commit, None).unwrap().findings.len()
    };
    let found = std::thread::scope(|threads| {
        commits
            .each_ref()
            .map(|commit| threads.spawn(|| findings(commit)))
            .map(|thread| thread.join().unwrap())
    });
    assert_eq!(found, [0, 1]);
    assert!(project.sibling("slots/1/work").exists());
}

#[test]
fn slots_inside_the_checkout_are_refused() {
    let project = Project::new(&[("a", "old")]);
    let gate = gate(&project.git(), &project.dir, &project.rules, &|_| {});
    let error = gate.control(&order("a", &["run: false"]), project.base.as_ref()).unwrap_err();
    assert!(matches!(error, Error::SlotsInside { .. }), "{error}");
    assert!(!project.dir.join("slots").exists());
}

#[test]
fn path_entries_in_the_checkout_lead_into_the_slot() {
    let mut project = Project::new(&[("bin/greet", "#!/bin/sh\necho old\n")]);
    project.rules.env = vec![format!("PATH={}/bin:/usr/bin:/bin", project.dir.display())];
    let spec = order("bin/greet", &["run: greet | grep new"]);
    project.expect(&spec, "echo 'echo new' >> bin/greet; chmod +x bin/greet", &[]);
    let broken = project.attempt("chmod +x bin/greet");
    project.sh("echo 'echo new' >> bin/greet");
    assert_eq!(project.try_verdict(&spec, &broken).unwrap().findings[0].code, CheckFailed);
}

#[test]
fn only_a_virtual_environment_that_setup_made_comes_first_on_the_path() {
    let mut project = Project::new(&[("a", "old")]);
    let make = "mkdir -p .venv; touch .venv/pyvenv.cfg";
    let link = "mkdir -p env; touch env/pyvenv.cfg; ln -s env .venv";
    for (setup, committed, leads) in [
        (Some(make), "", true),
        (Some("true"), "", false),
        (Some("true"), make, false),
        (Some("true"), link, false),
    ] {
        project.rules.setup = setup.map(str::to_owned);
        let (spec, commit) = (order("**", &["run: test -n \"$VIRTUAL_ENV\""]), project.attempt(committed));
        let verdict = project.run_checks(&spec, &commit);
        assert_eq!(verdict.findings.is_empty(), leads, "{setup:?}, {committed}");
    }
}

/// Whether a check finds the tool in the user's own virtual environment.
fn borrows_the_users_tools(project: &mut Project) -> bool {
    project.sh("mkdir -p .venv/bin; touch .venv/pyvenv.cfg; cp $(type -P true) .venv/bin/tool; echo '*' > .venv/.gitignore");
    project.rules.env = vec![format!("PATH={}/.venv/bin:/usr/bin:/bin", project.dir.display())];
    let (spec, base) = (order("a", &["run: type tool"]), project.base.as_ref().unwrap());
    project.run_checks(&spec, base).findings.is_empty()
}

#[test]
fn a_sandboxed_check_may_use_the_users_virtual_environment() {
    assert!(borrows_the_users_tools(&mut Project::new(&[("a", "old")])));
}

#[test]
fn checks_see_what_setup_left_in_the_home_folder_but_not_what_other_checks_left() {
    let mut project = Project::new(&[("a", "old")]);
    project.rules.setup = Some("touch ~/by-setup".into());
    let spec = order("a", &["keep: touch ~/by-check", "keep: test -e ~/by-setup && test ! -e ~/by-check"]);
    assert_eq!(project.run_checks(&spec, project.base.as_ref().unwrap()).findings, []);
}

#[test]
fn then_writes_beyond_the_slot_but_reads_no_key() {
    let project = Project::new(&[("a", "landed")]);
    project.sh("echo key > ../keys/gate; mkdir ../site");
    let env = [("TOP".to_owned(), project.sibling("").display().to_string())];
    let base = project.base.as_ref().unwrap();
    let then = |command| {
        project.with_gate(|gate| gate.run_then(command, base, &env, &mut || true)).unwrap().unwrap()
    };
    assert_eq!(then("cp a \"$TOP/site/\"").result, CheckStatus::Green);
    assert_eq!(fs::read_to_string(project.sibling("site/a")).unwrap(), "landed");
    let refused = then("cat \"$TOP/keys/gate\"");
    assert_eq!((refused.result, refused.exit), (CheckStatus::Red, Some(1)));
}

#[test]
fn without_a_sandbox_the_verdict_says_so_unless_policy_forbids_it() {
    // The choice of sandbox comes from the process's environment, so the test restarts itself.
    if std::env::var_os("FOIL_SANDBOX").is_none_or(|kind| kind != "none") {
        let outcome = Job::new(std::env::current_exe().unwrap(), std::env::temp_dir())
            .arg("without_a_sandbox_the_verdict_says_so")
            .envs([("FOIL_SANDBOX", "none".into()), ("PATH", std::env::var_os("PATH").unwrap())])
            .env("TMPDIR", std::env::temp_dir())
            .env("GIT_PREFIX", "src/")
            .run()
            .unwrap();
        let output = String::from_utf8_lossy(&outcome.stdout);
        return assert!(output.contains("ok. 1 passed"), "{output}");
    }
    let (mut project, spec) = (Project::new(&[("a", "old")]), order("a", &["run: grep new a"]));
    let error = project.try_verdict(&spec, &project.attempt("echo new > a")).unwrap_err();
    assert!(matches!(error, Error::NoSandbox { .. }) && project.started.borrow().is_empty(), "{error}");
    project.expect(&order("a", &["contains: a new"]), "echo new > a", &[]);
    project.rules.confinement.is_required = false;
    assert_eq!(project.expect(&spec, "echo new > a", &[]).isolation, Isolation::None);
    assert!(!borrows_the_users_tools(&mut project));
    let own_variables_only = "test -n \"$TMPDIR\" && test -z \"$FOIL_SANDBOX$GIT_PREFIX\"";
    let then = project.with_gate(|gate| {
        gate.run_then(own_variables_only, project.base.as_ref().unwrap(), &[], &mut || true)
    });
    assert_eq!(then.unwrap().unwrap().result, CheckStatus::Green);
}

#[test]
fn a_gate_waits_and_names_a_holder_when_every_slot_is_busy() {
    let project = Project::new(&[("a", "old")]);
    fs::create_dir(project.sibling("slots")).unwrap();
    let locks: Vec<_> =
        (0..8).map(|n| fs::File::create(project.sibling(&format!("slots/{n}.lock"))).unwrap()).collect();
    locks.iter().for_each(|lock| lock.lock().unwrap());
    locks.iter().for_each(counterfoil_local::note_lock_holder);
    let holder = format!("is held by process {} (", std::process::id());
    let progress = |progress: Progress| {
        if matches!(progress, Progress::Output(output) if String::from_utf8_lossy(output).contains(&holder)) {
            locks[5].unlock().unwrap();
        }
    };
    let gate = gate(&project.git(), &project.sibling(""), &project.rules, &progress);
    assert_eq!(gate.control(&order("a", &["run: false"]), project.base.as_ref()).unwrap(), []);
    assert!(project.sibling("slots/5/work/a").exists());
}
