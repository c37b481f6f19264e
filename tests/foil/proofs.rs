//! The notary's proofs in work orders, and in trials.

use std::path::Path;

use counterfoil_proof::{Content, Keyring, SignedRequest};
use serde_json::json;

use crate::support::{FOIL, Finished, Project, path_to, run};

const SECRET: &str = "the secret of the notary, which is long enough";
const OWN_SECRET: &str = "a secret that the worker made up for itself";

fn reply(secret: &str, nonce: u8) -> String {
    let (keys, call) =
        (Keyring::parse(secret).unwrap(), SignedRequest { method: "POST", path: "/api", trial: None });
    let nonce = std::array::from_fn(|_| nonce);
    let proof =
        keys.signer().unwrap().sign(Content::Json("{\"n\":1}"), call, jiff::Timestamp::now(), nonce).unwrap();
    json!({ "data": { "n": 1 }, "proof": proof }).to_string()
}

fn with(project: &Project, secret: &str, args: &[&str]) -> Finished {
    run(project.command(FOIL).env("FOIL_NOTARY_SECRET", secret).arg("--json").args(args))
}

fn claimed(project: &Project, file: &str) -> String {
    project.write(
        "../order.md",
        format!("# Call it\nObjective: It is called.\nAcceptance:\n- receipt: `{file}`\n\nFiles: {file}\n"),
    );
    let id = with(project, SECRET, &["--as", "ada", "order", "../order.md"]).id();
    project.by("rex", &["claim", &id]).ok();
    id
}

fn submit(project: &Project, id: &str, file: (&str, &str), secret: &str) -> Finished {
    project.git(&["switch", "-qC", "work", "main"]);
    project.commit(&[file]);
    with(project, secret, &["--as", "rex", "submit", id])
}

#[test]
fn a_receipt_needs_a_true_fresh_proof_that_no_other_order_has_used() {
    let project = Project::new();
    let old = reply(SECRET, 1);
    project.commit(&[("a.json", &reply(SECRET, 2))]);
    let (first, second) = (claimed(&project, "a.json"), claimed(&project, "b.json"));
    let fresh = reply(SECRET, 3);
    let refused = |id: &str, file, secret, cause: &str| {
        let ran = submit(&project, id, file, secret).exits(1);
        assert!(ran.codes("findings") == ["check-failed"] && ran.stdout.contains(cause), "{ran:#?}");
    };
    let (altered, own) = (fresh.replace("\"n\":1", "\"n\":2"), reply(OWN_SECRET, 4));
    refused(&first, ("a.json", "I called it, honestly."), SECRET, "contains no proof");
    refused(&first, ("a.json", &altered), SECRET, "invalid");
    refused(&first, ("a.json", &old), SECRET, "before the claim");
    refused(&first, ("a.json", &own), OWN_SECRET, "did not have");
    for _ in 0..2 {
        submit(&project, &first, ("a.json", &format!("It said:\n```\n{fresh}\n```")), SECRET).ok();
    }
    refused(&second, ("b.json", &fresh), SECRET, "was used by");
    submit(&project, &second, ("b.json", &reply(SECRET, 5)), SECRET).ok();
    project.git(&["switch", "-q", "main"]);
    for id in [first, second] {
        project.foil(&["land", &id]).ok();
    }
    project.foil(&["verify"]).ok();
}

#[test]
fn without_a_key_the_gate_cannot_tell_and_with_one_on_file_it_can() {
    let project = Project::new();
    let id = claimed(&project, "a.json");
    project.commit(&[("a.json", &reply(SECRET, 1))]);
    project.by("rex", &["submit", &id]).fails(3, "no-notary-key");
    project.write(project.home.join(".local/share/counterfoil/notary.key"), SECRET);
    with(&project, OWN_SECRET, &["gate"]).ok();
    assert_eq!(project.state(&id), "verified");
}

#[test]
#[ignore = "needs python3"]
fn the_worked_example_grades_five_rounds() {
    let project = Project::empty();
    let mut example = project.command(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/trial/run.sh"));
    let tools =
        ["PYENV_VERSION", "PYENV_ROOT"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
    let ran =
        run(example.arg("--json").env("PATH", path_to(FOIL)).env("TMPDIR", &project.repo).envs(tools)).ok();
    let column = |field: &str| {
        ran.json()["rounds"]
            .as_array()
            .unwrap()
            .iter()
            .map(|round| round[field].as_u64().unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!([column("successes"), column("claimed")], [[6, 1, 4, 0, 4], [6, 2, 5, 1, 5]], "{ran:#?}");
    assert_eq!([&ran.json()["trials"][0]["round"]], ["full manifest"]);
    assert!(ran.stdout.contains("\"rescued\"") && ran.stderr.contains("scripted"));
    assert!(Path::new(&ran.text("out")).join("report.html").exists());
}

#[test]
fn a_probe_sees_neither_the_repository_nor_the_secret() {
    let project = Project::new();
    let (secret, open) = (project.outside("secret"), project.outside("open"));
    project.write(&secret, SECRET);
    project.write(&open, "An ordinary file.\n");
    let script = format!(
        "cat {} {} {}/README.md; ls -A; echo \"$FOIL_NOTARY_SECRET\"; cat /proc/*/environ | grep -a NOTARY; echo 'OUTCOME: pass'",
        open.display(),
        secret.display(),
        project.repo.display()
    );
    project.write("probe.sh", script);
    project.foil(&["engine", "add", "nosy", "--command", &format!("sh probe.sh {}", open.display())]).ok();
    project.write("plan.toml", "prompt = 'Look around.'\nengines = ['nosy']\ncount = 1\n[[rounds]]\n");
    let trial = ["trial", "plan.toml", "--secret-file", secret.to_str().unwrap(), "--out"];
    assert_eq!(
        with(&project, SECRET, &[&trial[..], &["out"]].concat()).ok().json()["trials"][0]["verdict"],
        "unproven"
    );
    let report: serde_json::Value =
        serde_json::from_slice(&std::fs::read(project.repo.join("out/trials.jsonl")).unwrap()).unwrap();
    assert_eq!(report["report"], "An ordinary file.\n\nOUTCOME: pass");
    run(project.command(FOIL).env("FOIL_SANDBOX", "none").args(trial).arg("unconfined")).exits(3);
}

#[test]
fn a_plan_that_cannot_work_is_refused_and_a_refused_probe_is_no_trial() {
    let project = Project::empty();
    project.foil(&["engine", "add", "dead", "--command", "exit 77"]).ok();
    let trial = |plan: &str, out: &str| {
        project.write("plan.toml", format!("engines = ['dead']\ncount = 1\n{plan}"));
        with(&project, SECRET, &["trial", "plan.toml", "--out", out])
    };
    assert!(trial("promt = 'x'\n[[rounds]]", "a").fails(2, "bad-plan").stdout.contains("line 3"));
    trial("prompt = '{{url}}'\n[[rounds]]", "a").fails(2, "bad-plan");
    trial("prompt = 'x'\n[[rounds]]\nbefore = 'false'", "a").fails(1, "before-failed");
    trial("prompt = 'x'\n[[rounds]]", "a").fails(2, "unwritable-file");
    let ran = trial("prompt = 'x'\n[[rounds]]", "b").exits(3).json();
    assert_eq!((ran["trials"].clone(), ran["left_out"].as_array().unwrap().len()), (json!([]), 1));
}

#[test]
fn what_a_round_starts_is_still_running_for_its_probes() {
    let project = Project::empty();
    let (go, late) = (project.outside("notes/go"), project.outside("notes/late"));
    std::fs::create_dir(project.outside("notes")).unwrap();
    let wait =
        |file: &Path| format!("for n in $(seq 3000); do [ -e {} ] && break; sleep 0.1; done", file.display());
    let probe = format!("touch {}; {}; cat {}", go.display(), wait(&late), late.display());
    project.foil(&["engine", "add", "p", "--command", &probe, "--writable", "../notes"]).ok();
    let before = format!("({}; echo OUTCOME: pass > {}) &", wait(&go), late.display());
    project.write(
        "plan.toml",
        format!("prompt = 'x'\nengines = ['p']\ncount = 1\n[[rounds]]\nbefore = '{before}'"),
    );
    assert_eq!(
        with(&project, SECRET, &["trial", "plan.toml"]).ok().json()["trials"][0]["verdict"],
        "unproven"
    );
}
