//! The checks that run nothing: `exists:`, `absent:` and `contains:`.
//!
//! For a `receipt:`, this only checks that the file exists. Its proof needs a key and a ledger.

use std::time::Instant;

use counterfoil_git::Entry;
use counterfoil_model::scope::{self, Scope};
use counterfoil_model::spec::Check;
use counterfoil_model::text::{self, DecodeError};
use counterfoil_model::verdict::{CheckRun, CheckStatus};

use crate::file_list::{FileList, LINK, SUBMODULE, blob_sizes, read_blobs};
use crate::{Error, Result};

/// The largest file that is searched, and the most that is held in memory at once.
const MAX_BYTES: usize = 256 << 20;
/// A file beyond this size is assumed to contain more than white space.
const MAX_BLANK_BYTES: usize = 1 << 20;

type Answer = (CheckStatus, String);

/// None for a check that runs a command.
pub(crate) fn run(check: &Check, files: &FileList, report: Option<&[u8]>) -> Result<Option<CheckRun>> {
    if let Check::Unknown(kind) = check {
        return Err(Error::UnknownCheck { name: kind.name().into() });
    }
    let started = Instant::now();
    let Some(path) = path_of(check) else { return Ok(None) };
    let (result, output) = if matches!(path, "$FOIL_REPORT" | "${FOIL_REPORT}") {
        in_report(check, report.unwrap_or_default())
    } else {
        in_tree(check, path, files)?
    };
    let duration_ms = started.elapsed().as_millis() as u64;
    Ok(Some(CheckRun { duration_ms, output, ..crate::empty_run(result) }))
}

/// A proof counts only if it was made after the claim, so one that the base contains never does.
pub(crate) fn on_base(check: &Check, files: &FileList) -> Result<Option<CheckRun>> {
    let mut found = run(check, files, None)?;
    let is_old_proof =
        |run: &&mut CheckRun| matches!(check, Check::Receipt { .. }) && run.result == CheckStatus::Green;
    found.iter_mut().filter(is_old_proof).for_each(|run| run.result = CheckStatus::Red);
    Ok(found)
}

pub(crate) fn path_of(check: &Check) -> Option<&str> {
    match check {
        Check::Exists { path }
        | Check::Absent { path }
        | Check::Contains { path, .. }
        | Check::Receipt { path, .. } => Some(path),
        Check::Run { .. } | Check::Test { .. } | Check::Keep { .. } | Check::Sealed | Check::Unknown(_) => {
            None
        }
    }
}

pub(crate) fn is_blank(content: &[u8]) -> bool {
    text::decode(content).is_ok_and(|text| text.trim().is_empty())
}

fn contains_text(content: &[u8], wanted: &str) -> bool {
    text::decode_lossy(content).contains(wanted)
}

/// In a legacy encoding only ASCII can be read. If every ASCII part is there, the rest may be too.
fn may_contain(content: &[u8], wanted: &str) -> bool {
    let is_legacy = || matches!(text::decode(content), Err(DecodeError::Malformed { .. }));
    !wanted.is_ascii() && is_legacy() && {
        let readable = text::decode_lossy(content);
        wanted.split(|c: char| !c.is_ascii()).all(|part| readable.contains(part))
    }
}

fn green_if(green: bool, otherwise: impl Into<String>) -> Answer {
    if green { (CheckStatus::Green, String::new()) } else { (CheckStatus::Red, otherwise.into()) }
}

fn in_report(check: &Check, report: &[u8]) -> Answer {
    match check {
        Check::Contains { text, .. } => {
            green_if(contains_text(report, text), "the report does not contain the text")
        }
        Check::Absent { .. } => green_if(is_blank(report), "there is a report"),
        _ => green_if(!is_blank(report), "the report is empty"),
    }
}

fn in_tree(check: &Check, path: &str, files: &FileList) -> Result<Answer> {
    let matching = match matching(path, files)? {
        Ok(matching) => matching,
        Err(cause) => return Ok((CheckStatus::Broken, format!("{path} {cause}"))),
    };
    let Some(first) = matching.first() else {
        return Ok(green_if(matches!(check, Check::Absent { .. }), format!("{path} is not in the commit")));
    };
    if matches!(check, Check::Absent { .. }) {
        return Ok((CheckStatus::Red, format!("{first} is in the commit")));
    }
    let entries = follow_links(&matching, files)?;
    if entries.is_empty() {
        return Ok((CheckStatus::Red, format!("{first} is a link that leads to nothing in the commit")));
    }
    let ids: Vec<&str> = entries.iter().filter(|e| e.mode != SUBMODULE).map(|e| e.id.as_str()).collect();
    let Check::Contains { text, .. } = check else {
        let has_submodule = ids.len() < entries.len();
        let found = has_submodule
            || search_blobs(files, &ids, MAX_BLANK_BYTES, |it| !is_blank(it))? != Search::NotFound;
        return Ok(green_if(found, format!("{path} is empty")));
    };
    let find =
        |test: fn(&[u8], &str) -> bool| search_blobs(files, &ids, MAX_BYTES, |content| test(content, text));
    Ok(match find(contains_text)? {
        Search::TooLarge => {
            (CheckStatus::Broken, format!("{path} is over {} MiB: search it with run:", MAX_BYTES >> 20))
        }
        Search::NotFound if !text.is_ascii() && find(may_contain)? == Search::Found => {
            (CheckStatus::Broken, format!("{path} is not UTF-8: look for ASCII text, or use run: with iconv"))
        }
        found => green_if(found == Search::Found, format!("{path} does not contain the text")),
    })
}

/// The entries that a file name, folder or glob matches, or why the commit cannot answer that.
fn matching(path: &str, files: &FileList) -> Result<Result<Vec<String>, &'static str>> {
    let path = match scope::normalize(path) {
        Ok(normal) => normal,
        Err(bad) => return Ok(Err(bad.cause)),
    };
    let parts: Vec<&str> = path.split('/').filter(|part| *part != ".").collect();
    // The last part stays as it is: a dangling link is not absent.
    let (name, folders) = parts.split_last().unwrap_or((&"", &[]));
    let Some(folder) = files.resolve(&folders.join("/"))? else { return Ok(Ok(Vec::new())) };
    let literal = if folder.is_empty() { (*name).to_owned() } else { format!("{folder}/{name}") };
    let is_submodule = |end| files.get(&literal.as_bytes()[..end]).is_some_and(|e| e.mode == SUBMODULE);
    if literal.match_indices('/').any(|(end, _)| is_submodule(end)) {
        return Ok(Err("is inside a submodule: check it with run:"));
    }
    if files.get(literal.as_bytes()).is_some() {
        return Ok(Ok(vec![literal]));
    }
    let shown = |(path, _): (&[u8], &Entry)| String::from_utf8_lossy(path).into_owned();
    let inside: Vec<String> = files.under(literal.as_bytes()).map(shown).collect();
    if !inside.is_empty() || !path.contains(['*', '?', '[', '{']) {
        return Ok(Ok(inside));
    }
    let glob = Scope::new(&[path]).map_err(|bad| bad.cause);
    Ok(glob.map(|glob| files.iter().map(shown).filter(|path| glob.contains(path)).collect()))
}

fn follow_links<'a>(paths: &[String], files: &'a FileList) -> Result<Vec<&'a Entry>> {
    let mut entries = Vec::new();
    for path in paths {
        match files.get(path.as_bytes()) {
            Some(entry) if entry.mode != LINK => entries.push(entry),
            _ => {
                let Some(real) = files.resolve(path)? else { continue };
                entries.extend(files.get(real.as_bytes()));
                entries.extend(files.under(real.as_bytes()).map(|(_, e)| e).filter(|e| e.mode != LINK));
            }
        }
    }
    Ok(entries)
}

#[derive(PartialEq, Eq)]
enum Search {
    Found,
    /// Not found, but a file was too large to search.
    TooLarge,
    NotFound,
}

/// Reads in batches that grow, so that an early match in a large folder is cheap.
fn search_blobs(
    files: &FileList,
    ids: &[&str],
    max_bytes: usize,
    is_match: impl Fn(&[u8]) -> bool,
) -> Result<Search> {
    let mut outcome = Search::NotFound;
    let (mut batch, mut batch_bytes, mut budget) = (Vec::new(), 0, 64 << 10);
    let any = |batch: &[&str]| {
        read_blobs(&files.git, batch, |_| max_bytes).map(|it| it.values().any(|c| is_match(c)))
    };
    for (&id, size) in ids.iter().zip(blob_sizes(&files.git, ids)?) {
        if size > max_bytes {
            outcome = Search::TooLarge;
            continue;
        }
        if batch_bytes + size > budget {
            if any(&batch)? {
                return Ok(Search::Found);
            }
            batch.clear();
            (batch_bytes, budget) = (0, MAX_BYTES.min(budget * 8));
        }
        batch.push(id);
        batch_bytes += size;
    }
    Ok(if any(&batch)? { Search::Found } else { outcome })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn no_files() -> FileList {
        FileList::of(&counterfoil_git::Git::at("/"), None).unwrap()
    }

    #[test]
    fn a_report_is_checked_as_a_file_would_be() {
        let path = || "$FOIL_REPORT".to_owned();
        let (exists, absent) = (Check::Exists { path: path() }, Check::Absent { path: path() });
        let contains = Check::Contains { path: path(), text: "hi".into() };
        for (report, expected) in [
            (&b" \n"[..], [false, true, false]),
            (b"other", [true, false, false]),
            (b"\xff\xfeh\0i\0", [true, false, true]),
            (b"\0\0\x01hi", [true, false, true]),
        ] {
            let is_green =
                |check| run(check, &no_files(), Some(report)).unwrap().unwrap().result == CheckStatus::Green;
            assert_eq!([&exists, &absent, &contains].map(is_green), expected, "{report:?}");
        }
    }

    #[test]
    fn the_last_of_many_large_files_are_not_read_with_the_first() {
        let crate::testing::Fixture { git, .. } = &crate::testing::Fixture::new();
        // On each side of the size of the first batch.
        for size in [40_000, 70_000] {
            let names: String = (0..40).map(|number| format!("{number}\n")).collect();
            for (name, byte) in names.lines().zip(0..) {
                std::fs::write(git.dir().join(name), vec![byte; size]).unwrap();
            }
            let ids = git.run_with_input(&["hash-object", "-w", "--stdin-paths"], names.as_bytes()).unwrap();
            let ids: Vec<_> = str::from_utf8(&ids).unwrap().lines().collect();
            let seen = std::cell::RefCell::new(Vec::new());
            let note = |content: &[u8]| {
                seen.borrow_mut().push(content[0]);
                false
            };
            search_blobs(&FileList::of(git, None).unwrap(), &ids, MAX_BYTES, note).unwrap();
            let seen = seen.take();
            assert!(seen.len() == 40 && seen[..7].iter().all(|number| *number < 20), "{seen:?}");
        }
    }
}
