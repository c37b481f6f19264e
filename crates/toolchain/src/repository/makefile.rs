//! Reads the rules of a Makefile.

use super::Folder;
use super::commands::commands;

pub(crate) const NAMES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

/// The commands of a target and of its direct prerequisites.
pub(crate) fn recipe(folder: &Folder, target: &str) -> Vec<Vec<String>> {
    let makefile = folder.text(folder.first(&NAMES).unwrap_or_default());
    let Some((prerequisites, script)) = rule(&makefile, target) else { return Vec::new() };
    let earlier = prerequisites.split_whitespace().filter_map(|target| rule(&makefile, target));
    let scripts = earlier.map(|(_, script)| script).chain([script]);
    scripts.flat_map(|script| commands(&script.replace("$(", "${").replace(')', "}"))).collect()
}

/// A target's prerequisites and script.
pub(crate) fn rule<'m>(makefile: &'m str, target: &str) -> Option<(&'m str, String)> {
    let mut lines = makefile.lines();
    let prerequisites = lines.find_map(|line| {
        let (targets, rest) = line.split_once(':').filter(|_| !line.starts_with(['\t', '#']))?;
        let is_assignment = targets.contains('=') || rest.split(['#', ';']).next()?.contains('=');
        (!is_assignment && targets.split_whitespace().any(|name| name == target)).then_some(rest)
    })?;
    let (prerequisites, inline) = prerequisites.split_once(';').unwrap_or((prerequisites, ""));
    let lines = lines.take_while(|line| line.is_empty() || line.starts_with(['\t', '#']));
    let script =
        [inline].into_iter().chain(lines).map(|line| line.trim_start().trim_start_matches(['@', '+']));
    Some((prerequisites.split('#').next()?, script.collect::<Vec<_>>().join("\n")))
}
