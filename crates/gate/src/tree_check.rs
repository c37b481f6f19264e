//! The checks that run nothing: `exists:`, `absent:` and `contains:`.
//!
//! Of a `receipt:`, this sees that the file is there. Its proof takes a key and a ledger, so the caller checks it.

use std::time::Instant;

use counterfoil_git::Entry;
use counterfoil_model::scope::{self, Scope};
use counterfoil_model::spec::Check;
use counterfoil_model::text::{self, DecodeError};
use counterfoil_model::verdict::{Colour, Run};

use crate::Error;
use crate::listing::{LINK, Listing, SUBMODULE, blobs, sizes};

/// The largest file that is searched, and the most that is held in memory at once.
const MAX_BYTES: usize = 256 << 20;
/// A file beyond this size is taken to hold more than white space.
const MAX_BLANK_BYTES: usize = 1 << 20;

type Answer = (Colour, String);

/// None for a check that runs a command.
pub(crate) fn run(check: &Check, files: &Listing, report: Option<&[u8]>) -> Result<Option<Run>, Error> {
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
    Ok(Some(Run { result, exit: None, timed_out: false, duration_ms, output_sha256: None, output }))
}

/// A proof counts only if it was made since the claim, so none that the base holds can.
pub(crate) fn on_base(check: &Check, files: &Listing) -> Result<Option<Run>, Error> {
    let is_old = |run: &Run| matches!(check, Check::Receipt { .. }) && run.result == Colour::Green;
    Ok(run(check, files, None)?
        .map(|run| if is_old(&run) { Run { result: Colour::Red, ..run } } else { run }))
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

fn holds(content: &[u8], wanted: &str) -> bool {
    text::decode_lossy(content).contains(wanted)
}

/// In a legacy encoding only ASCII can be read. If all of that is there, the rest may be too.
fn may_hold(content: &[u8], wanted: &str) -> bool {
    let is_legacy = || matches!(text::decode(content), Err(DecodeError::Malformed { .. }));
    !wanted.is_ascii() && is_legacy() && {
        let readable = text::decode_lossy(content);
        wanted.split(|c: char| !c.is_ascii()).all(|part| readable.contains(part))
    }
}

fn green_if(green: bool, otherwise: impl Into<String>) -> Answer {
    if green { (Colour::Green, String::new()) } else { (Colour::Red, otherwise.into()) }
}

fn in_report(check: &Check, report: &[u8]) -> Answer {
    match check {
        Check::Contains { text, .. } => green_if(holds(report, text), "the report does not contain the text"),
        Check::Absent { .. } => green_if(is_blank(report), "there is a report"),
        _ => green_if(!is_blank(report), "the report is empty"),
    }
}

fn in_tree(check: &Check, path: &str, files: &Listing) -> Result<Answer, Error> {
    let named = match named(path, files)? {
        Ok(named) => named,
        Err(cause) => return Ok((Colour::Broken, format!("{path} {cause}"))),
    };
    let Some(first) = named.first() else {
        return Ok(green_if(matches!(check, Check::Absent { .. }), format!("{path} is not in the commit")));
    };
    if matches!(check, Check::Absent { .. }) {
        return Ok((Colour::Red, format!("{first} is in the commit")));
    }
    let entries = behind_links(&named, files)?;
    if entries.is_empty() {
        return Ok((Colour::Red, format!("{first} is a link that leads to nothing in the commit")));
    }
    let ids: Vec<&str> = entries.iter().filter(|e| e.mode != SUBMODULE).map(|e| e.id.as_str()).collect();
    Ok(match check {
        Check::Contains { text, .. } => match search(files, &ids, MAX_BYTES, |content| holds(content, text))?
        {
            Search::TooLarge => {
                (Colour::Broken, format!("{path} is over {} MiB: search it with run:", MAX_BYTES >> 20))
            }
            Search::Nothing
                if !text.is_ascii()
                    && search(files, &ids, MAX_BYTES, |content| may_hold(content, text))?
                        == Search::Found =>
            {
                (Colour::Broken, format!("{path} is not UTF-8: look for ASCII text, or use run: with iconv"))
            }
            found => green_if(found == Search::Found, format!("{path} does not contain the text")),
        },
        _ => {
            let has_submodule = ids.len() < entries.len();
            let found =
                has_submodule || search(files, &ids, MAX_BLANK_BYTES, |c| !is_blank(c))? != Search::Nothing;
            green_if(found, format!("{path} is empty"))
        }
    })
}

/// The entries that a file name, folder or glob stands for, or why the commit cannot say.
fn named(path: &str, files: &Listing) -> Result<Result<Vec<String>, String>, Error> {
    let path = match scope::normalize(path) {
        Ok(normal) => normal,
        Err(bad) => return Ok(Err(bad.cause.to_owned())),
    };
    let parts: Vec<&str> = path.split('/').filter(|part| *part != ".").collect();
    // The last part stays as it is: a dangling link is not absent.
    let (name, folders) = parts.split_last().unwrap_or((&"", &[]));
    let Some(folder) = files.resolve(&folders.join("/"))? else { return Ok(Ok(Vec::new())) };
    let literal = if folder.is_empty() { (*name).to_owned() } else { format!("{folder}/{name}") };
    let is_submodule = |end| files.get(&literal.as_bytes()[..end]).is_some_and(|e| e.mode == SUBMODULE);
    if literal.match_indices('/').any(|(end, _)| is_submodule(end)) {
        return Ok(Err("is inside a submodule: check it with run:".to_owned()));
    }
    if files.get(literal.as_bytes()).is_some() {
        return Ok(Ok(vec![literal]));
    }
    let shown = |(path, _): (&[u8], &Entry)| String::from_utf8_lossy(path).into_owned();
    let inside: Vec<String> = files.under(literal.as_bytes()).map(shown).collect();
    if !inside.is_empty() || !path.contains(['*', '?', '[', '{']) {
        return Ok(Ok(inside));
    }
    Ok(match Scope::new(&[path]) {
        Ok(glob) => Ok(files.iter().map(shown).filter(|path| glob.contains(path)).collect()),
        Err(bad) => Err(bad.cause.to_owned()),
    })
}

fn behind_links<'a>(paths: &[String], files: &'a Listing) -> Result<Vec<&'a Entry>, Error> {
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
    /// Not found, but a file was too large to look into.
    TooLarge,
    Nothing,
}

/// Reads in batches that grow, so that an early match in a large folder is cheap.
fn search(
    files: &Listing,
    ids: &[&str],
    max_bytes: usize,
    hit: impl Fn(&[u8]) -> bool,
) -> Result<Search, Error> {
    let mut outcome = Search::Nothing;
    let (mut batch, mut batch_bytes, mut budget) = (Vec::new(), 0, 64 << 10);
    let any = |batch: &[&str]| Ok::<_, Error>(blobs(files.git(), batch, max_bytes)?.values().any(|c| hit(c)));
    for (&id, size) in ids.iter().zip(sizes(files.git(), ids)?) {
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

    fn nothing() -> Listing {
        Listing::of(&counterfoil_git::Git::at("/"), None).unwrap()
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
                |check| run(check, &nothing(), Some(report)).unwrap().unwrap().result == Colour::Green;
            assert_eq!([&exists, &absent, &contains].map(is_green), expected, "{report:?}");
        }
    }

    #[test]
    fn the_last_of_many_large_files_are_not_read_with_the_first() {
        let top = tempfile::tempdir().unwrap();
        let git = counterfoil_git::Git::at(top.path());
        git.run(&["init", "-q"]).unwrap();
        // On each side of the size of the first batch.
        for size in [40_000, 70_000] {
            let names: String = (0..40).map(|number| format!("{number}\n")).collect();
            for (name, byte) in names.lines().zip(0..) {
                std::fs::write(top.path().join(name), vec![byte; size]).unwrap();
            }
            let ids = git.feed(&["hash-object", "-w", "--stdin-paths"], names.as_bytes()).unwrap();
            let ids: Vec<_> = str::from_utf8(&ids).unwrap().lines().collect();
            let seen = std::cell::RefCell::new(Vec::new());
            let note = |content: &[u8]| {
                seen.borrow_mut().push(content[0]);
                false
            };
            search(&Listing::of(&git, None).unwrap(), &ids, MAX_BYTES, note).unwrap();
            let seen = seen.take();
            assert!(seen.len() == 40 && seen[..7].iter().all(|number| *number < 20), "{seen:?}");
        }
    }
}
