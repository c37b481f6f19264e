//! What tox's base environment installs and runs. tox itself is not run: it would test every Python version.

use super::manifest::{Manifest, ini, lines, strings};
use crate::json_items;
use crate::repository::commands;

#[derive(Default)]
pub(super) struct Tox {
    /// Lines of a requirements file.
    pub deps: Vec<String>,
    pub extras: Vec<String>,
    pub groups: Vec<String>,
    pub commands: Vec<Vec<String>>,
}

pub(super) fn read(manifest: &Manifest) -> Tox {
    let own_file = manifest.folder.toml("tox.toml");
    if let Some(base) = own_file.get("env_run_base").or(manifest.get("tool.tox").get("env_run_base")) {
        return Tox {
            deps: strings(&base["deps"]).iter().map(|line| expand(line)).collect(),
            extras: strings(&base["extras"]),
            groups: strings(&base["dependency_groups"]),
            commands: json_items(&base["commands"]).map(strings).collect(),
        };
    }
    let embedded = manifest.get("tool.tox.legacy_tox_ini").as_str();
    let own_file = ini(embedded.map_or_else(|| manifest.folder.text("tox.ini"), str::to_owned));
    let settings = if own_file.sections().is_empty() { &manifest.setup_cfg } else { &own_file };
    let value = |key: &str| -> Vec<String> {
        let included = |line: String| {
            let reference = line.strip_prefix("{[").and_then(|rest| rest.strip_suffix('}')?.split_once(']'));
            reference.map_or(vec![line.clone()], |(section, key)| lines(settings.get(section, key)))
        };
        let joined = settings.get("testenv", key).map(|value| value.replace("\\\n", " "));
        let all = lines(joined).into_iter().flat_map(included);
        all.filter_map(|line| unconditional(&line).map(expand)).collect()
    };
    let names =
        |key| value(key).iter().flat_map(|line| line.split(',')).map(|name| name.trim().to_owned()).collect();
    Tox {
        deps: value("deps"),
        extras: names("extras"),
        groups: names("dependency_groups"),
        commands: commands(&value("commands").join("\n")),
    }
}

/// The line, unless it applies only to some environments, as in `django42: Django<5`.
fn unconditional(line: &str) -> Option<&str> {
    match line.split_once(": ").filter(|(factors, _)| !factors.contains(' ')) {
        Some((factors, rest)) => {
            let applies = |factor: &str| factor.starts_with('!') || matches!(factor, "py" | "test" | "tests");
            factors.split(',').any(|either| either.split('-').all(applies)).then_some(rest.trim())
        }
        None => Some(line),
    }
}

/// Expands the substitutions that have a fixed meaning here.
fn expand(line: &str) -> String {
    let roots = ["{toxinidir}/", "{tox_root}/", "{toxinidir}{/}", "{tox_root}{/}"];
    let line = roots.iter().fold(line.replace("{envpython}", "python"), |line, root| line.replace(root, ""));
    match line.split_once("{posargs").and_then(|(before, rest)| Some((before, rest.split_once('}')?))) {
        Some((before, (default, after))) => format!("{before}{}{after}", default.trim_start_matches(':')),
        None => line,
    }
}
