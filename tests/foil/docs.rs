//! The manual says what is there.

use std::fs;
use std::path::{Path, PathBuf};

use counterfoil_model::policy::SETTINGS;

use crate::support::{FOIL, Project, path_to, run};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The files at or under a path that have this ending, each with its text.
fn files(path: PathBuf, ending: &str) -> Vec<(PathBuf, String)> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files(entry.unwrap().path(), ending)).collect(),
        Err(_) if path.extension().is_some_and(|found| found == ending) => {
            vec![(path.clone(), fs::read_to_string(path).unwrap())]
        }
        Err(_) => Vec::new(),
    }
}

fn pages() -> Vec<(PathBuf, String)> {
    ["docs", "README.md"].iter().flat_map(|path| files(Path::new(ROOT).join(path), "md")).collect()
}

#[test]
#[ignore = "needs python3"]
fn the_first_command_proves_a_commit_with_no_set_up() {
    let readme = fs::read_to_string(Path::new(ROOT).join("README.md")).unwrap();
    let blocks: Vec<&str> = readme.split("```").skip(1).step_by(2).collect();
    let (commands, shown) = (blocks[0].strip_prefix("sh first-command\n"), blocks[1].strip_prefix("text\n"));
    let project = crate::prove::calculator("master");
    crate::prove::fix(&project);
    let ran = run(project.command("sh").args(["-ec", commands.unwrap()]).env("PATH", path_to(FOIL))).ok();
    assert!(ran.stdout.contains(shown.unwrap()), "{ran:#?}");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn the_quick_start_lands_an_order() {
    let readme = fs::read_to_string(Path::new(ROOT).join("README.md")).unwrap();
    let blocks = readme.split("```sh quick-start\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let project = Project::empty();
    project.git(&["init", "-q", "-b", "master"]);
    project.commit(&[("README.md", "Mine.\n")]);
    let ran =
        run(project.command("sh").args(["-ec", &blocks.collect::<String>()]).env("PATH", path_to(FOIL))).ok();
    assert!(
        ran.stdout.contains("rejected, as it should be") && ran.stdout.contains("Good \"git\" signature")
    );
    assert!(!ran.stderr.contains("warning"), "{ran:#?}");
    assert_eq!(project.foil(&["--json", "status"]).json()["orders"]["landed"], 1);
    assert!(project.repo.join("greet.sh").exists());
}

#[test]
fn every_link_and_source_path_leads_somewhere() {
    let (mut seen, mut missing) = (0, Vec::new());
    for (page, text) in pages() {
        let links = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        let links = links.filter(|link| !link.contains(':')).map(|link| page.with_file_name(link));
        // Other pages name paths in the reader's own project.
        let folders: &[&str] = if page.ends_with("architecture.md") {
            &["crates/", "src/", "tests/", ".ci/"]
        } else {
            &["verifiers/"]
        };
        let code = text.split('`').filter(|words| !words.contains([' ', '\n', '*']));
        let sources = code.filter(|path| folders.iter().any(|folder| path.starts_with(folder)));
        for path in links.chain(sources.map(|path| Path::new(ROOT).join(path))) {
            seen += 1;
            missing.extend((!path.exists()).then(|| format!("{}: {}", page.display(), path.display())));
        }
    }
    assert!(seen > 20 && missing.is_empty(), "{missing:#?}");
}

#[test]
fn every_link_to_a_section_finds_its_heading() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase();
        words.replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "").replace(' ', "-")
    };
    let (mut seen, mut missing) = (0, Vec::new());
    for (page, text) in pages() {
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next()?.split_once('#'));
        for (file, section) in links.filter(|(file, _)| !file.contains(':')) {
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let target = fs::read_to_string(target).unwrap();
            seen += 1;
            if !target.lines().any(|line| line.starts_with('#') && anchor(line) == section) {
                missing.push(format!("{}: {file}#{section}", page.display()));
            }
        }
    }
    assert!(seen > 20 && missing.is_empty(), "{missing:#?}");
}

#[test]
fn every_page_and_policy_is_mentioned() {
    let pages = pages();
    let all: String = pages.iter().map(|(_, text)| &**text).collect();
    let mut unmentioned: Vec<String> = SETTINGS
        .iter()
        .map(|setting| setting.key)
        .filter(|key| !all.contains(&format!("| `{key}` |")))
        .map(Into::into)
        .collect();
    let names = pages.iter().map(|(path, _)| path.strip_prefix(ROOT).unwrap().display().to_string());
    unmentioned.extend(names.filter(|name| name != "README.md" && !all.contains(name)));
    assert!(unmentioned.is_empty(), "{unmentioned:?}");
}

/// The rows of the tables with a last column `Tests` that name no test, or one that does not exist.
/// A test is named as `module::function`, and a row that has none says `None`.
fn unbacked_rows(page: &str) -> Vec<&str> {
    let sources = ["src", "tests", "crates"].iter().flat_map(|path| files(Path::new(ROOT).join(path), "rs"));
    let mut tests = Vec::new();
    for (path, text) in sources {
        let path = if path.ends_with("mod.rs") { path.parent().unwrap() } else { &path };
        let names =
            text.split("#[test]").skip(1).filter_map(|rest| rest.split_once("fn ")?.1.split_once('('));
        tests.extend(names.map(|(name, _)| format!("{}::{name}", path.file_stem().unwrap().display())));
    }
    let is_backed = |row: &str| {
        let cell = row.rsplit('|').nth(1).unwrap_or_default();
        let named: Vec<&str> = cell.split('`').skip(1).step_by(2).collect();
        named.iter().all(|name| tests.iter().any(|test| test == name))
            && (!named.is_empty() || cell.trim().starts_with("None"))
    };
    let tables = page.split("| Tests |\n").skip(1);
    let rows = tables.flat_map(|table| table.lines().skip(1).take_while(|line| line.starts_with('|')));
    rows.filter(|row| !is_backed(row)).collect()
}

#[test]
fn every_threat_names_a_test_that_exists_or_says_that_it_has_none() {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/threat-model.md")).unwrap();
    assert_eq!(
        page.matches("\n|---").count(),
        page.matches("| Tests |\n|---").count(),
        "a table lacks Tests"
    );
    assert_eq!(unbacked_rows(&page), [""; 0]);

    let sound = "| Tests |\n|---|\n| `docs::the_quick_start_lands_an_order` |\n| None. |\n";
    let unsound = ["| `docs::pages` |", "| `mail::the_quick_start_lands_an_order` |", "| Some. |"];
    assert_eq!(unbacked_rows(&format!("{sound}{}", unsound.join("\n"))), unsound);
}
