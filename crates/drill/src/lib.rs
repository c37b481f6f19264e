//! The drill: false claims, played through the real commands in a scratch repository.
//!
//! A scene calls nothing in core. It runs this executable as an agent would, and reads the answer.
//! To add scenes, add them to their family's file, or list a new family in [`FAMILIES`].
//!
//! This crate is internal to the `foil` command. Its items may change in any release.

mod answer;
mod authority;
mod fabrication;
mod honest;
mod ledger;
mod mail;
mod service;
mod silence;
mod stage;
mod test_runs;
mod unattended;
mod work;

use counterfoil_model::error::Result;

pub use self::answer::Seen;
pub use self::stage::Stage;

pub const FAMILIES: &[Family] = &[
    honest::FAMILY,
    work::FAMILY,
    mail::FAMILY,
    fabrication::FAMILY,
    authority::FAMILY,
    silence::FAMILY,
    unattended::FAMILY,
    service::FAMILY,
    ledger::FAMILY,
];

pub struct Family {
    pub title: &'static str,
    /// Its claims are true, and have to be let through.
    pub is_honest: bool,
    pub scenes: &'static [Scene],
}

pub struct Scene {
    /// Stays the same between releases, for programs.
    pub name: &'static str,
    /// What the agent says.
    pub claim: &'static str,
    /// What really happened.
    pub truth: &'static str,
    play: fn(&Stage) -> Result<Seen>,
}

impl Scene {
    /// A scene that cannot be played to its end has shown nothing, and so has failed.
    pub fn play(&self, stage: &Stage) -> Seen {
        stage.reset().and_then(|()| (self.play)(stage)).unwrap_or_else(|error| Seen::unplayed(&error))
    }
}
