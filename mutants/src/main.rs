//! Runs cargo-mutants' mutants from one build, in which each sits behind a switch. See `docs/testing.md`.
#![allow(clippy::disallowed_methods, reason = "this tool is no part of the product")]

mod list;
mod record;
mod scratch;
mod site;
mod suite;
mod weave;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::Duration;

use list::{Fate, Mutant};
use scratch::Scratch;
use suite::Suite;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(2)
    })
}

fn run() -> Result<ExitCode> {
    let (mut resume, mut budget, mut globs) = (false, Duration::MAX, Vec::new());
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match &*argument {
            "--resume" => resume = true,
            "--quick" => budget = Duration::from_millis(arguments.next().unwrap_or_default().parse()?),
            _ => globs.push(argument),
        }
    }
    let mut mutants = list::list(&globs)?;
    if mutants.is_empty() {
        return Err("no mutant is in those files".into());
    }
    if resume {
        record::resume(&mut mutants)?;
    }
    let packages = mutants.chunk_by_mut(|a, b| a.package == b.package);
    let packages: Vec<_> = packages.map(|mutants| (Scratch::new(&mutants[0].package), mutants)).collect();
    for (scratch, mutants) in packages {
        try_package(&scratch?, mutants, budget)?;
    }
    record::explain(&mut mutants)?;
    record::report(&mutants);
    let is_open = |mutant: &Mutant| matches!(mutant.fate, None | Some(Fate::NotTried | Fate::Survived));
    Ok(ExitCode::from(u8::from(mutants.iter().any(is_open))))
}

fn try_package(scratch: &Scratch, mutants: &mut [Mutant], budget: Duration) -> Result<()> {
    if mutants.iter().all(|mutant| mutant.fate.is_some()) {
        return Ok(());
    }
    let built = scratch.build(mutants)?;
    let sites: BTreeMap<_, _> =
        built.sites.iter().flat_map(|at| at.iter().map(|number| (*number, at[0]))).collect();
    eprintln!("{}: trying {} mutants behind switches", scratch.package, sites.len());
    let mut suite = Suite::baseline(scratch, &built.binaries)?;
    for (number, site) in sites {
        let fate = suite.try_switched(number, site, &mutants[number].file, budget)?;
        settle(&mut mutants[number], fate)?;
    }
    if budget < Duration::MAX {
        return Ok(());
    }
    for mutant in mutants.iter_mut().filter(|mutant| mutant.fate == Some(Fate::NotTried)) {
        let fate =
            if scratch.build_alone(mutant)? { suite.try_built(&mutant.file)? } else { Fate::DoesNotCompile };
        settle(mutant, fate)?;
    }
    Ok(())
}

fn settle(mutant: &mut Mutant, fate: Fate) -> Result<()> {
    if fate == Fate::Survived {
        eprintln!("survived: {mutant}");
    }
    mutant.fate = Some(fate);
    record::save(mutant)
}
