//! Engines, and `foil run`.

mod confinement;
mod engines;
mod ignored;
mod misbehaviour;
mod outages;
mod presets;
mod reports;
mod restarts;
mod work;

use std::fs;
use std::process::{Child, Stdio};

use serde_json::Value;

use crate::support::{FOIL, Finished, Project};

/// Starts every scripted engine. `$file` is the order's one file, and `$NOTES` a folder that outlives it.
const PRELUDE: &str = r#"instruction=$(cat)
file=$(printf '%s\n' "$instruction" | sed -n 's/^- Change only: \([^ ]*\)\. .*/\1/p')
told() { case $instruction in *"$1"*) true ;; *) false ;; esac; }
"#;
pub const HONEST: &str =
    r#"[ -z "$file" ] || { echo "$file" >> "$NOTES/worked"; echo done > "$file"; }; echo "Wrote it.""#;

pub trait Engines {
    fn engine(&self, name: &str, script: &str, options: &[&str]);
    /// Gives `agent` an engine of the same name.
    fn assign_engine(&self, agent: &str, script: &str, options: &[&str]);
    fn run_once(&self, options: &[&str]) -> Finished;
    fn start_run(&self, options: &[&str]) -> Running;
    fn shown(&self, id: &str) -> Value;
    /// One field of each attempt at an order.
    fn attempts(&self, id: &str, field: &str) -> Value;
    fn notes(&self, name: &str) -> String;
}

impl Engines for Project {
    fn engine(&self, name: &str, script: &str, options: &[&str]) {
        let (file, notes) = (self.outside(&format!("{name}.sh")), self.outside("notes"));
        fs::create_dir_all(&notes).unwrap();
        let prelude = if script.starts_with("#!") { "" } else { PRELUDE };
        self.write(&file, format!("{prelude}{script}\n"));
        let (command, variable) = (format!("sh {}", file.display()), format!("NOTES={}", notes.display()));
        let add = [
            "engine",
            "add",
            name,
            "--command",
            &command,
            "--env",
            &variable,
            "--writable",
            notes.to_str().unwrap(),
        ];
        self.foil(&[&add, options].concat()).ok();
    }

    fn assign_engine(&self, agent: &str, script: &str, options: &[&str]) {
        self.engine(agent, script, options);
        self.foil(&["engine", "assign", agent, agent]).ok();
    }

    fn run_once(&self, options: &[&str]) -> Finished {
        let ran = self.foil(&[&["--json", "run", "--once"], options].concat());
        let has_failed = ran.json()["failed"].as_array().is_some_and(|failed| !failed.is_empty());
        ran.exits(i32::from(has_failed))
    }

    fn start_run(&self, options: &[&str]) -> Running {
        // A test suite that is started in the background ignores interrupts, and so would its children.
        Running(
            self.command("env")
                .args(["--default-signal=INT", FOIL, "run"])
                .args(options)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        )
    }

    fn shown(&self, id: &str) -> Value {
        self.foil(&["--json", "show", id]).ok().json()
    }

    fn attempts(&self, id: &str, field: &str) -> Value {
        self.shown(id)["attempts"].as_array().unwrap().iter().map(|attempt| attempt[field].clone()).collect()
    }

    fn notes(&self, name: &str) -> String {
        fs::read_to_string(self.outside("notes").join(name)).unwrap_or_default()
    }
}

/// A runner that ends with its test.
pub struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// How many live processes have these words on their command line.
fn processes(words: &str) -> usize {
    let lines = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|entry| fs::read(entry.path().join("cmdline")).ok());
    lines.filter(|line| String::from_utf8_lossy(line).replace('\0', " ").contains(words)).count()
}

/// Orders for one file each, `f0` and up, for anyone.
pub fn batch(count: usize) -> String {
    (0..count)
        .map(|n| {
            format!("# Write f{n}\nObjective: It is there.\nAcceptance:\n- exists: `f{n}`\n\nFiles: f{n}\n\n")
        })
        .collect()
}
