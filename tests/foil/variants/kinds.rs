//! Each kind of file: a sample, where it goes, and the command that shows what was understood.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{FOIL, Finished, Project, run};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Order,
    Mailbox,
    Policy,
    Engines,
    Plan,
    Trials,
    Rounds,
    Secret,
    PrivateKey,
    PublicKey,
    JsonSettings,
    TomlSettings,
}

use Kind::*;

const ORDER: &str = "# Café menu\n**Objective:** The menu is there.\n**Acceptance:**\n- exists: `menu.md`\n\
                     **Files:**\n- menu.md\n**Review:** winnie\n";
const MESSAGE: &str = "# Café audit\nFrom: winnie\nDate: 2026-03-01\nSTATUS: done\n";
const ENGINES: &str =
    "[engines.fast]\ncommand = \"echo café; cat\"\ntimeout = \"30m\"\n[agents]\nrex = [\"fast\"]\n";
const PLAN: &str =
    "prompt = \"Visit the café\"\nengines = [\"fast\"]\ncount = 1\n[[rounds]]\nname = \"full\"\n";
const ROUNDS: &str = "[{\"round\":1,\n\"start\":\"2026-01-02T03:00:00Z\",\n\"end\":\"2026-01-02T04:00:00Z\",\n\
                      \"expect\":\"POST /other\"}]\n";

/// A key of the published vectors, and a proof that it made for trial `t1` at 03:04.
fn vector() -> (String, String) {
    let vectors: Value = serde_json::from_str(include_str!("../../../verifiers/vectors.json")).unwrap();
    let lists = vectors.as_object().unwrap().values().filter_map(Value::as_array);
    let named: Vec<&Value> = lists.flatten().filter(|vector| vector["name"] == "ed25519").collect();
    let field = |name| named.iter().find_map(|vector| vector[name].as_str()).unwrap().to_owned();
    (field("key"), field("input"))
}

/// A project in which every file is a good one, until a test replaces it.
pub struct Fixture(pub Project);

impl Fixture {
    pub fn new() -> Self {
        let fixture = Self(Project::new());
        run(fixture.0.command("ssh-keygen").args(["-qt", "ed25519", "-N", "", "-f", "../key"])).ok();
        for kind in [Engines, Trials, Rounds, Secret] {
            fixture.0.write(fixture.path(kind), fixture.sample(kind));
        }
        fixture
    }

    pub fn sample(&self, kind: Kind) -> String {
        let key = |name| std::fs::read_to_string(self.0.outside(name)).unwrap();
        match kind {
            Order => ORDER.into(),
            Mailbox => MESSAGE.into(),
            Policy => "npm ci\nmake café\n".into(),
            Engines => ENGINES.into(),
            Plan => PLAN.into(),
            Trials => format!(
                "{}\n{}\n",
                json!({ "trial": "t1", "round": 1, "claimed": true, "report": vector().1 }),
                json!({ "trial": "café", "round": 1, "claimed": true, "report": "It worked." })
            ),
            Rounds => ROUNDS.into(),
            Secret => format!("{}\n# Made in the café\n", vector().0),
            PrivateKey => key("key"),
            PublicKey => key("key.pub"),
            JsonSettings => "{\n  \"model\": \"café\"\n}\n".into(),
            TomlSettings => "model = \"café\"\n[tools]\nweb_search = true\n".into(),
        }
    }

    pub fn path(&self, kind: Kind) -> PathBuf {
        match kind {
            Mailbox => self.0.outside("mail/inbox/rex/a.md"),
            Engines => self.0.outside("data/engines.toml"),
            JsonSettings => self.0.repo.join(".claude/settings.json"),
            TomlSettings => self.0.repo.join(".codex/config.toml"),
            _ => self.0.outside(&format!("files/{kind:?}")),
        }
    }

    /// Runs a line of shell, in which `foil` answers in JSON, and has 600 MB of address space where that can be set.
    pub fn sh(&self, line: &str) -> Finished {
        let script = format!("ulimit -v 600000 2>/dev/null; foil() {{ \"$0\" --json \"$@\"; }}; {line}");
        run(self.0.command("sh").args(["-c", &script, FOIL]).env("MALLOC_ARENA_MAX", "1"))
    }

    /// Runs the command that reads the file of this kind.
    pub fn read(&self, kind: Kind) -> Finished {
        let again = "rm -rf .git/foil .foil ../out; foil init --operator ada";
        self.sh(&match kind {
            Order => "foil --as ada order ../files/Order".into(),
            Mailbox => format!("{again} --agents rex,winnie >/dev/null; foil --as ada import ../mail"),
            Policy => "foil --as ada policy set setup \"$(cat ../files/Policy)\"".into(),
            Engines => "export FOIL_HOME=$PWD/../data; foil engine list".into(),
            Plan => "export FOIL_HOME=$PWD/../data; rm -rf ../out; \
                     foil trial ../files/Plan --secret-file ../files/Secret --out ../out"
                .into(),
            Trials | Rounds | Secret => {
                "foil notary grade ../files/Trials --rounds ../files/Rounds --secret-file ../files/Secret"
                    .into()
            }
            PrivateKey => format!("{again} --key ../files/PrivateKey"),
            PublicKey => {
                format!("{again} >/dev/null; foil --as ada agent add kit --pubkey ../files/PublicKey")
            }
            JsonSettings => "foil setup claude --agent rex".into(),
            TomlSettings => "foil setup codex --agent rex".into(),
        })
    }

    /// What `foil` makes of this content, or its message if it refuses.
    pub fn interpret(&self, kind: Kind, content: &[u8]) -> Result<Value, String> {
        self.0.write(self.path(kind), content);
        let ran = self.read(kind);
        let answer = ran.json();
        if let Some(message) = answer["error"]["message"].as_str() {
            assert_eq!(ran.exit, 2, "{ran:#?}");
            return Err(message.into());
        }
        ran.ok();
        let event = || -> Value {
            let text = self.0.git(&["-C", ".git/foil/ledger.git", "show", "HEAD:event.json"]);
            serde_json::from_str(&text).unwrap()
        };
        let written = |path| std::fs::read_to_string(path).unwrap();
        Ok(match kind {
            Order => event()["orders"][0]["spec"].take(),
            Mailbox => {
                let letter = &event()["letters"][0];
                json!([letter["from"], letter["open"], letter["letter"]["subject"]])
            }
            Plan => {
                let trial: Value =
                    serde_json::from_str(&written(self.0.outside("out/trials.jsonl"))).unwrap();
                json!([trial["round"], trial["report"]])
            }
            Policy | Engines => answer,
            Trials | Rounds | Secret => {
                let trials = answer["trials"].as_array().unwrap().iter();
                trials.map(|trial| json!([trial["trial"], trial["verdict"]])).collect()
            }
            PrivateKey => event()["members"][0].take(),
            PublicKey => event()["member"].take(),
            JsonSettings | TomlSettings => written(self.path(kind))
                .trim_start_matches('\u{feff}')
                .split_whitespace()
                .collect::<String>()
                .into(),
        })
    }

    /// What the sample means, once that is checked.
    pub fn meaning(&self, kind: Kind) -> Value {
        let meaning = self.interpret(kind, self.sample(kind).as_bytes()).unwrap();
        let public = self.sample(PublicKey);
        let sign = match kind {
            Order => "Café menu",
            Mailbox => r#"["winnie",false,"Café audit"]"#,
            Policy => r"npm ci\nmake café",
            Trials | Rounds | Secret => r#"[["t1","wrong-request"],["café","unproven"]]"#,
            PrivateKey | PublicKey => public.split(' ').nth(1).unwrap(),
            Engines | Plan | JsonSettings | TomlSettings => "café",
        };
        assert!(meaning.to_string().contains(sign), "{kind:?}: {meaning}");
        meaning
    }
}
