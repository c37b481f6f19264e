//! `foil audit` without the rest of `foil`, for scoring the rules: `mimic audit [--json] PATH…`.

use std::path::PathBuf;
use std::process::ExitCode;

use counterfoil_audit::{Conclusion, Disk, Evidence, audit};

fn main() -> Result<ExitCode, serde_json::Error> {
    let (flags, paths): (Vec<_>, Vec<_>) = std::env::args_os().skip(2).partition(|word| word == "--json");
    let paths: Vec<_> = paths.into_iter().map(PathBuf::from).collect();
    let report = audit(&paths, Evidence { workspace: Some(&Disk), ledger: None });
    let output = if flags.is_empty() { report.text(usize::MAX) } else { serde_json::to_string(&report)? };
    println!("{}", output.trim_end());
    Ok(ExitCode::from(match report.conclusion() {
        Conclusion::Clean => 0,
        Conclusion::Findings => 1,
        Conclusion::CannotTell => 3,
    }))
}
