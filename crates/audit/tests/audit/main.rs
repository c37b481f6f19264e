//! The audit's behaviour, through its public interface.

mod cases;

mod evidence;
mod files;
mod gaps;
mod recorded;
mod retraction;
mod script;
mod shapes;
mod watch;
