//! What a git command would do to a checkout, and which work it could throw away.
//!
//! Only git knows which files hold work, so this says what to ask it.

use std::path::{Path, PathBuf};

use super::{absolute, alternatives};
use crate::among;
use crate::launch::operands;

const GLOBAL_VALUED: &str = "-C -c --git-dir --work-tree --namespace --config-env";
const READS: &str = "log show status diff grep blame cat-file ls-tree ls-files rev-parse rev-list fsck \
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

/// Something that a command throws away. Pathspecs are git's, from the call's folder.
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
    /// A worktree that is removed or moved, by its path or the end of that.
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
    /// Patterns, as in `.gitignore`, of files that stay.
    pub spared: Vec<String>,
    /// It goes into folders that hold no tracked file.
    pub enters_folders: bool,
    pub takes_ignored: bool,
    pub takes_unignored: bool,
}

/// A subcommand's arguments, with clusters such as `-fd` taken apart.
#[derive(Default)]
struct Arguments<'a> {
    options: Vec<(String, &'a str)>,
    operands: Vec<&'a str>,
    /// How many operands come before `--`.
    before_dashes: Option<usize>,
}

impl<'a> Arguments<'a> {
    fn read(args: &'a [String], valued: &str) -> Self {
        let (mut read, mut args) = (Self::default(), args.iter().map(String::as_str));
        while let Some(arg) = args.next() {
            if read.before_dashes.is_some() || !arg.starts_with('-') || arg == "-" {
                read.operands.push(arg);
            } else if arg == "--" {
                read.before_dashes = Some(read.operands.len());
            } else if arg.starts_with("--") {
                let apart = || (arg, among(arg, valued).then(|| args.next()).flatten().unwrap_or(""));
                let (name, value) = arg.split_once('=').unwrap_or_else(apart);
                read.options.push((name.into(), value));
            } else {
                for (at, letter) in arg.char_indices().skip(1) {
                    let (name, rest) = (format!("-{letter}"), &arg[at + letter.len_utf8()..]);
                    if among(&name, valued) {
                        read.options
                            .push((name, if rest.is_empty() { args.next().unwrap_or("") } else { rest }));
                        break;
                    }
                    read.options.push((name, ""));
                }
            }
        }
        read
    }

    fn values(&self, names: &str) -> Vec<String> {
        self.options.iter().filter(|(name, _)| among(name, names)).map(|(_, value)| (*value).into()).collect()
    }

    fn has(&self, names: &str) -> bool {
        self.options.iter().any(|(name, _)| among(name, names))
    }

    /// The operands from `first` on. Those that the text does not give, as with `xargs`, could be any.
    fn pathspecs(&self, first: usize) -> Vec<String> {
        match self.operands.get(first..).unwrap_or_default() {
            words if words.is_empty() || words.iter().any(|word| word.contains('$') || *word == "{}") => {
                vec![EVERYTHING.into()]
            }
            words => words.iter().flat_map(|word| alternatives(word)).collect(),
        }
    }
}

/// A git command, and the files that it removes or moves as `rm` and `mv` would.
#[derive(Default)]
pub(super) struct Reading {
    pub call: GitCall,
    pub removes: Vec<String>,
    pub destination: Option<String>,
    /// It reads, or records the user's own files as they are.
    pub is_harmless: bool,
}

pub(super) fn read(folder: &Path, args: &[String]) -> Reading {
    let (global, rest) = args.split_at(args.len() - operands(args, GLOBAL_VALUED).len());
    let global = Arguments::read(global, GLOBAL_VALUED);
    let folder =
        global.values("-C --work-tree").iter().fold(folder.into(), |at: PathBuf, to| absolute(&at, to));
    let Some((verb, rest)) = rest.split_first() else {
        return Reading {
            call: GitCall { folder, ..GitCall::default() },
            is_harmless: true,
            ..Reading::default()
        };
    };
    let args = Arguments::read(rest, valued_options(verb));
    let only_looks = args.has("--help -h --dry-run")
        || match &**verb {
            "add" | "clean" | "mv" | "push" | "rm" => args.has("-n"),
            "apply" => args.has("--check --stat --numstat --summary") && !args.has("--apply"),
            "stash" => args.operands.first().is_some_and(|action| among(action, "list show create")),
            _ => false,
        };
    let spares_files = match &**verb {
        "add" | "commit" | "tag" => true,
        "reset" => !args.has("--hard --merge --keep"),
        "rm" => args.has("--cached"),
        "restore" => args.has("--staged -S") && !args.has("--worktree -W"),
        _ => false,
    };
    let is_harmless = among(verb, READS) || (spares_files && !global.has("-C --git-dir"));
    let (mut removes, mut destination, mut discarded) = (Vec::new(), None, Vec::new());
    if !only_looks && !spares_files {
        discarded = discards(verb, &args);
        if among(verb, "rm mv") {
            removes = args.operands.iter().map(|&path| path.to_owned()).collect();
            destination = removes.pop_if(|_| verb == "mv");
        }
    }
    let changes_checkout = !only_looks && among(verb, CHANGES_CHECKOUT);
    Reading {
        call: GitCall { folder, changes_checkout, discards: discarded },
        removes,
        destination,
        is_harmless,
    }
}

fn valued_options(verb: &str) -> &'static str {
    match verb {
        "checkout" => "-b -B --orphan --pathspec-from-file",
        "switch" => "-c -C --create --force-create --orphan",
        "restore" => "-s --source --pathspec-from-file",
        "clean" => "-e --exclude",
        "stash" | "commit" | "update-ref" => "-m --message --pathspec-from-file",
        "push" => "-o --push-option --repo",
        _ => "",
    }
}

fn discards(verb: &str, args: &Arguments) -> Vec<Discard> {
    let everything = || Discard::Changes(vec![EVERYTHING.into()]);
    let branch = |name: &&str| Discard::Branch(name.trim_start_matches("refs/heads/").into());
    let (words, is_forced) = (&args.operands[..], args.has("-f --force --discard-changes"));
    match verb {
        "restore" => vec![Discard::Changes(args.pathspecs(0))],
        "rm" if is_forced => vec![Discard::Changes(args.pathspecs(0))],
        "checkout-index" if is_forced => vec![Discard::Changes(args.pathspecs(0))],
        "read-tree" if args.has("-u") && args.has("--reset") => vec![everything()],
        "checkout" | "switch" => {
            let changes = match args.before_dashes {
                _ if verb == "switch" || args.has("-b -B --orphan --detach") => is_forced.then(everything),
                // `git checkout main --` only says that main is no file.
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
        "branch" if args.has("-D") || (is_forced && args.has("-d --delete")) => {
            words.iter().map(branch).collect()
        }
        "branch" if args.has("-m -M --move") => words.iter().map(branch).collect(),
        "branch" if args.has("-C") => words.last().map(branch).into_iter().collect(),
        "branch" if is_forced => words.first().map(branch).into_iter().collect(),
        "update-ref" => words.first().map(branch).into_iter().collect(),
        "push" => {
            let is_all = is_forced || args.has("-d --delete --force-with-lease");
            let refspecs = words.iter().skip(1).filter(|refspec| is_all || refspec.starts_with([':', '+']));
            refspecs
                .filter_map(|refspec| refspec.rsplit([':', '+']).next())
                .map(|name| branch(&name))
                .collect()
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
