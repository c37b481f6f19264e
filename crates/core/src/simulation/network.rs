//! An in-memory remote behind an unreliable connection. While one machine waits for it, others run.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use counterfoil_ledger::remote::{PushFailure, RemoteError, RemoteErrorKind, RemoteRefs, Transport};
use counterfoil_local::{RepoPaths, paths};
use gix::ObjectId;
use gix::objs::{Find, ObjectRef};

use super::world::{Flaw, with};
use super::{commands, power};

#[derive(Default)]
pub(super) struct Server {
    pub tip: Option<String>,
    others: BTreeMap<String, String>,
    /// Each object's file, and the objects that it names. A commit's parent is the last.
    objects: BTreeMap<ObjectId, (Vec<u8>, Vec<ObjectId>)>,
    /// Pushes that their senders have given up on, but that may still arrive.
    delayed: Vec<String>,
}

struct SimulatedTransport {
    objects: PathBuf,
}

pub fn transport(paths: &RepoPaths) -> Rc<dyn Transport> {
    Rc::new(SimulatedTransport { objects: paths.ledger().join("objects") })
}

fn id(hex: &str) -> ObjectId {
    ObjectId::from_hex(hex.as_bytes()).unwrap()
}

fn failure(code: RemoteErrorKind, may_have_arrived: bool) -> PushFailure {
    PushFailure { error: RemoteError::new(code, format!("{code:?}")), may_have_arrived }
}

impl Server {
    /// Moves the ref if that is a fast-forward.
    fn fast_forward(&mut self, tip: &str) -> bool {
        let mut line = std::iter::successors(Some(id(tip)), |commit| self.objects[commit].1.get(1).copied());
        let follows = self.tip.as_deref().is_none_or(|held| line.any(|commit| commit == id(held)));
        follows.then(|| self.tip = Some(tip.into())).is_some()
    }
}

impl SimulatedTransport {
    fn path(&self, id: ObjectId) -> PathBuf {
        let hex = id.to_string();
        self.objects.join(&hex[..2]).join(&hex[2..])
    }

    /// Simulates the latency of a call, and everything that can happen during it.
    fn connect(&self) -> Result<(), PushFailure> {
        if with(|world| world.fault_occurs(4)) {
            commands::run_one();
        }
        with(|world| {
            let milliseconds = if world.fault_occurs(20) { 4000 } else { 20 + world.below(100) };
            world.advance_time(Duration::from_millis(milliseconds as u64));
            world.maybe_jump_clock();
            if (world.faults_disabled || world.below(2) == 0)
                && let Some(tip) = world.server.delayed.pop()
                && world.server.fast_forward(&tip)
            {
                world.count_and_log("push arrived late");
            }
            let is_down = world.machine().is_partitioned || world.fault_occurs(20);
            if is_down { Err(failure(RemoteErrorKind::Offline, false)) } else { Ok(()) }
        })
    }

    fn upload(&self, server: &mut Server, commit: &str) {
        let (store, mut wanted) =
            (gix::odb::at(&self.objects, gix::hash::Kind::Sha1).unwrap(), vec![id(commit)]);
        while let Some(next) = wanted.pop() {
            if server.objects.contains_key(&next) {
                continue;
            }
            let named = match store.try_find(&next, &mut Vec::new()).unwrap().unwrap().decode().unwrap() {
                ObjectRef::Commit(commit) => [commit.tree()].into_iter().chain(commit.parents()).collect(),
                ObjectRef::Tree(tree) => tree.entries.iter().map(|entry| entry.oid.into()).collect(),
                _ => Vec::new(),
            };
            wanted.extend(&named);
            server.objects.insert(next, (fs::read(self.path(next)).unwrap(), named));
        }
    }
}

impl Transport for SimulatedTransport {
    /// Like git, it assumes that an existing file has the right object.
    fn fetch(&self) -> Result<RemoteRefs, RemoteError> {
        self.connect().map_err(|failure| failure.error)?;
        let held = paths::read_ref(self.objects.parent().unwrap(), "refs/heads/ledger");
        let seen = with(|world| {
            let server = &world.server;
            let mut wanted: Vec<ObjectId> = server.tip.iter().map(|tip| id(tip)).collect();
            let mut sent = std::collections::BTreeSet::from_iter(held.as_deref().map(id));
            while let Some(next) = wanted.pop() {
                if sent.insert(next) {
                    let (path, (file, named)) = (self.path(next), &server.objects[&next]);
                    if !path.exists() {
                        fs::create_dir_all(path.parent().unwrap())
                            .and_then(|()| fs::write(path, file))
                            .unwrap();
                    }
                    wanted.extend(named);
                }
            }
            RemoteRefs { tip: server.tip.clone(), others: server.others.clone().into_iter().collect() }
        });
        power::step("take in a fetch");
        Ok(seen)
    }

    fn push(&self, tip: &str, spent: &[String]) -> Result<(), PushFailure> {
        power::step("push");
        self.connect()?;
        with(|world| {
            self.upload(&mut world.server, tip);
            if world.fault_occurs(8) {
                world.log("push broke off");
                if world.below(2) == 0 {
                    world.server.delayed.push(tip.into());
                }
                world.machine().is_partitioned = world.below(3) == 0;
                return Err(failure(RemoteErrorKind::Offline, true));
            }
            world.server.others.retain(|name, _| !spent.contains(name));
            if world.flaw == Some(Flaw::RemoteTakesAnyPush) {
                world.server.tip = None;
            }
            if !world.server.fast_forward(tip) {
                world.count_and_log("push lost a race");
                return Err(failure(RemoteErrorKind::Contended, false));
            }
            if world.fault_occurs(8) {
                world.count_and_log("push arrived unheard");
                world.machine().is_partitioned = world.below(3) == 0;
                return Err(failure(RemoteErrorKind::Offline, true));
            }
            Ok(())
        })
    }

    fn update_refs(&self, refs: &[(String, Option<String>)]) -> Result<(), PushFailure> {
        self.connect()?;
        with(|world| {
            for (name, commit) in refs {
                world.server.others.remove(name);
                world.server.others.extend(commit.clone().map(|commit| (name.clone(), commit)));
            }
        });
        Ok(())
    }

    fn pins(&self) -> Result<Vec<String>, RemoteError> {
        Ok(Vec::new())
    }

    fn push_pin(&self, _: &str, _: &str) -> Result<(), PushFailure> {
        self.connect()
    }
}
