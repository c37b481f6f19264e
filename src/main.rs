//! The `foil` command.

fn main() {}
