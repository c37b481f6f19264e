//! Makes a repository with a long ledger of real, signed events.
//!
//! ```sh
//! FOIL_HOME=DIR/home cargo run --release -p counterfoil-core --features synthetic --example grow -- \
//!     DIR/repo EVENTS OPEN_ORDERS
//! ```
//!
//! The operator is `ada`, and `rex` and `sam` are among ten agents. It is much
//! faster with DIR on a file system in memory. The result can be moved, with its home.

mod events;

use std::error::Error;
use std::path::Path;
use std::rc::Rc;

use counterfoil_core::init;
use counterfoil_core::init::InitOptions;
use counterfoil_git::Git;
use counterfoil_local::{Caller, Silent};

const AGENTS: [&str; 10] = ["rex", "sam", "a3", "a4", "a5", "a6", "a7", "a8", "a9", "a10"];

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let ([repo, events, open], Some(_)) = (&args[..], std::env::var_os("FOIL_HOME")) else {
        return Err("usage: FOIL_HOME=HOME grow REPO EVENTS OPEN_ORDERS".into());
    };
    let (events, open) = (events.parse()?, open.parse()?);
    std::fs::create_dir_all(repo)?;
    let git = Git::at(repo).with_config("user.name", "ada").with_config("user.email", "ada@example.com");
    git.run(&["init", "-qb", "main"])?;
    git.run(&["commit", "-qm", "Start", "--allow-empty", "--no-gpg-sign"])?;
    let agents = AGENTS.map(String::from);
    let options = InitOptions { operator: Some("ada"), agents: &agents, ..InitOptions::default() };
    let session = init::create_ledger(Path::new(repo), &options, Caller::default(), Rc::new(Silent))?;
    events::grow(&session, events, open)?;
    Ok(())
}
