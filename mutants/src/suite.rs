//! Runs a package's tests, one process each: first with no mutant, to learn which test reaches which site.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use crate::Result;
use crate::list::Fate;
use crate::scratch::Scratch;

/// It does no I/O, so its mutants need not be confined.
const PURE_PACKAGE: &str = "counterfoil-model";
/// These fetch packages, and take minutes.
const SKIPPED: &str = "real_projects";
const NEARBY_MUTANTS: usize = 15;
const BASELINE_LIMIT: Duration = Duration::from_secs(120);
/// A longer gap between two looks at a test means that the whole run was stopped.
const LONGEST_TICK: Duration = Duration::from_millis(50);
const TEST_FAILED: i32 = 101;

struct Test {
    binary: PathBuf,
    name: String,
    took: Duration,
    reaches: BTreeSet<usize>,
}

pub struct Suite<'a> {
    scratch: &'a Scratch,
    tests: Vec<Test>,
    /// How many tests reach each site.
    visitors: HashMap<usize, u32>,
    /// How often each test has caught a mutant of each file.
    catches: HashMap<(String, String), u32>,
}

impl<'a> Suite<'a> {
    pub fn baseline(scratch: &'a Scratch, binaries: &[PathBuf]) -> Result<Self> {
        let mut suite =
            Self { scratch, tests: Vec::new(), visitors: HashMap::new(), catches: HashMap::new() };
        let reached = scratch.dir.join("switch/reached");
        fs::write(scratch.dir.join("switch/active"), "")?;
        for binary in binaries {
            let listed = Command::new(binary).args(["--list", "--skip", SKIPPED]).output()?.stdout;
            for name in String::from_utf8(listed)?.lines().filter_map(|line| line.strip_suffix(": test")) {
                fs::write(&reached, "")?;
                let (Fate::Survived, took) = suite.run(binary, name, BASELINE_LIMIT)? else {
                    return Err(format!("{name} fails with no mutant").into());
                };
                let reaches: BTreeSet<_> =
                    fs::read_to_string(&reached)?.lines().flat_map(str::parse).collect();
                reaches.iter().for_each(|site| *suite.visitors.entry(*site).or_default() += 1);
                suite.tests.push(Test { binary: binary.clone(), name: name.to_owned(), took, reaches });
            }
        }
        Ok(suite)
    }

    /// Runs the tests that reach the site, likeliest for their cost first, until one fails or the budget is spent.
    pub fn try_switched(&mut self, number: usize, site: usize, file: &str, budget: Duration) -> Result<Fate> {
        fs::write(self.scratch.dir.join("switch/active"), number.to_string())?;
        let key = |test: &Test| (file.to_owned(), test.name.clone());
        let mut tests: Vec<_> = self.tests.iter().filter(|test| test.reaches.contains(&site)).collect();
        tests.sort_by_cached_key(|test| {
            let catches = self.catches.get(&key(test)).map_or(1.0, |count| f64::from(1 + count).sqrt());
            Reverse((self.focus(test, site) * catches / test.took.as_secs_f64() * 1e9) as u64)
        });
        let mut spent = Duration::ZERO;
        for test in tests {
            if !spent.is_zero() && spent + test.took > budget {
                continue;
            }
            spent += test.took;
            if let Some(fate) = self.failure(test)? {
                *self.catches.entry(key(test)).or_default() += 1;
                return Ok(fate);
            }
        }
        // Only a whole trial may say that a mutant survives.
        Ok(if budget == Duration::MAX { Fate::Survived } else { Fate::NotTried })
    }

    /// For a mutant that is built in. Any test may reach it, so all run: those of its module first, then the quickest.
    pub fn try_built(&self, file: &str) -> Result<Fate> {
        let module = file.split(['/', '.']).nth(3).unwrap_or_default();
        let mut tests: Vec<_> = self.tests.iter().collect();
        tests.sort_by_key(|test| (!test.name.starts_with(module), test.took));
        let failure = tests.into_iter().find_map(|test| self.failure(test).transpose());
        failure.unwrap_or(Ok(Fate::Survived))
    }

    /// A busy machine or a pause can fail a test once. Only the second failure counts.
    fn failure(&self, test: &Test) -> Result<Option<Fate>> {
        let limit = test.took * 4 + Duration::from_millis(500);
        if self.run(&test.binary, &test.name, limit)?.0 == Fate::Survived {
            return Ok(None);
        }
        Ok(Some(self.run(&test.binary, &test.name, limit * 2)?.0).filter(|fate| *fate != Fate::Survived))
    }

    /// A test is about a site if it reaches sites nearby that few others do.
    fn focus(&self, test: &Test, site: usize) -> f64 {
        let nearby = test.reaches.range(site.saturating_sub(NEARBY_MUTANTS)..site + NEARBY_MUTANTS);
        nearby.map(|other| f64::from(self.visitors[other]).powi(-2) / (3 + other.abs_diff(site)) as f64).sum()
    }

    fn run(&self, binary: &Path, name: &str, limit: Duration) -> Result<(Fate, Duration)> {
        let tmp = self.scratch.dir.join("tmp");
        let mut command = Command::new("prlimit");
        command.args(["--core=0", "--data=1000000000"]);
        if self.scratch.package != PURE_PACKAGE {
            command
                .arg(env::current_dir()?.join("mutants/confine"))
                .arg(self.scratch.dir.join("switch"))
                .arg(&tmp);
        }
        command.arg(binary).args(["--exact", name]).current_dir(&tmp).env_clear();
        command.env("PATH", env::var("PATH")?).env("HOME", tmp.join("home")).env("TMPDIR", &tmp);
        command.env("PROPTEST_MAX_SHRINK_ITERS", "0");
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let mut took = Duration::ZERO;
        while took < limit {
            let tick = Instant::now();
            thread::sleep((took / 8).clamp(Duration::from_micros(500), LONGEST_TICK / 4));
            took += tick.elapsed().min(LONGEST_TICK);
            if let Some(status) = child.try_wait()? {
                return match status.code() {
                    Some(0) => Ok((Fate::Survived, took)),
                    // A signal, such as the abort when stack or memory runs out.
                    Some(TEST_FAILED | 129..) | None => Ok((Fate::Caught, took)),
                    Some(_) => Err(format!("{name} could not be started: {status}").into()),
                };
            }
        }
        child.kill()?;
        child.wait()?;
        Ok((Fate::TimedOut, took))
    }
}
