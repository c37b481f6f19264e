//! Everything that a seed determines: randomness, the clocks and the machines. Each thread has its own.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use counterfoil_ledger::Session;
use counterfoil_ledger::remote::SIMULATED_TRANSPORT;
use counterfoil_local::Home;
use counterfoil_local::outside::{SIMULATOR, Simulator};
use jiff::{SignedDuration, Timestamp};
use tempfile::TempDir;

use super::commands::Record;
use super::network::Server;
use super::power::Unsynced;

/// Long before any real file's time, so that those cannot affect a trace.
const EPOCH: Timestamp = Timestamp::constant(1_200_000_000, 0);

thread_local! {
    static WORLD: RefCell<Option<World>> = const { RefCell::new(None) };
}

/// A fault that nothing is meant to survive. It shows that the audit can fail.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Flaw {
    RemoteTakesAnyPush,
    DiskIgnoresSyncs,
    OutboxIsLost,
    IndexIsEdited,
}

#[derive(Default)]
pub(super) struct Machine {
    pub dir: PathBuf,
    pub skew: SignedDuration,
    pub is_partitioned: bool,
    /// Processes that are between commands, and whose view has become stale.
    pub idle: Vec<Session>,
    pub unsynced: Unsynced,
}

pub(super) struct World {
    state: u64,
    time: Timestamp,
    pub flaw: Option<Flaw>,
    /// No faults are injected.
    pub faults_disabled: bool,
    pub machines: Vec<Machine>,
    /// The machines that are in the middle of a command. The last one is running.
    pub running: Vec<usize>,
    pub server: Server,
    /// The next process to reach this step crashes there.
    pub crash_at: Option<&'static str>,
    pub steps: Vec<&'static str>,
    pub records: Vec<Record>,
    pub trace: Vec<String>,
    pub tally: BTreeMap<String, u64>,
    scratch: TempDir,
}

pub(super) fn with<T>(work: impl FnOnce(&mut World) -> T) -> T {
    WORLD.with_borrow_mut(|world| work(world.as_mut().unwrap()))
}

impl World {
    /// Every third seed has one machine and no remote.
    pub fn new(seed: u64, flaw: Option<Flaw>) -> Self {
        let scratch = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let machine =
            |number: u64| Machine { dir: scratch.path().join(number.to_string()), ..Machine::default() };
        Self {
            state: seed,
            time: EPOCH,
            flaw,
            faults_disabled: true,
            machines: (0..=seed % 3).map(machine).collect(),
            running: Vec::new(),
            server: Server::default(),
            crash_at: None,
            steps: Vec::new(),
            records: Vec::new(),
            trace: Vec::new(),
            tally: BTreeMap::new(),
            scratch,
        }
    }

    pub fn during(
        self,
        work: impl FnOnce() -> Result<(), String> + std::panic::UnwindSafe,
    ) -> (Self, Result<(), String>) {
        WORLD.set(Some(self));
        SIMULATOR.set(Some(&SIMULATED));
        SIMULATED_TRANSPORT.set(Some(super::network::transport));
        let result = std::panic::catch_unwind(work).unwrap_or_else(|_| Err("it panicked".into()));
        SIMULATOR.set(None);
        SIMULATED_TRANSPORT.set(None);
        (WORLD.take().unwrap(), result)
    }

    pub fn home(&self) -> Home {
        Home { dir: self.scratch.path().join("home"), cache: self.scratch.path().join("cache") }
    }

    pub fn is_shared(&self) -> bool {
        self.machines.len() > 1
    }

    pub fn machine(&mut self) -> &mut Machine {
        &mut self.machines[*self.running.last().unwrap()]
    }

    /// SplitMix64, written out so that no upgrade changes what a seed means.
    fn next(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ (self.state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.next() % limit as u64) as usize
    }

    /// Whether a fault occurs now, with a probability of one in `times`.
    pub(crate) fn fault_occurs(&mut self, times: usize) -> bool {
        !self.faults_disabled && self.below(times) == 0
    }

    pub fn advance_time(&mut self, length: Duration) {
        self.time += length;
    }

    pub fn count(&mut self, what: &str) {
        *self.tally.entry(what.into()).or_default() += 1;
    }

    pub fn log(&mut self, what: &str) {
        self.trace.push(format!("{:?} {what}", self.running));
    }

    pub fn count_and_log(&mut self, what: &str) {
        self.count(what);
        self.log(what);
    }

    pub(crate) fn maybe_jump_clock(&mut self) {
        if self.fault_occurs(25) {
            let most = [2, 600, 40 * 86_400][self.below(3)];
            self.machine().skew = SignedDuration::from_secs(self.below(2 * most) as i64 - most as i64);
            self.count_and_log("clock jump");
        }
    }
}

/// The simulated clock, randomness and power supply.
const SIMULATED: Simulator = Simulator {
    now: || {
        with(|world| {
            world.advance_time(Duration::from_millis(1));
            world.time + world.machine().skew
        })
    },
    sleep: |length| with(|world| world.advance_time(length)),
    fill: |bytes| with(|world| bytes.fill_with(|| world.next() as u8)),
    step: super::power::step,
    at_risk: super::power::at_risk,
    synced: super::power::synced,
};
