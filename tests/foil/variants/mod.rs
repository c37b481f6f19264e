//! The files that users write, as other people and programs save and spell them.

mod endless;
mod kinds;
mod saving;
mod spelling;
