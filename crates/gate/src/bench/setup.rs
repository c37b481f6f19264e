//! Brings the slot to a version after policy `setup`, which runs only if no snapshot has the same inputs.

use std::fs::File;
use std::io::{self, Read};
use std::time::SystemTime;

use counterfoil_model::text;
use counterfoil_model::verdict::Run;

use super::caches::Family;
use super::logins::Logins;
use super::{Bench, Request, is_trusted};
use crate::error::At;
use crate::listing::LINK;
use crate::setup_inputs::{Inputs, Seen, Subject, Watch};
use crate::slot::{Author, Snapshot};
use crate::version::Version;
use crate::{Error, shell};

/// uv builds a project again only if one of these has a new time.
const PYTHON_BUILD_FILES: [&str; 3] = ["pyproject.toml", "setup.cfg", "setup.py"];

pub(super) struct Prepared {
    /// The snapshot that the slot now equals, if there is one.
    pub(super) start: Option<Snapshot>,
    pub(super) failed: Option<Failed>,
}

pub(super) struct Failed {
    pub(super) run: Run,
    pub(super) advice: Option<String>,
}

struct Succeeded {
    seen: Option<Seen>,
    left_running: Vec<String>,
}

/// The version to set up.
#[derive(Clone, Copy)]
struct Target<'t> {
    version: &'t Version,
    place: &'t str,
    is_secret: bool,
}

impl<'a> Bench<'a> {
    pub(super) fn prepare(&mut self, request: &Request, family: &Family) -> Result<Prepared, Error> {
        let Request { version, place, is_secret, .. } = *request;
        let (mut start, mut fits) = self.choose(version, family)?;
        // The base goes first: it alone gets the logins, and what it installs serves later attempts too.
        if let Some(base) = self.base.clone().filter(|_| !fits && !is_trusted(version)) {
            if let (start, false) = self.choose(&base, family)? {
                self.set_up(Target { version: &base, place: "the base", is_secret: false }, start, true)?;
            }
            (start, fits) = self.choose(version, family)?;
        }
        if fits {
            let is_whole;
            (start, is_whole) = self.restore(start)?;
            if is_whole || self.setup_command().is_none() {
                return Ok(Prepared { start: Some(start), failed: None });
            }
        }
        // Where the version's own files displaced part of a snapshot, the result serves no other version.
        let may_save = !is_secret && (!fits || start.inputs.is_none());
        let start = if start.author == Author::Landed { start } else { Snapshot::empty(&start.surroundings) };
        self.set_up(Target { version, place, is_secret }, start, may_save)
    }

    /// For a slot that is used once.
    pub(super) fn prepare_once(&mut self, version: &Version, place: &str) -> Result<Option<Failed>, Error> {
        self.hold(version)?;
        let empty = Snapshot::empty(&self.surroundings()?.digest);
        Ok(self.set_up(Target { version, place, is_secret: false }, empty, false)?.failed)
    }

    fn setup_command(&self) -> Option<&'a str> {
        self.gate.rules.setup.as_deref().filter(|setup| !setup.trim().is_empty())
    }

    /// Holds the version, and finds where to start. True if `setup` need not run on that.
    fn choose(&mut self, version: &Version, family: &Family) -> Result<(Snapshot, bool), Error> {
        let (surroundings, tree) = (self.surroundings()?, self.tree(version)?);
        self.hold(version)?;
        let subject = Subject { files: self.loaded().files(), tree: &tree, tools: &surroundings.tools };
        let has_setup = self.setup_command().is_some();
        let fits = |snapshot: &Snapshot| {
            snapshot.inputs.as_ref().map_or(!has_setup, |inputs| inputs.are_unchanged_in(&subject))
        };
        Ok(self.snapshots.choose(&surroundings.digest, &family.name, &fits))
    }

    /// Runs `setup` on the held version, with the caches of `start`.
    fn set_up(&mut self, target: Target, start: Snapshot, may_save: bool) -> Result<Prepared, Error> {
        let (mut snapshot, _) = self.restore(start.only_caches())?;
        let Some(command) = self.setup_command() else { return Ok(Prepared { start: None, failed: None }) };
        if may_save {
            self.loaded().spare_git_rereading()?;
        }
        if snapshot.inputs.is_some() {
            self.touch_build_files()?;
        }
        let ran = self.run_setup(target, command)?;
        let (loaded, _, host) = self.parts();
        loaded.restore_tracked(host)?;
        let Succeeded { seen, left_running } = match ran {
            Ok(succeeded) => succeeded,
            Err(failed) => return Ok(Prepared { start: None, failed: Some(failed) }),
        };
        let work = self.slot.work();
        if snapshot.inputs.as_ref().is_some_and(|earlier| earlier.has_stale_copy(&work)) {
            // It took the copy of an older version for installed. Without caches it cannot.
            return self.set_up(target, Snapshot::empty(&snapshot.surroundings), may_save);
        }
        if !may_save {
            return Ok(Prepared { start: None, failed: None });
        }

        let (tools, tree, rules) = (self.surroundings()?.tools, self.tree(target.version)?, &self.gate.rules);
        let (loaded, snapshots, _) = self.parts();
        if snapshots.fill(&mut snapshot, loaded, true).is_err() {
            // The run can go on without a snapshot. A full disk may be the cause, so free what was copied.
            let _ = snapshots.collect();
            return Ok(Prepared { start: None, failed: None });
        }
        let subject = Subject { files: loaded.files(), tree: &tree, tools: &tools };
        let mut inputs = Inputs::of(rules, &subject, seen, snapshot.inputs.as_ref())?;
        inputs.find_copies(&work, loaded.files(), &snapshots.cached_files(&snapshot)?);
        (snapshot.inputs, snapshot.left_running, snapshot.tree) = (Some(inputs), left_running, tree);
        snapshot.author = if is_trusted(target.version) { Author::Landed } else { Author::UnlandedSetup };
        snapshots.add(snapshot.clone())?;
        Ok(Prepared { start: Some(snapshot), failed: None })
    }

    fn run_setup(&mut self, target: Target, command: &str) -> Result<Result<Succeeded, Failed>, Error> {
        let logins = Logins::of(&self.gate.rules, is_trusted(target.version));
        let mut variables = self.scrubbed()?;
        variables.extend(logins.variables.clone());
        // A server keeps the descriptors that it inherits, and is known by this one.
        let (mut names, file) = self.scratch_file()?;
        let script = format!(
            "{} 9>>{file}; status=$?
            for process in /proc/[0-9]*; do
                [ $process/fd/9 -ef {file} ] && read -r name <$process/comm && echo \"$name\" >>{file}
            done 2>/dev/null
            exit $status",
            self.bash_line(&shell::arguments(command))
        );
        let what = format!("setup `{command}`");
        let mut launch = self.launch(&what, target.place, ["-c".to_owned(), script], variables)?;
        launch.secrets = launch.secrets.and(logins.secrets.clone());
        launch.is_quiet = target.is_secret || logins.are_given;
        let started = names.as_file().metadata().and_then(|about| about.modified()).at(names.path())?;

        let home = self.slot.private().join("home");
        logins.put_into(&home)?;
        let mut watch = Watch::start(&self.slot.work(), self.loaded().files());
        let ended = self.execute(&launch, &mut |_, _| watch.iter_mut().for_each(Watch::poll));
        let seen = watch.and_then(Watch::finish);
        let seen = seen.map(|seen| seen.with_hard_links(&self.slot.work(), self.loaded().files()));
        if logins.are_given {
            logins.take_from(&home, &self.loaded().changed_since(started, false)?)?;
        }
        let ended = ended?;
        if !ended.outcome.success() {
            let run = self.record(&ended.outcome, ended.colour(), target.is_secret)?;
            let advice = logins.advice(&self.gate.rules, command, &run.output).or(ended.advice);
            return Ok(Err(Failed { run, advice }));
        }
        let listed = io::read_to_string(names.by_ref().take(1000)).unwrap_or_default();
        let mut left_running: Vec<_> = listed.lines().map(|name| text::one_line(name, 40)).collect();
        left_running.dedup();
        Ok(Ok(Succeeded { seen, left_running }))
    }

    /// Keeps a check that installs the project itself from getting an older version's build.
    pub(super) fn prepare_to_install(&self, command: &str) -> Result<(), Error> {
        let has = |wanted| command.split_whitespace().any(|word| word == wanted);
        if has("uv") && (has("install") || has("--no-editable")) { self.touch_build_files() } else { Ok(()) }
    }

    fn touch_build_files(&self) -> Result<(), Error> {
        let files = self.loaded().files().iter().filter(|(_, entry)| entry.mode != LINK);
        let paths = files.filter_map(|(path, _)| Some(self.slot.work().join(str::from_utf8(path).ok()?)));
        paths.filter(|path| PYTHON_BUILD_FILES.iter().any(|name| path.ends_with(name))).try_for_each(|path| {
            File::open(&path).and_then(|file| file.set_modified(SystemTime::now())).at(&path)
        })
    }
}
