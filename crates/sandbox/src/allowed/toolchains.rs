//! Finds the toolchains that a job needs, from its program, its `PATH` and the paths in its variables.
//!
//! A job's arguments open nothing, since whoever files an order writes those. Neither does anything in a folder
//! that jobs can write to: a link that one left there could lead anywhere.

use std::collections::BTreeSet;
use std::fs::{self, DirEntry};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use counterfoil_model::text::credentials;

use super::{Allowed, is_too_broad, system};
use crate::entries;
use crate::process::Job;
use crate::user_env::UserEnv;

const PROGRAM_FOLDERS: &[&str] = &["bin", ".bin", "condabin", "sbin", "shims"];

/// What programs need from next to their folder. The rest of an unknown prefix may be someone's project.
const SUPPORT_FILES: &[&str] = &["include", "lib", "lib32", "lib64", "libexec", "pyvenv.cfg", "share"];

/// Any of these shows that a folder is one installation and nothing else.
const INSTALLATION_MARKERS: &[&str] = &[
    "Cellar",             // Homebrew
    "bin/cache/dart-sdk", // Flutter
    "bin/m2.conf",        // Maven
    "conda-meta",         // conda
    "host/fxr",           // .NET
    "jre/lib/rt.jar",     // Java 8
    "lib/jrt-fs.jar",     // Java 9 and later
    "pkg/tool",           // Go
];

/// Where an installation keeps its user's credentials and variables, its servers' data and other projects' environments.
/// The first of each pair is the marker of that kind of installation.
const PRIVATE_FILES: &[(&str, &[&str])] = &[
    ("", &[".env", ".npmrc", "etc/npmrc", "pip.conf"]),
    ("Cellar", &["var"]),
    ("conda-meta", &[".condarc", "conda-meta/state", "envs", "etc/conda", "var"]),
    ("shims", &["vars"]),
];

/// Where version managers keep their installations, and how many folders deep.
const VERSIONS: &[(&str, usize)] =
    &[("installs", 2), ("node-versions", 2), ("tools/image", 2), ("versions", 1), ("versions/node", 1)];

/// A larger program is not a hand-written script.
const MAX_SCRIPT_BYTES: u64 = 64 << 10;

/// `untrusted` lists canonical paths.
pub(crate) fn of(job: &Job, programs: &[PathBuf], user: &UserEnv, untrusted: &[PathBuf]) -> Allowed {
    let mut search = Search { user, untrusted, found: Allowed::default(), seen: BTreeSet::new() };
    search.found.readable = crate::environment::shared_paths(user);
    for file in programs.iter().map(PathBuf::as_path).chain([Path::new(&job.program)]) {
        search.add_named_program(file);
    }
    for (name, value) in &job.env {
        for path in std::env::split_paths(value).filter(|path| path.is_absolute()) {
            match path {
                folder if name == "PATH" => search.add_programs_in(&folder),
                file if is_program(&file) => search.add_named_program(&file),
                other => search.open(other),
            }
        }
    }
    let mut found = search.found;
    let folders = found.readable.iter().filter(|path| !is_in_system(path) && path.is_dir());
    for prefix in folders.flat_map(|folder| installations_in(folder)) {
        let kinds = PRIVATE_FILES.iter().filter(|(marker, _)| prefix.join(marker).exists());
        found.hidden.extend(kinds.flat_map(|(_, names)| *names).map(|name| prefix.join(name)));
    }
    found
}

/// The folder itself, and each version if it is a version manager's.
fn installations_in(folder: &Path) -> Vec<PathBuf> {
    let below = |folders: Vec<PathBuf>, _| {
        folders.iter().flat_map(|above| entries(above)).map(|entry| entry.path()).collect()
    };
    let versions =
        VERSIONS.iter().flat_map(|(place, depth)| (0..*depth).fold(vec![folder.join(place)], below));
    versions.chain([folder.to_owned()]).collect()
}

struct Search<'a> {
    user: &'a UserEnv,
    untrusted: &'a [PathBuf],
    found: Allowed,
    seen: BTreeSet<PathBuf>,
}

impl Search<'_> {
    /// The canonical path, unless it or one of its parents is in an untrusted folder.
    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        let canonical = path.canonicalize().ok().filter(|_| path.is_absolute())?;
        let is_untrusted = |place: &Path| self.untrusted.iter().any(|folder| place.starts_with(folder));
        let mut parents = path.ancestors().skip(1).filter_map(|above| above.canonicalize().ok());
        let passes_untrusted = canonical != path && parents.any(|above| is_untrusted(&above));
        (!is_untrusted(&canonical) && !passes_untrusted).then_some(canonical)
    }

    fn open(&mut self, path: PathBuf) {
        if self.resolve(&path).is_some_and(|real| !real.is_dir() || !is_too_broad(&real, self.user)) {
            self.found.readable.push(path);
        }
    }

    /// The Python of a virtual environment is a link out of it, and still needs the files around the link.
    fn add_named_program(&mut self, file: &Path) {
        self.add_program(file);
        if let Some(folder) = file.parent().filter(|it| is_program_folder(it) && !is_in_system(it)) {
            self.add_programs_in(folder);
        }
    }

    /// One program, which may be a link into an installation elsewhere.
    fn add_program(&mut self, file: &Path) {
        if is_in_system(file) && file.canonicalize().is_ok_and(|canonical| is_in_system(&canonical)) {
            return;
        }
        let is_safe = |real: &PathBuf| is_program(real) && !contains_token(real);
        let Some(canonical) = self.resolve(file).filter(is_safe) else { return };
        self.open(file.to_owned());
        let Some(folder) = canonical.parent() else { return };
        if let Some(packages) = canonical.ancestors().filter(|above| above.ends_with("node_modules")).last() {
            self.open(packages.to_owned());
        } else if is_program_folder(folder) {
            self.add_programs_in(folder);
        } else if folder.starts_with("/opt") && is_in_system(file) {
            // A system package, such as a browser.
            self.open(folder.to_owned());
        }
    }

    fn add_programs_in(&mut self, folder: &Path) {
        let Some(canonical) = self.resolve(folder) else { return };
        if is_program_folder(&canonical) || is_program_folder(folder) {
            self.open(folder.to_owned());
        }
        if !self.seen.insert(canonical.clone()) {
            return;
        }
        let (links, others): (Vec<DirEntry>, Vec<DirEntry>) =
            entries(&canonical).partition(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        if !is_in_system(&canonical) {
            self.add_installation(folder, &canonical, &others);
        }
        // Most links are second names for a program in the same folder.
        let leads_elsewhere =
            |link: &PathBuf| fs::read_link(link).is_ok_and(|target| target.iter().count() > 1);
        for link in links.iter().map(|link| folder.join(link.file_name())).filter(leads_elsewhere) {
            self.add_program(&link);
        }
    }

    fn add_installation(&mut self, named: &Path, folder: &Path, contents: &[DirEntry]) {
        let is_conventional = is_program_folder(folder) || is_program_folder(named);
        let prefix = if is_conventional { folder.parent().unwrap_or(folder) } else { folder };
        let named_prefix = if is_program_folder(named) { named.parent().unwrap_or(named) } else { named };
        if is_whole_installation(prefix) && !is_too_broad(prefix, self.user) {
            self.found.readable.push(prefix.to_owned());
            if named_prefix.canonicalize().is_ok_and(|canonical| canonical == prefix) {
                self.found.readable.push(named_prefix.to_owned());
            }
            return;
        }
        let is_home =
            self.user.path("HOME").and_then(|home| home.canonicalize().ok()).as_deref() == Some(prefix);
        // Tools that install themselves as a clone do so under a name such as `.tfenv`.
        let is_project = prefix.join(".git").exists()
            && !prefix.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        if !is_home && !is_project {
            SUPPORT_FILES.iter().for_each(|name| self.open(prefix.join(name)));
        }
        let base = fs::read_to_string(prefix.join("pyvenv.cfg")).ok();
        if let Some(python) = base.as_deref().and_then(|text| text.lines().find_map(base_interpreter)) {
            return self.add_programs_in(python);
        }
        for entry in contents {
            let is_tool = is_program(&entry.path()) && !contains_token(&entry.path());
            match (is_tool, is_conventional && !is_too_broad(folder, self.user)) {
                (true, false) => self.open(named.join(entry.file_name())),
                (false, true) => self.found.hidden.push(entry.path()),
                _ => {}
            }
        }
    }
}

fn base_interpreter(line: &str) -> Option<&Path> {
    let (key, value) = line.split_once('=')?;
    Some(Path::new(value.trim())).filter(|folder| key.trim() == "home" && folder.is_absolute())
}

fn is_whole_installation(prefix: &Path) -> bool {
    let has = |part: &str| prefix.join(part).exists();
    let is_version_manager = has("shims") && (has("versions") || has("installs"));
    is_version_manager || prefix.ends_with("node_modules") || INSTALLATION_MARKERS.iter().any(|it| has(it))
}

fn is_program_folder(folder: &Path) -> bool {
    PROGRAM_FOLDERS.iter().any(|name| folder.ends_with(name))
}

fn is_program(file: &Path) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
}

/// People write tokens into their own scripts.
fn contains_token(program: &Path) -> bool {
    program.metadata().is_ok_and(|metadata| metadata.len() <= MAX_SCRIPT_BYTES)
        && fs::read_to_string(program).is_ok_and(|text| credentials(&text).next().is_some())
}

fn is_in_system(path: &Path) -> bool {
    system::FOLDERS.iter().any(|folder| path.starts_with(folder))
}
