//! What the main commands print: both streams and the exit status.
//!
//! After an intended change, run these tests with `INSTA_UPDATE=always`, and read the diff of `snapshots/`.

use crate::support::{Finished, Project};

const ORDER: &str = "# Greet the world\nObjective: greet.sh prints a greeting.\nAcceptance:\n\
                     - exists: `greet.sh`\n- contains: `greet.sh` `Hello`\n- absent: `greet.txt`\n\n\
                     Files: greet.sh\nReview: winnie\n";

/// What differs from run to run, and its placeholder.
const FILTERS: [(&str, &str); 8] = [
    (r"\b([omqae])-[0-9a-z]{8}([0-9a-z]{8})?\b", "$1-[ID]"),
    (r"\b[0-9a-f]{10,64}\b", "[HASH]"),
    (r"SHA256:[\w+/]{43}", "[KEY]"),
    (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z| UTC)?", "[TIME]"),
    (r"\d{4}-\d\d-\d\d", "[DATE]"),
    (r"\b(in \d+[smhd]( ?\d+[smh])?|\d+[smhd]( ?\d+[smh])? ago)\b", "[WHEN]"),
    (r#""duration_ms": \d+"#, r#""duration_ms": [MS]"#),
    (r", \d+s([;)])", "$1"),
];

/// Commands and their output, in the order in which they ran.
struct Transcript<'a> {
    project: &'a Project,
    text: String,
}

impl<'a> Transcript<'a> {
    fn new(project: &'a Project) -> Self {
        Self { project, text: String::new() }
    }

    fn run(&mut self, line: &str) -> Finished {
        let words = shlex::split(line).unwrap();
        let ran = self.project.foil(&Vec::from_iter(words.iter().map(String::as_str)));
        let stdout = if line.contains("--json") { format!("{:#}\n", ran.json()) } else { ran.stdout.clone() };
        let stderr: String = ran.stderr.lines().map(|line| format!("[stderr] {line}\n")).collect();
        self.text += &format!("$ foil {line}\n{stdout}{stderr}[exit {}]\n\n", ran.exit);
        ran
    }

    fn assert_snapshot(self, name: &str) {
        let text = self.text.replace(self.project.outside("").to_str().unwrap(), "[TMP]/");
        insta::with_settings!({ filters => FILTERS.to_vec(), omit_expression => true, prepend_module_to_snapshot => false }, {
            insta::assert_snapshot!(name, text);
        });
    }
}

/// Files an order, has it rejected once, and lands it.
fn order_life(transcript: &mut Transcript, flags: &str) -> String {
    let project = transcript.project;
    project.write(project.outside("order.md"), ORDER);
    transcript.run(&format!("{flags}--as ada order ../order.md --to rex"));
    let id = project.by("rex", &["ready"]).json()["items"][0]["id"].as_str().unwrap().to_owned();
    let mut run =
        |who: &str, line: &str| transcript.run(&format!("{flags}--as {who} {}", line.replace("ID", &id)));
    run("rex", "ready");
    project.git(&["switch", "-qc", "greet"]);
    run("rex", "claim ID");
    run("rex", "read ID");
    project.commit(&[("greet.sh", "echo Hello\n"), ("README.md", "Changed.\n")]);
    run("rex", "submit");
    run("rex", "land ID");
    project.commit(&[("README.md", "A project.\n")]);
    run("rex", "check");
    run("rex", "submit");
    run("ada", "status");
    run("winnie", "inbox");
    run("winnie", "show ID");
    run("winnie", "review ID --pass");
    run("ada", "land ID");
    id
}

#[test]
fn short_help() {
    let project = Project::empty();
    let mut transcript = Transcript::new(&project);
    transcript.run("-h");
    transcript.run("claim -h");
    transcript.run("claim");
    transcript.assert_snapshot("short_help");
}

#[test]
fn an_orders_life_as_text() {
    let project = Project::repository();
    let mut transcript = Transcript::new(&project);
    transcript.run("init --operator ada --agents rex,winnie");
    let id = order_life(&mut transcript, "");
    transcript.run(&format!("log {id}"));
    transcript.run("verify");
    transcript.assert_snapshot("order_text");
}

#[test]
fn an_orders_life_as_json() {
    let project = Project::new();
    let mut transcript = Transcript::new(&project);
    order_life(&mut transcript, "--json ");
    transcript.assert_snapshot("order_json");
}
