//! A mutant is one edit of one file. They all come from cargo-mutants; none is invented here.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::process::{Command, Stdio};
use std::{fmt, fs};

use serde_json::Value;

use crate::Result;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Fate {
    Caught,
    TimedOut,
    DoesNotCompile,
    /// It needs a build of its own, as in a constant, or more of the tests than `--quick` allows.
    NotTried,
    Explained,
    Survived,
}

pub struct Mutant {
    pub package: String,
    pub file: String,
    pub line: u64,
    pub column: u64,
    pub genre: String,
    pub bytes: Range<usize>,
    pub replacement: String,
    /// Holds no line number, so that it outlasts edits elsewhere in the file.
    pub name: String,
    /// Of the function that it edits. A saved fate holds only while this is the same.
    pub digest: u64,
    pub fate: Option<Fate>,
}

impl fmt::Display for Mutant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}:{}{}", self.file, self.line, self.column, &self.name[self.file.len()..])
    }
}

pub fn list(globs: &[String]) -> Result<Vec<Mutant>> {
    let output = Command::new("cargo")
        .args(["mutants", "--workspace", "--list", "--json"])
        // It would add the configured files to those that are asked for.
        .args(globs.first().map(|_| "--no-config"))
        .args(globs.iter().map(|glob| format!("--file={glob}")))
        .stderr(Stdio::inherit())
        .output()?;
    let listed: Vec<Value> = serde_json::from_slice(&output.stdout)?;
    let mut mutants =
        listed.iter().map(read).collect::<Option<Vec<_>>>().ok_or("unreadable list of mutants")?;
    mutants.sort_by(|a, b| (&a.file, a.bytes.start).cmp(&(&b.file, b.bytes.start)));
    let mut seen = HashMap::new();
    for mutant in &mut mutants {
        let count = seen.entry(mutant.name.clone()).and_modify(|count| *count += 1).or_insert(1);
        if *count > 1 {
            mutant.name += &format!(" #{count}");
        }
    }
    Ok(mutants)
}

fn read(listed: &Value) -> Option<Mutant> {
    let text = |field: &str| listed[field].as_str().map(str::to_owned);
    let file = text("file")?;
    let source = fs::read_to_string(&file).ok()?;
    let mut hasher = DefaultHasher::new();
    bytes(&source, &listed["function"]["span"]).map_or(&*source, |range| &source[range]).hash(&mut hasher);
    Some(Mutant {
        package: text("package")?,
        line: listed["span"]["start"]["line"].as_u64()?,
        column: listed["span"]["start"]["column"].as_u64()?,
        genre: text("genre")?,
        bytes: bytes(&source, &listed["span"])?,
        replacement: text("replacement")?,
        name: format!("{file}: {}", text("name")?.split_once(": ")?.1.replace('\n', " ")),
        digest: hasher.finish(),
        fate: None,
        file,
    })
}

/// cargo-mutants counts lines and characters, from one.
fn bytes(source: &str, span: &Value) -> Option<Range<usize>> {
    let offset = |place: &Value| {
        let (line, column) = (place["line"].as_u64()? as usize, place["column"].as_u64()? as usize);
        let start: usize = source.split_inclusive('\n').take(line - 1).map(str::len).sum();
        Some(start + source[start..].char_indices().nth(column - 1)?.0)
    };
    Some(offset(&span["start"])?..offset(&span["end"])?)
}
