//! The gate on real repositories in temporary folders.

mod checkout;
mod checks;
mod control;
mod hosts;
mod project;
mod real_projects;
mod scope;
mod slots;
mod working_tree;
