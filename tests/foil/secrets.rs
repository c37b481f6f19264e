//! No credential is signed: what someone wrote is refused, and what a machine records is masked.

use crate::orders::{Steps, text};
use crate::runner::Engines;
use crate::support::{Finished, Project, run};

const BODY: &str = "q7ZkT2mWx9Lc4RbN8vHdq7ZkT2mWx9Lc4RbN";
const PASSWORD: &str = "swordfish-on-toast";

fn token() -> String {
    format!("{}_{BODY}", "ghp")
}

/// Every event, file and subject that was ever signed.
fn history(project: &Project) -> String {
    project.git(&["-C", ".git/foil/ledger.git", "log", "-p", "--text"])
}

/// Neither in the ledger, nor in the logs and notes beside it.
#[track_caller]
fn assert_not_recorded(project: &Project, secrets: &[&str]) {
    for secret in secrets {
        assert!(!history(project).contains(secret));
        run(project.command("grep").args(["-rlF", secret, ".git/foil", ".foil"])).exits(1);
    }
}

#[track_caller]
fn names(ran: Finished, place: &str) {
    assert!(ran.stdout.contains(place) && !format!("{ran:?}").contains(BODY), "{ran:#?}");
}

#[test]
fn text_that_holds_a_credential_is_refused_by_its_line() {
    let (project, token) = (Project::new(), token());
    let id = project.claimed(&text(&["contains: `$FOIL_REPORT` `Cause:`"], "none", ""));
    let words = &*format!("Cause:\nit took {token}.");
    project.write("../plain", words);
    project.write(
        "../wide",
        format!("\u{feff}{words}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    project.write("../binary", [b"\0\xff", words.as_bytes()].concat());
    project.write("../leaky.md", text(&[&format!("run: `false {token}`")], "a", ""));
    let cases: [(&str, &[&str], &str); 12] = [
        ("rex", &["send", "sam", "-m", words], "line 2 of the message holds a GitHub token"),
        ("rex", &["send", "sam", "-m", "Hi", "-s", &token], "line 1 of the subject"),
        ("rex", &["send", "sam", "-m", "Hi", "--idempotency-key", &token], "the idempotency key"),
        ("rex", &["send", "sam", "--attach", "../wide"], "line 2 of the attachment"),
        ("rex", &["send", "sam", "--attach", "../binary"], "line 2 of the attachment"),
        ("rex", &["halt", &id, "-m", words], "line 2 of the note"),
        ("rex", &["ask", "-m", "May I?", "--command", words], "line 2 of the command"),
        ("rex", &["submit", &id, "--report", "../plain"], "line 2 of the report"),
        ("rex", &["land", &id, "--force", words], "line 2 of the reason"),
        ("ada", &["order", "../leaky.md"], "line 4 of the order"),
        ("ada", &["amend", &id, "../leaky.md"], "line 4 of the order"),
        ("ada", &["policy", "set", "env", &format!("GH={token}")], "line 1 of the value"),
    ];
    for (who, args, place) in cases {
        names(project.refuses(who, args, 2, "secret-found"), place);
    }
    project.write("../old/inbox/rex/1.md", words);
    project.write("../old/inbox/rex/2.md", "Hello.");
    let import = project.by("ada", &["import", "../old"]).exits(1);
    assert_eq!(import.json()["imported"], 1);
    names(import, "line 2 of it holds a GitHub token");
    assert!(!history(&project).contains(BODY));
}

#[test]
fn a_credential_is_not_queued_for_a_remote_that_is_away() {
    let project = Project::new();
    project.git(&["init", "-q", "--bare", "../hub.git"]);
    project.by("ada", &["remote", "add", "../hub.git"]).ok();
    std::fs::rename(project.outside("hub.git"), project.outside("away")).unwrap();
    project.refuses("rex", &["send", "sam", "-m", &token()], 2, "secret-found");
    assert_eq!(project.by("rex", &["send", "sam", "-m", "Hello."]).text("state"), "queued");
}

#[test]
fn words_about_credentials_are_signed_as_they_were_written() {
    let project = Project::new();
    let commit = project.git(&["rev-parse", "HEAD"]);
    let words =
        format!("Set GITHUB_TOKEN=ghp_{} or <TOKEN>. The password: leaked in {commit}.", "x".repeat(36));
    let id = project.by("rex", &["send", "sam", "-m", &words]).id();
    assert_eq!(project.by("sam", &["read", &id]).text("body"), words);
}

#[test]
fn the_value_of_the_writers_own_secret_is_refused_and_a_harmless_one_is_not() {
    let project = Project::new();
    let variables = [("DB_PASSWORD", PASSWORD), ("API_KEY", "test")];
    let send = |words| project.foil_with(&variables, &["--json", "--as", "rex", "send", "sam", "-m", words]);
    let refused = send(PASSWORD).fails(2, "secret-found").stdout;
    assert!(refused.contains("the value of $DB_PASSWORD") && !refused.contains(PASSWORD));
    send("Run the test.").ok();
}

#[test]
fn a_checks_output_is_masked_and_still_gets_its_verdict() {
    let project = Project::new();
    project.by("ada", &["policy", "set", "env", "LOGIN, MODE=test"]).ok();
    let id = project.claimed(&text(&["run: `cat a; echo '' $MODE $LOGIN; false`"], "a", ""));
    project.attempt(&[("a", &token())]);
    let ran = project.foil_with(&[("LOGIN", PASSWORD)], &["--json", "--as", "rex", "submit", &id]).exits(1);
    assert_eq!(ran.json()["findings"][0]["output"], "[redacted] test [redacted]");
    assert_not_recorded(&project, &[BODY, PASSWORD]);
}

#[test]
fn a_then_that_prints_its_environment_records_none_of_its_secrets() {
    let project = Project::new();
    let id = project.verified("a", "Then: `env | sort | grep -e DEPLOY -e FOIL_ORDER; false`");
    project.foil_with(&[("DEPLOY_PASS", PASSWORD), ("DEPLOY", BODY)], &["--as", "ada", "land", &id]);
    assert!(
        ["DEPLOY=[redacted]", &format!("FOIL_ORDER={id}")]
            .iter()
            .all(|line| history(&project).contains(line))
    );
    assert_not_recorded(&project, &[BODY, PASSWORD]);
}

#[test]
fn an_engines_report_is_masked_and_its_work_goes_on() {
    let project = Project::new();
    let script = format!(r#"echo done > a; echo "Used $DB_PASSWORD, $CUSTOMER and {} in $MODE.""#, token());
    let variables =
        [format!("DB_PASSWORD={PASSWORD}"), "CUSTOMER=acme-holdings-ltd".into(), "MODE=test".into()];
    project.assign_engine(
        "rex",
        &script,
        &variables.iter().flat_map(|entry| ["--env", entry]).collect::<Vec<_>>(),
    );
    let id = project.order("a", "");
    project.run_once(&["--land"]);
    assert_eq!(project.state(&id), "landed");
    assert!(history(&project).contains("Used [redacted], [redacted] and [redacted] in test."));
    assert_not_recorded(&project, &[BODY, PASSWORD, "acme-holdings"]);
}

#[test]
fn what_an_engine_was_given_reaches_neither_its_report_nor_its_commit() {
    let project = Project::new();
    project.commit(&[("old", PASSWORD)]);
    let script = format!(
        r#"if [ -e new ]; then echo clean > new; else echo "$DB_PASSWORD" > new; fi
        echo more >> old; echo "Used $DB_PASSWORD, $CUSTOMER and {} in $MODE.""#,
        token()
    );
    let variables =
        [format!("DB_PASSWORD={PASSWORD}"), "CUSTOMER=acme-holdings-ltd".into(), "MODE=test".into()];
    project.assign_engine(
        "rex",
        &script,
        &variables.iter().flat_map(|entry| ["--env", entry]).collect::<Vec<_>>(),
    );
    let id = project.file(&text(&["exists: `new`"], "new, old", ""), &["--to", "rex"]).id();
    project.run_once(&["--land"]);
    assert_eq!(project.state(&id), "landed");
    assert!(
        project.attempts(&id, "detail")[0].as_str().unwrap().contains("the value of $DB_PASSWORD into new")
    );
    assert!(history(&project).contains("Used [redacted], [redacted] and [redacted] in test."));
    assert_not_recorded(&project, &[BODY, PASSWORD, "acme-holdings"]);
    let first = project.attempts(&id, "commit")[0].as_str().unwrap().to_owned();
    assert_eq!(project.git(&["show", &format!("{first}:new")]), "[redacted]");
    assert!(project.git(&["show", "main:old"]).starts_with(PASSWORD));
}

#[test]
fn a_credential_with_no_issuers_prefix_is_refused_by_its_place_and_a_hash_is_not() {
    let project = Project::new();
    let hash = project.git(&["rev-parse", "HEAD"]);
    for (words, kind) in [
        (format!("api_key={}", &hash[..32]), "a secret key"),
        (format!("DB_PASSWORD={}", &BODY[..20]), "a secret key"),
        (format!("GITHUB_TOKEN={BODY}"), "a secret key"),
        (format!("Authorization: Basic {}", "Ym9iOnN3b3JkZmlzaA=="), "a login for HTTP"),
        (format!("postgres://app:{}@db.corp/x", "qzhvTkwmrpXbdn"), "a password in a URL"),
        (format!("\x1b[31m{}", token()), "a GitHub token"),
    ] {
        names(project.refuses("rex", &["send", "sam", "-m", &words], 2, "secret-found"), kind);
    }
    let words = format!("CACHE_KEY={hash} GITHUB_TOKEN=$GH_TOKEN, and this removed the password: {hash}");
    project.by("rex", &["send", "sam", "-m", &words]).ok();
}

#[test]
fn a_passed_value_is_masked_where_a_check_prints_it_escaped() {
    let project = Project::new();
    project.by("ada", &["policy", "set", "env", "DB_PASSWORD"]).ok();
    let id = project.claimed(&text(&["run: `cat a; false`"], "a", ""));
    project.attempt(&[("a", r#"sword\"fish&co sword%22fish%26co swordfish"#)]);
    let variables = [("DB_PASSWORD", "sword\"fish&co")];
    let ran = project.foil_with(&variables, &["--json", "--as", "rex", "submit", &id]).exits(1);
    assert_eq!(ran.json()["findings"][0]["output"], "[redacted] [redacted] swordfish");
}

#[test]
fn what_an_engine_was_given_reaches_no_files_name_and_no_link() {
    let project = Project::new();
    project.commit(&[("c/projects-own/old", "")]);
    let script = r#"cd c; echo new > projects-own/new; echo kept > "$DB_PASSWORD.txt"
        mkdir -p "d/$DB_PASSWORD"; touch "d/$DB_PASSWORD/a"; ln -s "$DB_PASSWORD" link; echo Done."#;
    let variable = format!("DB_PASSWORD={PASSWORD}");
    project.assign_engine("rex", script, &["--env", &variable, "--env", "OTHER_PASSWORD=projects-own"]);
    project.by("ada", &["policy", "set", "max-attempts", "1"]).ok();
    let id = project.file(&text(&["exists: `c/link`"], "c/**", ""), &["--to", "rex"]).id();
    project.by("ada", &["run", "--once"]).exits(1);
    let detail = project.attempts(&id, "detail")[0].to_string();
    assert!(detail.contains("the value of $DB_PASSWORD into the name of c/"), "{detail}");
    let commit = project.attempts(&id, "commit")[0].as_str().unwrap().to_owned();
    assert_eq!(
        project.git(&["ls-tree", "-r", "--name-only", &commit, "c"]),
        "c/[redacted].txt\nc/d/[redacted]-a\nc/link\nc/projects-own/new\nc/projects-own/old"
    );
    assert!(!project.git(&["show", &commit]).contains(PASSWORD));
    assert_not_recorded(&project, &[PASSWORD]);
}
