//! Taking Counterfoil out of a repository. The ledger is moved aside unless it is purged.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use counterfoil_model::team::Role;

use crate::console::Console;
use crate::error::{At, Error, Result};
use crate::home::Home;
use crate::identity::Caller;
use crate::session::Foil;
use crate::site::Site;

#[derive(Debug)]
pub struct Removal {
    /// Where the ledger now is.
    pub archive: Option<PathBuf>,
    /// Worktrees that were made for orders. They may hold work, so they stay.
    pub worktrees: Vec<PathBuf>,
}

impl Foil {
    pub(crate) fn holds_operator(&self) -> bool {
        self.team().is_ok_and(|team| team.in_role(Role::Operator).any(|member| self.holds_key(member)))
    }

    /// Works on a ledger that is too damaged to open, too.
    pub fn uninstall(dir: &Path, purge: bool, caller: Caller, console: Rc<dyn Console>) -> Result<Removal> {
        if let Some(marker) = caller.host {
            let message =
                format!("only the operator can uninstall, and this is an agent's host ({marker} is set)");
            return Err(Error::refused("operator-only", message).hint("foil ask -m TEXT"));
        }
        let (site, home) = (Site::find(dir)?, Home::from_environment()?);
        let opened = Self::open(dir, caller, console).and_then(|foil| {
            let _ = (!foil.queued().is_empty()).then(|| foil.catch_up());
            foil.check_nothing_queued().map(|()| foil)
        });
        let team = match opened {
            // On a machine that joined, only a copy goes, and the operator's key may never have been here.
            Ok(foil) if foil.is_shared() && !foil.holds_operator() => Some(foil.team()?),
            Ok(foil) if foil.actor()?.role == Role::Operator => {
                foil.hand().and_then(|_| foil.team()).map(Some)?
            }
            Ok(_) => {
                return Err(Error::refused("operator-only", "only the operator can uninstall")
                    .hint("foil ask -m TEXT"));
            }
            Err(error) if matches!(error.code, "ledger-damaged" | "joining") => None,
            Err(error) => return Err(error),
        };
        let _lock = crate::disk::lock(&site.store().join("lock"));
        let folder = home.team(team.as_ref().map_or("damaged", |team| &team.ledger));
        let archive = (!purge && site.ledger().exists()).then(|| {
            folder.join(format!("ledger-{}.git", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.f")))
        });
        if let Some(archive) = &archive {
            Home::make_private(&folder)?;
            fs::rename(site.ledger(), archive)
                .or_else(|_| copy_folder(&site.ledger(), archive))
                .at("write", archive)?;
        }
        let git = site.git();
        let pins = git.run(&["for-each-ref", "--format=delete %(refname)", "refs/foil/"])?;
        git.feed(&["update-ref", "--stdin"], &pins)?;
        crate::mirror::remove(&site)?;
        let mut worktrees = Vec::new();
        for worktree in site.worktrees() {
            let _ = fs::remove_file(worktree.binding_file());
            worktrees.extend(
                worktree
                    .branch()
                    .is_some_and(|branch| branch.starts_with("foil/o-"))
                    .then_some(worktree.root),
            );
        }
        home.memory(&site.ledger()).forget();
        let _ = fs::remove_dir_all(home.slots(&site.ledger()));
        if purge && team.is_some() {
            let _ = fs::remove_dir_all(&folder);
        }
        fs::remove_dir_all(site.store()).at("remove", &site.store())?;
        Ok(Removal { archive, worktrees })
    }
}

fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let copy = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            copy_folder(&entry.path(), &copy)?;
        } else {
            fs::copy(entry.path(), &copy)?;
        }
    }
    Ok(())
}
