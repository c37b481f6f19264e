//! The gate on real repositories in temporary folders.

mod checkout;
mod checks;
mod control;
mod edited_tests;
mod hosts;
mod project;
mod real_projects;
mod scope;
mod slots;
mod test_results;
mod working_tree;
