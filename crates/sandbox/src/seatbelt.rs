//! Confinement on macOS, by a profile for `sandbox-exec`. In a profile, the last matching rule wins.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use crate::policy::{Access, Layout};
use crate::process::Job;

const PREAMBLE: &str = r#"(version 1)
(allow default)
(deny signal)
(allow signal (target same-sandbox))
(deny appleevent-send lsopen job-creation)
(deny process-info*)
(allow process-info* (target same-sandbox))
"#;

/// The loader lists the root, and `xcrun`, which starts git and cc, keeps a cache in the user's own
/// temporary folder regardless of TMPDIR. The rest of that folder, and `/tmp`, contain the user's sockets.
const BASICS: &str = r#"(allow file-read-data (literal "/"))
(allow file-read-data file-write* (subpath "/dev") (regex #"^/private/var/folders/[^/]+/[^/]+/T/xcrun_db"))
"#;

/// Paths are passed as parameters, so no file name can be read as part of the profile.
pub(crate) fn wrap(job: &Job, layout: &Layout) -> Job {
    let mut profile = PREAMBLE.to_owned();
    let mut args = Vec::new();
    for (number, (path, access)) in layout.rules.iter().enumerate() {
        args.push(parameter(&format!("P{number}"), path));
        profile += &rules(*access, &format!("(subpath (param \"P{number}\"))"));
        if path == Path::new("/") {
            profile += BASICS;
        }
    }
    profile += &pinned_parents(layout, &mut args);
    args.extend(["-p".into(), profile.into(), "--".into(), job.program.clone()]);
    args.extend(job.args.iter().cloned());
    Job { program: "/usr/bin/sandbox-exec".into(), args, ..job.clone() }
}

fn parameter(name: &str, path: &Path) -> OsString {
    let mut argument = OsString::from(format!("-D{name}="));
    argument.push(path);
    argument
}

/// Metadata stays readable in a hidden folder, since reaching a readable path inside it needs that.
fn rules(access: Access, filter: &str) -> String {
    let (read, write) = match access {
        Access::Hidden => ("deny", "deny"),
        Access::Read => ("allow", "deny"),
        Access::Write => ("allow", "allow"),
    };
    format!(
        "({read} file-read-data file-read-xattr process-exec {filter})\n\
         ({read} network-outbound (remote unix-socket {filter}))\n\
         ({write} file-write* file-link {filter})\n"
    )
}

/// Rules go by name, so renaming a folder above a hidden one would uncover it.
fn pinned_parents(layout: &Layout, args: &mut Vec<OsString>) -> String {
    let hidden = layout.rules.iter().filter(|(_, access)| **access == Access::Hidden);
    let parents: BTreeSet<&Path> = hidden.flat_map(|(path, _)| path.ancestors().skip(1)).collect();
    let mut profile = String::new();
    for (number, parent) in parents.into_iter().enumerate() {
        args.push(parameter(&format!("A{number}"), parent));
        profile += &format!("(deny file-write-unlink (literal (param \"A{number}\")))\n");
    }
    profile
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wrapped(rules: &[(&str, Access)]) -> (Vec<String>, String) {
        let layout = Layout {
            rules: rules.iter().map(|(path, access)| (path.into(), *access)).collect(),
            ..Layout::default()
        };
        let job = wrap(&Job::new("make", "/").arg("test"), &layout);
        let args: Vec<String> = job.args.iter().map(|arg| arg.to_string_lossy().into_owned()).collect();
        assert_eq!(args[args.len() - 3..], ["--", "make", "test"]);
        let profile = args[args.len() - 4].clone();
        (args, profile)
    }

    #[test]
    fn deeper_paths_come_later_and_so_win() {
        let (args, profile) = wrapped(&[
            ("/private/tmp/repo/objects", Access::Read),
            ("/private/tmp/repo", Access::Hidden),
            ("/", Access::Read),
        ]);
        assert_eq!(args[..3], ["-DP0=/", "-DP1=/private/tmp/repo", "-DP2=/private/tmp/repo/objects"]);
        let order = [
            r#"(deny file-write* file-link (subpath (param "P0")))"#,
            r#"(subpath "/dev")"#,
            r#"(deny file-read-data file-read-xattr process-exec (subpath (param "P1")))"#,
            r#"(deny network-outbound (remote unix-socket (subpath (param "P1"))))"#,
            r#"(allow file-read-data file-read-xattr process-exec (subpath (param "P2")))"#,
            r#"(deny file-write* file-link (subpath (param "P2")))"#,
        ];
        assert!(order.map(|rule| profile.find(rule).expect(rule)).is_sorted(), "{profile}");
    }

    #[test]
    fn what_is_not_opened_can_be_neither_read_nor_started_nor_connected_to() {
        let (_, profile) = wrapped(&[("/", Access::Hidden), ("/usr", Access::Read)]);
        let order = [
            r#"(deny file-read-data file-read-xattr process-exec (subpath (param "P0")))"#,
            r#"(deny network-outbound (remote unix-socket (subpath (param "P0"))))"#,
            r#"(deny file-write* file-link (subpath (param "P0")))"#,
            r#"(allow file-read-data file-read-xattr process-exec (subpath (param "P1")))"#,
        ];
        assert!(order.map(|rule| profile.find(rule).expect(rule)).is_sorted(), "{profile}");
        assert!(!profile.contains("/private/tmp"));
    }

    #[test]
    fn an_odd_name_stays_out_of_the_profile() {
        let (args, profile) = wrapped(&[("/", Access::Read), ("/a \"quoted\") name", Access::Write)]);
        assert_eq!(args[1], "-DP1=/a \"quoted\") name");
        assert!(!profile.contains("quoted"));
        assert_eq!(profile.matches('(').count(), profile.matches(')').count());
    }

    #[test]
    fn folders_above_a_hidden_one_cannot_be_renamed() {
        let (args, profile) = wrapped(&[("/", Access::Write), ("/data/keys", Access::Hidden)]);
        assert!(args.contains(&"-DA1=/data".to_owned()));
        assert!(profile.ends_with("(deny file-write-unlink (literal (param \"A1\")))\n"));
    }
}
