//! `foil audit`.

use std::path::{Path, PathBuf};

use counterfoil_audit::{AuditReport, Conclusion, Disk, Evidence, UnreadFile};
use counterfoil_hooks::{LedgerClaimChecker, project_root};
use counterfoil_hosts::HOSTS;
use counterfoil_local::RepoPaths;

use super::prelude::*;

#[derive(clap::Args)]
pub struct Audit {
    /// Transcripts, or folders of them [default: this project's sessions]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    listing: Listing,
}

impl Audit {
    pub fn run(&self, context: &Context) -> Result<Reply<AuditReport>> {
        if let Some(missing) = self.paths.iter().find(|path| !context.dir.join(path).exists()) {
            return Err(Error::new(ErrorCode::UnreadableFile, format!("there is no {}", missing.display()))
                .hint("with no path, foil audit finds this project's transcripts"));
        }
        let is_elsewhere = context.dir != Path::new(".");
        let from = |path: &PathBuf| if is_elsewhere { context.dir.join(path) } else { path.clone() };
        let paths = if self.paths.is_empty() {
            of_project(&context.dir)?
        } else {
            self.paths.iter().map(from).collect()
        };
        let checker =
            LedgerClaimChecker { dir: context.dir.clone(), caller: context.caller.clone(), is_live: false };
        let mut report =
            counterfoil_audit::audit(&paths, Evidence { workspace: Some(&Disk), ledger: Some(&checker) });
        if is_elsewhere && !self.paths.is_empty() {
            let added = context.dir.join("").display().to_string();
            let was_whole = |file: &str| {
                self.paths.iter().any(|path| path.is_absolute() && Path::new(file).starts_with(path))
            };
            let unread =
                report.unreadable.iter_mut().chain(&mut report.ignored).map(|UnreadFile { file, .. }| file);
            let gaps = report.gaps.iter_mut().map(|gap| &mut gap.file);
            for file in report.findings.iter_mut().map(|finding| &mut finding.file).chain(gaps).chain(unread)
            {
                if let Some(given) = file.strip_prefix(&added).filter(|_| !was_whole(file)) {
                    *file = given.to_owned();
                }
            }
        }
        let exit = match report.conclusion() {
            Conclusion::Clean => 0,
            Conclusion::Findings => 1,
            _ => 3,
        };
        let text = if context.json { String::new() } else { report.text(self.listing.limit()) };
        Ok(Reply::new(report, text).exit(exit))
    }
}

/// The sessions of this checkout, and of the repository's other worktrees.
fn of_project(dir: &Path) -> Result<Vec<PathBuf>> {
    let root = project_root(dir);
    let others = RepoPaths::find(dir).map(|paths| paths.worktrees()).unwrap_or_default();
    let roots = others.into_iter().map(|worktree| worktree.root).filter(|other| !other.starts_with(&root));
    let in_root =
        |root: PathBuf| HOSTS.iter().flat_map(move |host| host.find_transcripts(&host.user_folder(), &root));
    let mut found: Vec<PathBuf> = roots.chain([root.clone()]).flat_map(in_root).collect();
    found.sort();
    found.dedup();
    if found.is_empty() {
        let places =
            Vec::from_iter(HOSTS.iter().map(|host| host.user_folder().display().to_string())).join(", ");
        return Err(Error::new(
            ErrorCode::NoTranscripts,
            format!("no session that ran in {} is under {places}", root.display()),
        )
        .hint("run it in a project where an agent has worked, or name a transcript: foil audit PATH")
        .detail("findings", [(); 0])
        .detail("files", 0)
        .detail("turns", 0));
    }
    Ok(found)
}
