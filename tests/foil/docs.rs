//! The manual says what is there.

use std::fs;
use std::path::{Path, PathBuf};

use counterfoil_model::policy::SETTINGS;

use crate::support::{FOIL, Project, run};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths = docs.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    let read = |path: PathBuf| (path.clone(), fs::read_to_string(path).unwrap());
    paths.chain([Path::new(ROOT).join("README.md")]).map(read).collect()
}

#[test]
fn the_quick_start_lands_an_order() {
    let readme = fs::read_to_string(Path::new(ROOT).join("README.md")).unwrap();
    let blocks = readme.split("```sh quick-start\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let project = Project::empty();
    project.git(&["init", "-q", "-b", "master"]);
    project.commit(&[("README.md", "Mine.\n")]);
    let path = format!("{}:{}", Path::new(FOIL).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let ran = run(project.command("sh").args(["-ec", &blocks.collect::<String>()]).env("PATH", path)).ok();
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
fn every_page_and_policy_is_mentioned() {
    let pages = pages();
    let all: String = pages.iter().map(|(_, text)| &**text).collect();
    let mut unmentioned: Vec<String> = SETTINGS
        .iter()
        .map(|setting| setting.key)
        .filter(|key| !all.contains(&format!("| `{key}` |")))
        .map(Into::into)
        .collect();
    let names = pages.iter().map(|(path, _)| format!("docs/{}", path.file_name().unwrap().display()));
    unmentioned.extend(names.filter(|name| name != "docs/README.md" && !all.contains(name)));
    assert!(unmentioned.is_empty(), "{unmentioned:?}");
}
