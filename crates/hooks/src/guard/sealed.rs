//! Keeps tool calls away from sealed tests. They are in the key folder, in their author's folder, and in a slot while
//! they run.

use std::path::{Path, PathBuf};

use counterfoil_local::{Home, RepoPaths};
use counterfoil_shell::effects::{self, ShellCall};

use super::effects::{Denial, resolve_links};

const MAX_MENTIONS: usize = 1000;

/// `files` are those that a tool other than the shell reads, searches or edits.
pub(super) fn check(files: &[&PathBuf], calls: &[ShellCall], paths: Option<&RepoPaths>) -> Option<Denial> {
    let home = Home::from_environment().ok()?;
    let stores = Some(home.sealed_stores()).filter(|stores| !stores.is_empty())?;
    let slots = paths.map(|paths| home.slots(&paths.ledger()));
    let sources = home.sealed_sources();
    let mut places = stores.iter().chain(&sources).chain(&slots).map(|place| resolve_links(place));
    let named: Vec<PathBuf> = files.iter().copied().cloned().chain(calls.iter().flat_map(named)).collect();
    if let Some(place) = places.find(|place| named.iter().any(|path| leads_into(path, place))) {
        return Some(Denial(format!(
            "{} is closed to agents, since sealed tests are kept or run there. foil check says which of them fail.",
            place.display()
        )));
    }
    // The author's folder overlaps no checkout, so a search of the project never reaches it.
    let searched: Vec<PathBuf> =
        files.iter().copied().cloned().chain(calls.iter().flat_map(searched)).collect();
    let is_searched =
        |place: &PathBuf| searched.iter().any(|top| place.ancestors().any(|it| is_match(top, it)));
    let place = sources.iter().map(|place| resolve_links(place)).find(is_searched)?;
    Some(Denial(format!(
        "That would read {}, where sealed tests are kept. Name a folder that does not contain it, such as the checkout.",
        place.display()
    )))
}

fn named(call: &ShellCall) -> Vec<PathBuf> {
    // Their author may file them again, and `foil` refuses anyone else.
    let is_filing = call.words.first().is_some_and(|program| program == "foil")
        && call.words.iter().any(|word| word.starts_with("--sealed"));
    let mentions = call.mentions().chain(call.script_paths()).filter(|_| !is_filing).take(MAX_MENTIONS);
    let touched = call.writes.iter().chain(&call.sources).chain(&call.removes).chain([&call.folder]);
    mentions.chain(touched.cloned()).map(|path| resolve_links(&path)).collect()
}

/// The folders whose files a command reads at any depth.
fn searched(call: &ShellCall) -> Vec<PathBuf> {
    let Some((program, args)) = call.words.split_first() else { return Vec::new() };
    let has_flag =
        |arg: &String| arg.starts_with('-') && !arg.starts_with("--") && arg.contains(['r', 'R', 'a']);
    let is_recursive =
        args.iter().any(|arg| has_flag(arg) || arg.ends_with("recursive") || arg == "--archive");
    let has_pattern = match &**program {
        "rg" | "ag" | "ack" => true,
        "grep" | "egrep" | "fgrep" if is_recursive => true,
        "cp" | "rsync" | "zip" | "diff" if is_recursive => false,
        "find" if args.iter().any(|arg| arg.starts_with("-exec") || arg == "-print0") => false,
        "tar" => false,
        _ => return Vec::new(),
    };
    let mut operands: Vec<&str> =
        args.iter().map(String::as_str).filter(|arg| !arg.starts_with('-')).collect();
    if has_pattern {
        operands = operands.get(1..).filter(|rest| !rest.is_empty()).map_or(vec!["."], <[_]>::to_vec);
    } else if matches!(&**program, "cp" | "rsync") {
        operands.pop();
    } else if program == "find" {
        operands = args.iter().map(String::as_str).take_while(|arg| !arg.starts_with('-')).collect();
    }
    operands.truncate(MAX_MENTIONS);
    operands.iter().map(|path| resolve_links(&effects::absolute(&call.folder, path))).collect()
}

/// Whether the path is in `place`, or has wildcards that match a file there.
fn leads_into(path: &Path, place: &Path) -> bool {
    let depth = place.components().count();
    let top: PathBuf = path.components().take(depth).collect();
    top == place || path.components().count() > depth && is_match(&top, place)
}

fn is_match(pattern: &Path, path: &Path) -> bool {
    let fits = |(pattern, name): (&std::ffi::OsStr, &std::ffi::OsStr)| {
        let (pattern, name) = (pattern.to_string_lossy(), name.to_string_lossy());
        (pattern.starts_with('.') || !name.starts_with('.')) && effects::glob(&pattern, &name)
    };
    pattern.components().count() == path.components().count() && pattern.iter().zip(path).all(fits)
}
