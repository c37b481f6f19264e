//! The scratch copy of the workspace, in which one package has its switches and its tests are built.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::list::{Fate, Mutant};
use crate::weave::{Woven, weave};
use crate::{Result, record};

pub struct Scratch {
    pub package: String,
    pub dir: PathBuf,
    /// Read at the start, so that work in the checkout may go on during a run.
    sources: Vec<(String, Vec<u8>)>,
}

pub struct Built {
    pub binaries: Vec<PathBuf>,
    /// The mutants at each site.
    pub sites: Vec<Vec<usize>>,
}

impl Scratch {
    pub fn new(package: &str) -> Result<Self> {
        let dir = std::env::current_dir()?.join("target/mutants").join(package);
        for folder in ["tree", "switch", "tmp"] {
            fs::create_dir_all(dir.join(folder))?;
        }
        let listed = Command::new("git").args(["ls-files", "-z", "-co", "--exclude-standard"]).output()?;
        let listed = String::from_utf8(listed.stdout)?;
        let sources = listed.split('\0').filter_map(|file| Some((file.to_owned(), fs::read(file).ok()?)));
        Ok(Self { package: package.to_owned(), dir, sources: sources.collect() })
    }

    /// Builds the tests. Each round drops the mutants that the compiler refuses.
    pub fn build(&self, mutants: &mut [Mutant]) -> Result<Built> {
        loop {
            let woven = self.write(mutants)?;
            let messages = self.cargo()?;
            let errors: Vec<_> =
                messages.iter().map(|m| &m["message"]).filter(|m| m["level"] == "error").collect();
            if messages.last().is_some_and(|last| last["success"] == true) {
                let binaries =
                    messages.iter().filter_map(|m| m["executable"].as_str()).map(PathBuf::from).collect();
                let sites = woven.into_values().flat_map(|file| file.switches).map(|(_, at)| at).collect();
                return Ok(Built { binaries, sites });
            }
            let blamed = blame(&errors, &woven);
            if blamed.is_empty() {
                let rendered: String = errors.iter().filter_map(|error| error["rendered"].as_str()).collect();
                return Err(format!("{} does not build\n{rendered}", self.package).into());
            }
            eprintln!("{}: dropping {} mutants that the compiler refuses", self.package, blamed.len());
            for (number, fate) in blamed {
                mutants[number].fate = Some(fate);
                record::save(&mutants[number])?;
            }
        }
    }

    /// Builds the tests with this one edit and no switch. False if the compiler refuses it.
    pub fn build_alone(&self, mutant: &Mutant) -> Result<bool> {
        self.copy(|file, content| {
            if file == mutant.file {
                content.splice(mutant.bytes.clone(), mutant.replacement.bytes());
            }
            Ok(())
        })?;
        let messages = self.cargo()?;
        if messages.last().is_some_and(|last| last["success"] == true) {
            Ok(true)
        } else if messages.iter().any(|m| m["message"]["level"] == "error") {
            Ok(false)
        } else {
            Err(format!("cargo gave up on {mutant}").into())
        }
    }

    fn write(&self, mutants: &mut [Mutant]) -> Result<BTreeMap<String, Woven>> {
        let files: BTreeSet<String> = mutants.iter().map(|mutant| mutant.file.clone()).collect();
        let root = files.first().and_then(|file| file.split_once("/src/")).ok_or("no source file")?.0;
        let mut woven = BTreeMap::new();
        self.copy(|file, content| {
            if files.contains(file) {
                let rewritten = weave(file, str::from_utf8(content)?, mutants)?;
                *content = rewritten.text.clone().into_bytes();
                woven.insert(file.to_owned(), rewritten);
            }
            if file == format!("{root}/src/lib.rs") {
                content.extend(include_bytes!("../switch.rs"));
            }
            Ok(())
        })?;
        Ok(woven)
    }

    fn copy(&self, mut edit: impl FnMut(&str, &mut Vec<u8>) -> Result<()>) -> Result<()> {
        for (file, content) in &self.sources {
            let mut content = content.clone();
            edit(file, &mut content)?;
            // Cargo goes by the time of the last write.
            let copy = self.dir.join("tree").join(file);
            if fs::read(&copy).ok().as_ref() != Some(&content) {
                fs::create_dir_all(copy.parent().unwrap_or(&self.dir))?;
                fs::write(copy, content)?;
            }
        }
        Ok(())
    }

    fn cargo(&self) -> Result<Vec<Value>> {
        let output = Command::new("cargo")
            .args([
                "test",
                "--no-run",
                "--tests",
                "--quiet",
                "--message-format=json",
                "--package",
                &self.package,
            ])
            .current_dir(self.dir.join("tree"))
            .env("CARGO_TARGET_DIR", self.dir.join("target"))
            .env("CARGO_PROFILE_DEV_DEBUG", "false")
            .env("RUSTFLAGS", "--cap-lints=allow")
            .env("SWITCH", self.dir.join("switch"))
            .stderr(Stdio::inherit())
            .output()?;
        Ok(serde_json::Deserializer::from_slice(&output.stdout)
            .into_iter()
            .collect::<serde_json::Result<_>>()?)
    }
}

/// An error in a mutant's own branch is that mutant's, unless the original has one too: then the switch may be
/// the cause. Only when no branch has an error is a whole switch given up.
fn blame(errors: &[&Value], woven: &BTreeMap<String, Woven>) -> BTreeMap<usize, Fate> {
    let (mut own, mut shared) = (BTreeMap::new(), BTreeMap::new());
    let spans = errors.iter().filter_map(|error| error["spans"].as_array()).flatten();
    for mut span in spans.filter(|span| span["is_primary"] == true) {
        while span["expansion"].is_object() {
            span = &span["expansion"]["span"];
        }
        let file = span["file_name"].as_str().and_then(|file| woven.get(file));
        let (Some(file), Some(at)) = (file, span["byte_start"].as_u64().map(|at| at as usize)) else {
            continue;
        };
        if let Some((_, number)) = file.branches.iter().find(|(bytes, _)| bytes.contains(&at)) {
            own.insert(*number, Fate::DoesNotCompile);
        } else if let Some((_, numbers)) = file.switches.iter().find(|(bytes, _)| bytes.contains(&at)) {
            shared.extend(numbers.iter().map(|number| (*number, Fate::NotTried)));
        }
    }
    if own.is_empty() {
        return shared;
    }
    own.into_iter().map(|(number, fate)| (number, shared.remove(&number).unwrap_or(fate))).collect()
}
