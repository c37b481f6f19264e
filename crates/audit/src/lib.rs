//! Finds made-up reports, and work that was left undone, in the transcripts of Claude Code, Codex and Gemini CLI, with no model.
//!
//! Readers turn each format into one timeline. Facts are gathered from everything in it that the model did
//! not write, and rules hold each of the model's messages against them. The crate knows no ledger and no
//! terminal: outside evidence comes in through [`Evidence`].
//!
//! - [`audit`] reads whole transcripts into a [`Report`]; [`Homes`] finds a project's.
//! - [`Watch`] serves hooks, reading only what is new since its last call.
//!
//! This crate is internal to the `foil` command. Its items may change in any release.

#![deny(missing_docs)]

mod audit;
mod conversation;
mod discover;
mod evidence;
mod excerpt;
mod facts;
mod finding;
mod gap;
mod prose;
mod read;
mod records;
mod report;
mod rules;
mod shown;
mod timeline;
mod transcript;
mod watch;

pub use audit::audit;
pub use discover::Homes;
pub use evidence::{Answer, Disk, Evidence, Ledger, LedgerAct, LedgerClaim, Workspace};
pub use finding::{Excerpt, Finding, Kind, Severity, Status};
pub use gap::{Gap, GapKind};
pub use report::{Conclusion, Report, Unread};
pub use transcript::Error;
pub use watch::{Objection, Session, Stop, Watch};
