//! What a git command would do to a checkout, and which work it could discard.
//!
//! Only git knows which files contain work, so this describes what to ask it.

use std::path::{Path, PathBuf};

use super::{absolute, expand_braces};
use crate::among;
use crate::launch::split_options;

const GLOBAL_WITH_VALUE: &str = "-C -c --git-dir --work-tree --namespace --config-env";
const READ_ONLY: &str = "log show status diff grep blame cat-file ls-tree ls-files rev-parse rev-list fsck \
                     verify-commit shortlog count-objects for-each-ref show-ref check-ignore";
const CHANGES_CHECKOUT: &str = "add am apply checkout checkout-index cherry-pick clean commit merge mv pull \
                                read-tree rebase reset restore revert rm stash switch";
/// The pathspec of the whole checkout.
const EVERYTHING: &str = ":/";

/// One git command.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct GitCall {
    /// Where it acts, after `-C` and `--work-tree`.
    pub folder: PathBuf,
    /// It changes the files, the index or the HEAD of that checkout.
    pub changes_checkout: bool,
    pub discards: Vec<Discard>,
}

/// Something that a command discards. Pathspecs are git's, relative to the call's folder.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Discard {
    /// Uncommitted changes to tracked files.
    Changes(Vec<String>),
    /// The same, by `git checkout` with no `--`: the first word is a pathspec only if it names no commit.
    Checkout {
        words: Vec<String>,
        is_forced: bool,
    },
    Untracked(Untracked),
    /// The commits that HEAD has and this revision lacks.
    CommitsAfter(String),
    /// A branch that is deleted, renamed or moved by force.
    Branch(String),
    /// A worktree that is removed or moved, by its path or a suffix of it.
    Worktree(String),
    /// An entry such as `stash@{1}`, or with None all of them. `pop` applies it first.
    Stash {
        entry: Option<String>,
        is_applied: bool,
    },
}

/// Files that git does not track.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Untracked {
    pub pathspecs: Vec<String>,
    /// Patterns, as in `.gitignore`, of files that are kept.
    pub spared: Vec<String>,
    /// It recurses into folders that contain no tracked file.
    pub enters_folders: bool,
    pub takes_ignored: bool,
    pub takes_unignored: bool,
}

/// A subcommand's arguments, with clusters such as `-fd` split up.
#[derive(Default)]
struct Arguments<'a> {
    options: Vec<(String, &'a str)>,
    operands: Vec<&'a str>,
    /// How many operands come before `--`.
    before_dashes: Option<usize>,
}

impl<'a> Arguments<'a> {
    fn read(args: &'a [String], with_value: &str) -> Self {
        let (mut read, mut args) = (Self::default(), args.iter().map(String::as_str));
        while let Some(arg) = args.next() {
            if read.before_dashes.is_some() || !arg.starts_with('-') || arg == "-" {
                read.operands.push(arg);
            } else if arg == "--" {
                read.before_dashes = Some(read.operands.len());
            } else if arg.starts_with("--") {
                let separate = || (arg, among(arg, with_value).then(|| args.next()).flatten().unwrap_or(""));
                let (name, value) = arg.split_once('=').unwrap_or_else(separate);
                read.options.push((name.into(), value));
            } else {
                for (at, letter) in arg.char_indices().skip(1) {
                    let (name, rest) = (format!("-{letter}"), &arg[at + letter.len_utf8()..]);
                    if among(&name, with_value) {
                        let value = if rest.is_empty() { args.next().unwrap_or("") } else { rest };
                        read.options.push((name, value));
                        break;
                    }
                    read.options.push((name, ""));
                }
            }
        }
        read
    }

    fn values(&self, names: &str) -> Vec<String> {
        let named = self.options.iter().filter(|(name, _)| among(name, names));
        named.map(|(_, value)| (*value).into()).collect()
    }

    fn has(&self, names: &str) -> bool {
        self.options.iter().any(|(name, _)| among(name, names))
    }

    /// The operands from `first` on. Those that are not in the text, as with `xargs`, could be anything.
    fn pathspecs(&self, first: usize) -> Vec<String> {
        let words = self.operands.get(first..).unwrap_or_default();
        if words.is_empty() || words.iter().any(|word| word.contains('$') || *word == "{}") {
            return vec![EVERYTHING.into()];
        }
        words.iter().flat_map(|word| expand_braces(word)).collect()
    }
}

/// A git command, and the files that it removes or moves as `rm` and `mv` would.
#[derive(Default)]
pub(super) struct GitEffects {
    pub call: GitCall,
    pub removes: Vec<String>,
    pub destination: Option<String>,
    /// It reads, or records the user's own files as they are.
    pub is_harmless: bool,
}

pub(super) fn read(folder: &Path, args: &[String]) -> GitEffects {
    let (global, rest) = split_options(args, GLOBAL_WITH_VALUE);
    let global = Arguments::read(global, GLOBAL_WITH_VALUE);
    let folder =
        global.values("-C --work-tree").iter().fold(folder.into(), |at: PathBuf, to| absolute(&at, to));
    let mut call = GitCall { folder, ..GitCall::default() };
    let Some((subcommand, rest)) = rest.split_first() else {
        return GitEffects { call, is_harmless: true, ..GitEffects::default() };
    };
    let args = Arguments::read(rest, options_with_value(subcommand));
    let is_read_only = args.has("--help -h --dry-run")
        || match &**subcommand {
            "add" | "clean" | "mv" | "push" | "rm" => args.has("-n"),
            "apply" => args.has("--check --stat --numstat --summary") && !args.has("--apply"),
            "stash" => args.operands.first().is_some_and(|action| among(action, "list show create")),
            _ => false,
        };
    let keeps_files = match &**subcommand {
        "add" | "commit" | "tag" => true,
        "reset" => !args.has("--hard --merge --keep"),
        "rm" => args.has("--cached"),
        "restore" => args.has("--staged -S") && !args.has("--worktree -W"),
        _ => false,
    };
    let is_harmless = among(subcommand, READ_ONLY) || (keeps_files && !global.has("-C --git-dir"));
    let (mut removes, mut destination) = (Vec::new(), None);
    if !is_read_only && !keeps_files {
        call.discards = discards(subcommand, &args);
        if among(subcommand, "rm mv") {
            removes = args.operands.iter().map(|&path| path.to_owned()).collect();
            destination = removes.pop_if(|_| subcommand == "mv");
        }
    }
    call.changes_checkout = !is_read_only && among(subcommand, CHANGES_CHECKOUT);
    GitEffects { call, removes, destination, is_harmless }
}

fn options_with_value(subcommand: &str) -> &'static str {
    match subcommand {
        "checkout" => "-b -B --orphan --pathspec-from-file",
        "switch" => "-c -C --create --force-create --orphan",
        "restore" => "-s --source --pathspec-from-file",
        "clean" => "-e --exclude",
        "stash" | "commit" | "update-ref" => "-m --message --pathspec-from-file",
        "push" => "-o --push-option --repo",
        _ => "",
    }
}

fn discards(subcommand: &str, args: &Arguments) -> Vec<Discard> {
    let everything = || Discard::Changes(vec![EVERYTHING.into()]);
    let branch = |name: &&str| Discard::Branch(name.trim_start_matches("refs/heads/").into());
    let (words, is_forced) = (&args.operands[..], args.has("-f --force --discard-changes"));
    match subcommand {
        "restore" => vec![Discard::Changes(args.pathspecs(0))],
        "rm" | "checkout-index" if is_forced => vec![Discard::Changes(args.pathspecs(0))],
        "read-tree" if args.has("-u") && args.has("--reset") => vec![everything()],
        "checkout" | "switch" => {
            let changes = match args.before_dashes {
                _ if subcommand == "switch" || args.has("-b -B --orphan --detach") => {
                    is_forced.then(everything)
                }
                // `git checkout main --` only means that main is not a file.
                Some(1) if words.len() == 1 => is_forced.then(everything),
                Some(first) => Some(Discard::Changes(args.pathspecs(first))),
                None if words.is_empty() || words == ["-"] => {
                    (is_forced || args.has("-p --patch --pathspec-from-file")).then(everything)
                }
                // One unknown word is a branch far more often than a file.
                None if words.len() == 1 && words[0].contains('$') => is_forced.then(everything),
                None => Some(Discard::Checkout { words: args.pathspecs(0), is_forced }),
            };
            args.values("-B -C --force-create").into_iter().map(Discard::Branch).chain(changes).collect()
        }
        "reset" => {
            let commits = words.first().map(|&revision| Discard::CommitsAfter(revision.into()));
            args.has("--hard").then(everything).into_iter().chain(commits).collect()
        }
        "clean" => vec![Discard::Untracked(Untracked {
            pathspecs: if words.is_empty() { vec![".".into()] } else { args.pathspecs(0) },
            spared: args.values("-e --exclude"),
            enters_folders: args.has("-d") || !words.is_empty(),
            takes_ignored: args.has("-x -X"),
            takes_unignored: !args.has("-X"),
        })],
        "stash" => stash(args),
        "worktree" => match words {
            ["remove" | "move", path, ..] => vec![Discard::Worktree((*path).into())],
            _ => Vec::new(),
        },
        "branch" if args.has("-r --remotes") => Vec::new(),
        "branch" if args.has("-D -m -M --move") => words.iter().map(branch).collect(),
        "branch" if is_forced && args.has("-d --delete") => words.iter().map(branch).collect(),
        "branch" if args.has("-C") => words.last().map(branch).into_iter().collect(),
        "branch" if is_forced => words.first().map(branch).into_iter().collect(),
        "update-ref" => words.first().map(branch).into_iter().collect(),
        "push" => {
            let is_all = is_forced || args.has("-d --delete --force-with-lease");
            let refspecs = words.iter().skip(1).filter(|refspec| is_all || refspec.starts_with([':', '+']));
            refspecs.filter_map(|it| it.rsplit([':', '+']).next()).map(|name| branch(&name)).collect()
        }
        _ => Vec::new(),
    }
}

fn stash(args: &Arguments) -> Vec<Discard> {
    let action = args.operands.first().filter(|_| args.before_dashes != Some(0)).copied();
    let entry = |at: usize| match args.operands.get(at).copied().unwrap_or("0") {
        number if number.parse::<u32>().is_ok() => Some(format!("stash@{{{number}}}")),
        name => Some(name.to_owned()),
    };
    let pathspecs = match action {
        Some("clear") => return vec![Discard::Stash { entry: None, is_applied: false }],
        Some("drop") => return vec![Discard::Stash { entry: entry(1), is_applied: false }],
        Some("pop") => return vec![Discard::Stash { entry: entry(1), is_applied: true }],
        Some("branch") => return vec![Discard::Stash { entry: entry(2), is_applied: true }],
        Some("save") => vec![EVERYTHING.into()],
        Some("push") => args.pathspecs(1),
        Some(_) => return Vec::new(),
        None => args.pathspecs(0),
    };
    let untracked = args.has("-u --include-untracked -a --all").then(|| {
        Discard::Untracked(Untracked {
            pathspecs: pathspecs.clone(),
            spared: Vec::new(),
            enters_folders: true,
            takes_ignored: args.has("-a --all"),
            takes_unignored: true,
        })
    });
    [Discard::Changes(pathspecs)].into_iter().chain(untracked).collect()
}
