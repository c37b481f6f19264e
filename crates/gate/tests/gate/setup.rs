//! Policies `setup`, `setup-env` and `services`.

use std::net::TcpListener;

use counterfoil_gate::Error;
use counterfoil_model::error::Diagnostic;
use counterfoil_model::verdict::FindingCode::*;
use counterfoil_sandbox::process::Job;

use crate::project::{Project, order};

fn with_setup(setup: &str, files: &[(&str, &str)]) -> Project {
    let mut project = Project::new(&[&[("a", "old")], files].concat());
    (project.rules.setup, project.rules.cache) = (Some(setup.into()), vec![".venv".into()]);
    project
}

fn setups(project: &Project) -> usize {
    project.started.take().iter().filter(|what| what.starts_with("setup")).count()
}

#[test]
#[cfg(target_os = "linux")]
fn setup_runs_again_only_when_an_input_changes() {
    let script = "cat data/list > made; ls plugins >> made; test ! -e conf/extra.txt";
    let files = ["data/list", "data/other", "plugins/one.py", "plugins/test_one.py", "conf/x", "uv.lock"];
    let files = [&files.map(|file| (file, "old"))[..], &[("install.sh", script)]].concat();
    let project = with_setup("sh install.sh || true", &files);
    let spec = order("** install.sh uv.lock", &["run: grep new a && cmp -n 3 made data/list"]);
    project.control(&spec);
    assert_eq!(setups(&project), 1);
    for (change, runs) in [
        ("", 0),
        ("echo new > data/other; touch data/added", 0),
        ("echo new > plugins/one.py; touch plugins/test_two.py", 0),
        ("echo new > data/list", 1),
        ("echo new > data/list; echo new > data/other", 0),
        ("touch plugins/two.py", 1),
        ("touch conf/extra.txt", 1),
        ("touch .tool-versions", 1),
        ("echo new > uv.lock", 1),
        ("echo >> install.sh", 1),
    ] {
        project.try_verdict(&spec, &project.attempt(&format!("echo new > a; {change}"))).unwrap();
        assert_eq!(setups(&project), runs, "{change}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_build_tool_that_asks_git_for_a_version_has_not_read_the_sources() {
    let mut project = with_setup("backend", &[(".gitignore", "# for git\n")]);
    project.sh(
        "mkdir ../bin; echo 'git status; git describe --always --dirty' > ../bin/backend; chmod +x ../bin/*",
    );
    project.rules.env =
        vec![format!("PATH={}:{}", project.sibling("bin").display(), project.sh("echo $PATH"))];
    project.expect(&order("a", &["run: grep new a"]), "echo new > a", &[]);
    assert_eq!(setups(&project), 1);
}

#[test]
fn setup_runs_again_when_its_command_or_environment_changes() {
    let (mut project, spec) = (with_setup("echo $MODE > made", &[]), order("a", &["run: grep two made"]));
    project.rules.setup_env = vec!["MODE=one".into()];
    assert_eq!(project.control(&spec), []);
    project.rules.setup_env = vec!["MODE=two".into()];
    assert_eq!(project.control(&spec)[0].code, NeverRed);
    project.rules.setup = Some("true".into());
    assert_eq!(project.control(&order("a", &["keep: test ! -e made", "run: false"])), []);
}

#[test]
fn no_check_sees_a_stale_copy_of_the_sources() {
    for setup in [
        "mkdir -p .venv; cp a .venv/",
        "mkdir -p .venv; test -e .venv/a || cp a .venv/",
        "mkdir -p .venv; test .venv/a -nt a || tr x y < a > .venv/a",
        "mkdir -p .venv; git show HEAD:a > .venv/a",
        "mkdir -p .venv; ln -f a .venv/a",
    ] {
        let (project, spec) = (with_setup(setup, &[]), order("a", &["run: grep new .venv/a"]));
        assert_eq!(project.control(&spec), [], "{setup}");
        project.expect(&spec, "echo new > a", &[]);
        project.expect(&spec, "echo bad > a", &[CheckFailed]);
    }
}

#[test]
#[ignore = "needs python3"]
fn an_installed_release_is_not_imported_instead_of_the_project() {
    let mut project = Project::new(&[("pyproject.toml", ""), ("src/sums/__init__.py", "x = 0\n")]);
    project.sh("python3 -m venv --without-pip ../env; cd ../env/lib/*/site-packages; mkdir sums; echo x = 1 > sums/__init__.py");
    project.rules.env =
        vec![format!("PATH={}/bin:{}", project.sibling("env").display(), project.sh("echo $PATH"))];
    let spec = order("src", &["run: python3 -c 'import sums; assert sums.x == 1'"]);
    project.expect(&spec, "echo 'x = 2' > src/sums/__init__.py", &[CheckFailed]);
    project.expect(&spec, "echo 'x = 1' > src/sums/__init__.py", &[]);
}

/// A command that returns once a server answers, and one that connects to it.
fn server() -> (String, String) {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let connect = format!("(: </dev/tcp/127.0.0.1/{port})");
    let start =
        format!("python3 -m http.server --bind 127.0.0.1 {port} & until {connect}; do sleep 0.05; done");
    (start, connect)
}

#[test]
#[ignore = "needs python3"]
fn a_service_answers_each_check_and_ends_with_it() {
    let (mut project, (start, connect)) = (Project::new(&[("a", "old")]), server());
    project.rules.services = Some(format!("echo starting; {start}"));
    let spec =
        order("a", &[&format!("run: {connect} && cat a && grep -q new a"), &format!("keep: {connect}")]);
    project.expect(&spec, "echo new > a", &[]);
    assert_eq!(project.expect(&spec, "echo bad > a", &[CheckFailed]).findings[0].output.trim(), "bad");
    project.sh(&format!("! {connect} || exit 1"));
}

#[test]
fn a_service_that_fails_is_an_error() {
    let (mut project, spec) = (Project::new(&[("a", "old")]), order("a", &["run: grep new a"]));
    // On the base, the failure must not count as the red.
    for failing in ["new", "old"] {
        project.rules.services = Some(format!("echo no port; ! grep -q {failing} a"));
        let error = project.try_verdict(&spec, &project.attempt("echo new > a")).unwrap_err();
        assert!(matches!(&error, Error::Services { output, .. } if output.trim() == "no port"), "{error}");
    }
}

#[test]
#[ignore = "needs python3"]
fn a_server_that_setup_left_is_named_when_a_check_misses_it() {
    let (start, connect) = server();
    let project = with_setup(&start, &[]);
    let hint = |check: &str| {
        project.expect(&order("a", &[check]), "echo new > a", &[CheckFailed]).findings[0].hint.clone()
    };
    assert!(hint(&format!("run: {connect}")).ends_with("foil policy set services CMD"));
    assert!(!hint("run: echo wrong answer; false").contains("services"));
}

/// The logins come from the process's environment, so the test restarts itself with a home that has some.
fn has_logins(test: &str) -> bool {
    if std::env::var_os("NPM_TOKEN").is_some_and(|token| token == "made-up-variable") {
        return true;
    }
    let home = tempfile::tempdir().unwrap();
    std::fs::write(home.path().join(".npmrc"), "//registry.test/:_authToken=made-up-file\n").unwrap();
    let outcome = Job::new(std::env::current_exe().unwrap(), std::env::temp_dir())
        .arg(test)
        .envs(std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "FOIL_SANDBOX"))
        .envs([("HOME", home.path()), ("TMPDIR", &std::env::temp_dir())])
        .env("NPM_TOKEN", "made-up-variable")
        .run()
        .unwrap();
    let output = String::from_utf8_lossy(&outcome.stdout);
    assert!(output.contains("ok. 1 passed"), "{output}");
    false
}

const INSTALL: &str = ": npm; sh hook; grep -q _authToken ~/.npmrc && test -n \"$NPM_TOKEN\"";

#[test]
#[cfg(target_os = "linux")]
fn a_login_reaches_setup_on_landed_code_and_nothing_else() {
    if !has_logins("a_login_reaches_setup") {
        return;
    }
    let careless = "mkdir -p .venv ~/.cache; { cat ~/.npmrc; echo $NPM_TOKEN; } | tee .venv/log ~/.cache/log";
    let mut project = with_setup(INSTALL, &[("hook", careless)]);
    project.rules.setup_env = vec!["NPM_TOKEN".into(), "~/.npmrc".into()];
    let sees_none = "keep: test -z \"$NPM_TOKEN\" && test -s .venv/log && ! grep -r 'made[-]up' . ~";
    let spec = order("a hook", &["run: grep new a", sees_none]);
    project.expect(&spec, "echo new > a", &[]);
    let verdict = project.expect(&spec, "echo new > a; echo 'env; cat ~/.npmrc' > hook", &[CheckFailed]);
    assert!(verdict.findings[0].hint.contains("runs unlanded code and gets no login"), "{verdict:#?}");
    assert!(!verdict.findings[0].output.contains("TOKEN"), "{verdict:#?}");
    assert_eq!(project.sh("grep -rl made-up ../slots ../logs || true"), "");
}

#[test]
fn a_failed_setup_names_the_login_that_the_gate_removed() {
    if !has_logins("a_failed_setup_names_the_login") {
        return;
    }
    let hint = |setup| {
        let project = with_setup(setup, &[("hook", "")]);
        project.try_verdict(&order("a", &["run: true"]), &project.attempt("echo new > a")).unwrap_err().hint()
    };
    assert!(hint(INSTALL).ends_with("foil policy set setup-env 'NPM_TOKEN, ~/.npmrc'"), "{}", hint(INSTALL));
    assert!(!hint("false").contains("login"));
}
