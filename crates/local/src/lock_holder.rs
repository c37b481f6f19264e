//! Finds out which process holds a file's lock, for a command that has to wait for it.
//!
//! Linux lists the locks of each open file in `/proc`. Where that shows nothing, as on macOS or from
//! another pid namespace, the note that the holder wrote into the file is used instead.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use counterfoil_model::log::OrLog;
use counterfoil_model::text::{one_line, scrub};

const NOTE_BYTES: usize = 200;

/// Writes this process's name into a file that it has locked. The modification time is kept: callers use it.
pub fn note_lock_holder(file: &File) {
    let words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    let mut note = describe(std::process::id(), words).into_bytes();
    note.resize(NOTE_BYTES, b' ');
    let write = |time| file.write_all_at(&note, 0).and_then(|()| file.set_modified(time));
    file.metadata().and_then(|it| write(it.modified()?)).or_log("note the holder of a lock");
}

/// For example, `process 4711 (foil land o-7f3k2a9x)`.
pub fn lock_holder(path: &Path) -> String {
    let mut holders = listed_holders(path);
    // Opening and closing a database would drop this process's locks on it, so only a file of a note's size is read.
    if holders.is_empty() && fs::metadata(path).is_ok_and(|metadata| metadata.len() == NOTE_BYTES as u64) {
        holders.extend(fs::read(path).map(|note| String::from_utf8_lossy(&note).into_owned()));
    }
    if holders.is_empty() { "another process".into() } else { one_line(&scrub(&holders.join(" and ")), 600) }
}

fn listed_holders(path: &Path) -> Vec<String> {
    let Ok(path) = path.canonicalize() else { return Vec::new() };
    let entries = |dir: &Path| fs::read_dir(dir).into_iter().flatten().flatten();
    let holder = |process: fs::DirEntry| {
        let (pid, dir) = (process.file_name().to_str()?.parse::<u32>().ok()?, process.path());
        let is_lock = |open: &fs::DirEntry| {
            fs::read_link(open.path()).is_ok_and(|target| target == path)
                && fs::read_to_string(dir.join("fdinfo").join(open.file_name()))
                    .is_ok_and(|info| info.contains("\nlock:"))
        };
        entries(&dir.join("fd")).find(|open| pid != std::process::id() && is_lock(open))?;
        let line = fs::read(dir.join("cmdline")).ok()?;
        let name = describe(pid, String::from_utf8_lossy(&line).split_terminator('\0').map(Into::into));
        let is_stopped = fs::read_to_string(dir.join("status")).ok()?.contains("\nState:\tT");
        let state = if is_stopped {
            format!(", which is stopped (kill -CONT {pid} resumes it)")
        } else {
            String::new()
        };
        Some(name + &state)
    };
    entries(Path::new("/proc")).filter_map(holder).collect()
}

/// The command without its options, whose values may be somebody's mail.
fn describe(pid: u32, mut words: impl Iterator<Item = String>) -> String {
    let program = words.next().unwrap_or_default().rsplit('/').next().map(str::to_owned);
    let is_plain =
        |word: &String| !word.starts_with('-') || ["--as", "--json", "-C"].contains(&word.as_str());
    let shown: Vec<String> = program.into_iter().chain(words.take_while(is_plain).take(7)).collect();
    format!("process {pid} ({})", one_line(&shown.join(" "), 120))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_holder_that_the_system_does_not_list_is_known_by_its_note() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_modified(std::time::UNIX_EPOCH).unwrap();
        assert_eq!(lock_holder(file.path()), "another process");
        note_lock_holder(file.as_file());
        assert!(lock_holder(file.path()).starts_with(&format!("process {} (", std::process::id())));
        assert_eq!(file.as_file().metadata().unwrap().modified().unwrap(), std::time::UNIX_EPOCH);
    }

    #[test]
    fn the_text_of_a_message_is_not_shown() {
        let words = ["/bin/foil", "--as", "rex", "send", "sam", "-m", "Private."].map(String::from);
        assert_eq!(describe(7, words.into_iter()), "process 7 (foil --as rex send sam)");
    }
}
