//! What is known of mutants: the fates that runs have saved, and the survivors that `explained.txt` accounts for.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::io::Write;

use crate::Result;
use crate::list::{Fate, Mutant};

/// Only ever appended to. A mutant's last line counts.
const FATES: &str = "target/mutants/fates.tsv";
const EXPLAINED: &str = "mutants/explained.txt";

pub fn save(mutant: &Mutant) -> Result<()> {
    let Some(fate) = mutant.fate else { return Ok(()) };
    let line = format!("{}\t{}\t{fate:?}\n", mutant.name, mutant.digest);
    Ok(File::options().create(true).append(true).open(FATES)?.write_all(line.as_bytes())?)
}

/// Takes over every saved fate that more tests could not change.
pub fn resume(mutants: &mut [Mutant]) -> Result<()> {
    let saved = fs::read_to_string(FATES).unwrap_or_default();
    let saved: HashMap<_, _> = saved.lines().filter_map(|line| line.rsplit_once('\t')).collect();
    for mutant in mutants.iter_mut() {
        let last = saved.get(&*format!("{}\t{}", mutant.name, mutant.digest));
        let fates = [Fate::Caught, Fate::TimedOut, Fate::DoesNotCompile, Fate::Survived];
        mutant.fate = fates.into_iter().find(|fate| last == Some(&&*format!("{fate:?}")));
    }
    explain(mutants)?;
    mutants.iter_mut().for_each(|mutant| mutant.fate = mutant.fate.filter(|fate| *fate != Fate::Survived));
    Ok(())
}

pub fn explain(mutants: &mut [Mutant]) -> Result<()> {
    let explained = fs::read_to_string(EXPLAINED)?;
    let explained: HashSet<_> = explained.lines().collect();
    for mutant in mutants.iter_mut().filter(|mutant| explained.contains(&*mutant.name)) {
        match mutant.fate {
            Some(Fate::Survived) => mutant.fate = Some(Fate::Explained),
            Some(Fate::Caught) => eprintln!("caught, so take it out of {EXPLAINED}: {}", mutant.name),
            _ => {}
        }
    }
    Ok(())
}

/// Prints the survivors and the untried, and the count of each fate in each top module.
pub fn report(mutants: &[Mutant]) {
    let mut areas: BTreeMap<String, BTreeMap<Fate, usize>> = BTreeMap::new();
    for (mutant, fate) in mutants.iter().filter_map(|mutant| Some((mutant, mutant.fate?))) {
        if matches!(fate, Fate::Survived | Fate::NotTried) {
            println!("{fate:?} {mutant}");
        }
        let area = mutant.file.split('/').take(4).collect::<Vec<_>>().join("/");
        *areas.entry(area).or_default().entry(fate).or_default() += 1;
    }
    areas.iter().for_each(|(area, counts)| println!("{area:32} {counts:?}"));
}
