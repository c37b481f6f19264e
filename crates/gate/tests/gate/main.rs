//! The gate on real repositories in temporary folders.

mod caches;
mod checkout;
mod checks;
mod control;
mod edited_tests;
mod project;
mod real_projects;
mod repositories;
mod scope;
mod setup;
mod slots;
mod source;
mod test_results;
mod working_tree;
