//! The text that passes to and from an engine: its instruction, and the outcome line of its report.

pub mod instruction;
pub mod outcome;
