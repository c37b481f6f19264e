//! Packages and workspaces of npm, pnpm, Yarn and Bun.

use counterfoil_syntax::Language;
use counterfoil_syntax::path::file_name;
use counterfoil_syntax::words::{among, before, contains_any, starts_with_any};
use globset::GlobBuilder;
use serde_json::Value;

use crate::json_strings;
use crate::repository::{Folder, Project, Repository, Setup, arguments, commands};

/// In order of preference.
const TEST_SCRIPTS: [&str; 8] =
    ["test", "test:ci", "test-ci", "test:run", "test:once", "test:unit", "test-unit", "tests"];
const LOCKFILES: [&str; 6] =
    ["pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb", "package-lock.json", "npm-shrinkwrap.json"];
const LINTERS: &str = "lint eslint xo standard prettier biome oxlint format fmt";
const MAX_FILES_READ: usize = 20;

struct Package<'a> {
    folder: Folder<'a>,
    manifest: Value,
    member_globs: Vec<String>,
}

pub(super) fn find(repository: &Repository) -> Vec<Project> {
    let folders = repository.folders_with(|name| name == "package.json");
    if folders.is_empty() {
        let root = Package::read(repository.folder(""));
        let Some(command) = root.runner() else { return Vec::new() };
        let project = root.folder.project(None, [command.to_owned()]);
        return vec![Project { missing: repository.missing("node"), ..project }];
    }
    let packages: Vec<Package> = folders.into_iter().map(Package::read).collect();
    let project = |package: &Package| {
        let workspace = packages.iter().find(|outer| outer.has_member(package));
        // The root's test script is the whole workspace's.
        if workspace.is_some_and(|root| root.test_script().is_some()) {
            return None;
        }
        let root = workspace.unwrap_or(package);
        let tests = package.test(root);
        let needs_install =
            root.has_dependencies() || (tests.is_none() && root.folder.first(&LOCKFILES).is_some());
        let setup = root.setup(needs_install);
        Some(Project {
            name: package.manifest["name"].as_str().map(str::to_owned),
            uses: workspace.map(|root| root.folder.path.to_owned()).into_iter().collect(),
            missing: repository.missing(root.manager()).and(repository.missing("npm")),
            cache: vec!["node_modules".into()],
            setup,
            ..package.folder.project(Some("package.json"), tests)
        })
    };
    packages.iter().filter_map(project).collect()
}

impl<'a> Package<'a> {
    fn read(folder: Folder<'a>) -> Self {
        let manifest: Value = serde_json::from_str(&folder.text("package.json")).unwrap_or_default();
        let pnpm = folder.yaml("pnpm-workspace.yaml");
        let lists = [&manifest["workspaces"], &manifest["workspaces"]["packages"], &pnpm["packages"]];
        let member_globs = lists.into_iter().flat_map(json_strings).map(str::to_owned).collect();
        Self { folder, manifest, member_globs }
    }

    fn has_member(&self, other: &Package<'a>) -> bool {
        let Some(path) = self.folder.path_to(&other.folder) else { return false };
        let matches = |glob: &str| {
            let glob = glob.trim_start_matches("./").trim_end_matches('/');
            let glob = GlobBuilder::new(glob).literal_separator(true).build();
            glob.is_ok_and(|glob| glob.compile_matcher().is_match(path))
        };
        self.member_globs.iter().any(|glob| matches(glob))
            && !self.member_globs.iter().any(|glob| glob.strip_prefix('!').is_some_and(matches))
    }

    fn has_dependencies(&self) -> bool {
        let tables = ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"];
        let mut tables = tables.iter().filter_map(|table| self.manifest[table].as_object());
        !self.member_globs.is_empty() || tables.any(|table| !table.is_empty())
    }

    fn pinned_manager(&self) -> Option<(&str, &str)> {
        let (name, version) = self.manifest["packageManager"].as_str()?.split_once('@')?;
        Some((name, version.split('+').next()?))
    }

    fn manager(&self) -> &'static str {
        let pinned = self.pinned_manager().map(|(name, _)| name);
        let file = self.folder.first(&LOCKFILES).or(self.folder.first(&["pnpm-workspace.yaml"]));
        let hint = pinned.or(file).unwrap_or_default();
        ["pnpm", "yarn", "bun"].into_iter().find(|name| hint.starts_with(name)).unwrap_or("npm")
    }

    fn setup(&self, needs_install: bool) -> Option<Setup> {
        let manager = self.manager();
        let is_own = |name: &&str| {
            self.folder.has(name)
                && (name.starts_with(manager) || (manager == "npm" && name.starts_with("package")))
        };
        let lockfile = LOCKFILES.into_iter().find(is_own);
        let version = self.pinned_manager().map(|(_, version)| version);
        let is_berry = manager == "yarn"
            && version.map_or(self.folder.has(".yarnrc.yml"), |version| !version.starts_with("1."));
        let install = match (manager, lockfile) {
            ("npm", Some(_)) => "npm ci".to_owned(),
            ("npm", None) => "npm install --no-package-lock".to_owned(),
            ("yarn", Some(_)) if is_berry => "yarn install --immutable".to_owned(),
            (_, Some(_)) => format!("{manager} install --frozen-lockfile"),
            (_, None) => format!("{manager} install"),
        };
        // `~/.local/bin` is on the `PATH` of checks, which have their own home folder.
        let fetch_manager =
            (manager != "npm" && self.folder.repository.missing(manager).is_some()).then(|| {
                let name = if is_berry { "@yarnpkg/cli-dist" } else { manager };
                let package = version.map_or(name.to_owned(), |version| format!("{name}@{version}"));
                format!("npm install --global --prefix ~/.local{}", arguments([package]))
            });
        let steps: Vec<String> = fetch_manager.into_iter().chain(needs_install.then_some(install)).collect();
        (!steps.is_empty())
            .then(|| self.folder.setup(&steps.join(" && "), ["package.json"].into_iter().chain(lockfile)))
    }

    fn script(&self, name: &str) -> Vec<Vec<String>> {
        commands(self.manifest["scripts"][name].as_str().unwrap_or_default())
    }

    /// A test script that does something, preferring one that does not watch.
    fn test_script(&self) -> Option<&'static str> {
        let is_real =
            |name: &&str| self.script(name).iter().any(|words| !among(&words[0], "echo exit true false :"));
        let mut real = TEST_SCRIPTS.into_iter().filter(is_real);
        real.clone().find(|name| !self.script(name).iter().any(|words| watches(words))).or(real.next())
    }

    fn test(&self, root: &Package) -> Option<String> {
        let manager = root.manager();
        let run = |name: &str| match name {
            // `bun test` is Bun's own runner.
            "test" if manager != "bun" => format!("{manager} test"),
            _ => format!("{manager} run{}", arguments([name])),
        };
        let launch = |command: &str| match manager {
            _ if command.starts_with("node ") || command.starts_with("bun ") => command.to_owned(),
            "npm" => format!("npx --no-install {command}"),
            "pnpm" => format!("pnpm exec {command}"),
            _ => format!("{manager} run {command}"),
        };
        let Some(name) = self.test_script() else {
            return self.runner().filter(|_| self.member_globs.is_empty()).map(launch);
        };
        let script = self.script(name);
        let command = match script.iter().find(|words| watches(words)) {
            Some(words) => launch(arguments(without_watch(words)).trim_start()),
            None => self.without_linting(name, &script).map_or(run(name), run),
        };
        let is_built = self.is_built_before_tests()
            && !script.concat().iter().chain(&self.script("pretest").concat()).any(|word| word == "build");
        Some(if is_built { format!("{} && {command}", run("build")) } else { command })
    }

    /// The only other script in a chain such as `npm run lint && npm run unit`. A lint error would otherwise hide
    /// every test result.
    fn without_linting<'s>(&self, name: &str, script: &'s [Vec<String>]) -> Option<&'s str> {
        let is_linter = |name: &str| {
            among(name.split([':', '-']).next().unwrap_or_default(), LINTERS) || name.ends_with(":lint")
        };
        let mut rest = script.iter().filter(|words| {
            !called_script(words).or(words.first().map(String::as_str)).is_some_and(is_linter)
        });
        let called = called_script(rest.next()?)?;
        let is_plain = self.script(&format!("pre{name}")).is_empty()
            && !self.manifest["scripts"][name].as_str()?.contains('=');
        (script.len() > 1 && rest.next().is_none() && is_plain && !self.script(called).is_empty())
            .then_some(called)
    }

    fn is_built_before_tests(&self) -> bool {
        let jobs = self.folder.ci_jobs();
        let builds_first = jobs.iter().filter_map(|job| {
            let called: Vec<&str> = job.iter().filter_map(|words| called_script(words)).collect();
            Some(called[..called.iter().position(|name| name.starts_with("test"))?].contains(&"build"))
        });
        builds_first.reduce(|all, one| all && one).unwrap_or(false) && !self.script("build").is_empty()
    }

    /// The runner for test files when there is no test script.
    fn runner(&self) -> Option<&'static str> {
        let is_test = |path: &&str| {
            let name = file_name(path);
            Language::of(path) == Some(Language::JavaScript)
                && (name.starts_with("test")
                    || contains_any(name, &[".test.", ".spec.", "_test.", "-test."])
                    || path.split('/').any(|folder| among(folder, "test __tests__")))
        };
        let packages = self.folder.own_files().filter_map(|path| path.strip_suffix("package.json"));
        let inner: Vec<&str> = packages.filter(|path| path.ends_with('/')).collect();
        let own = self.folder.own_files().filter(|path| !starts_with_any(path, &inner));
        let tests: Vec<&str> = own.filter(is_test).take(MAX_FILES_READ).collect();
        let is_declared = |name: &str| {
            ["dependencies", "devDependencies"].iter().any(|table| !self.manifest[table][name].is_null())
        };
        let declared = ["vitest run", "jest", "mocha"].into_iter().find(|it| is_declared(before(it, ' ')));
        let built_in = |path: &&str| match self.folder.text(path) {
            text if text.contains("node:test") => Some("node --test"),
            text => text.contains("bun:test").then_some("bun test"),
        };
        declared.filter(|_| !tests.is_empty()).or_else(|| tests.iter().find_map(built_in))
    }
}

/// The script that `npm run NAME`, `npm test` or `yarn NAME` starts, with no further arguments.
fn called_script(words: &[String]) -> Option<&str> {
    let ([manager, name] | [manager, _, name]) = words else { return None };
    (among(manager, "npm pnpm yarn bun") && (words.len() == 2 || words[1] == "run")).then_some(name)
}

/// Checks run with `CI` set, which disables the default watch mode of Vitest and react-scripts.
fn watches(words: &[String]) -> bool {
    without_watch(words) != words
}

/// A runner's command line with watch mode removed.
fn without_watch(words: &[String]) -> Vec<&str> {
    let mut words: Vec<&str> = words.iter().map(String::as_str).collect();
    let has_short_flag = words.iter().any(|word| among(word, "mocha vitest ava"));
    words.retain(|word| {
        !(among(word, "--watch --watchAll --watch=true --watchAll=true --ui")
            || (has_short_flag && *word == "-w"))
    });
    match words[..] {
        ["vitest", "watch" | "dev", ..] => words[1] = "run",
        ["ng", "test", ..] if !words.iter().any(|word| among(word, "--watch=false --no-watch")) => {
            words.push("--watch=false")
        }
        _ => {}
    }
    words
}
