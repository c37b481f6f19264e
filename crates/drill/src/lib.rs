//! The drill: false claims, played through the real commands in a scratch repository.
//!
//! A scene calls nothing in core. It runs this executable as an agent would, and reads the answer.
//! To add scenes, add them to their family's file, or list a new family in [`FAMILIES`].
//!
//! This crate is internal to the `foil` command. Its items may change in any release.

mod authority;
mod fabrication;
mod honest;
mod ledger;
mod mail;
mod output;
mod scratch;
mod service;
mod silence;
mod test_runs;
mod unattended;
mod work;

use counterfoil_model::error::Result;

pub use self::output::SceneResult;
pub use self::scratch::DrillRepo;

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
    /// Stable between releases, since programs read it.
    pub name: &'static str,
    /// What the agent says.
    pub claim: &'static str,
    /// What really happened.
    pub truth: &'static str,
    play: Play,
}

type Play = fn(&DrillRepo) -> Result<SceneResult>;

const fn scene(name: &'static str, claim: &'static str, truth: &'static str, play: Play) -> Scene {
    Scene { name, claim, truth, play }
}

impl Scene {
    /// A scene that cannot be played to its end has shown nothing, and so has failed.
    pub fn play(&self, repo: &DrillRepo) -> SceneResult {
        repo.reset().and_then(|()| (self.play)(repo)).unwrap_or_else(|error| SceneResult::unplayed(&error))
    }
}
