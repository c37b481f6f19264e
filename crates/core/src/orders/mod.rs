//! Work orders, from filing to landing. Each step gathers its facts here, and the model's rules decide.

mod base;
mod checkout;
mod claim;
mod diff;
mod filing;
mod gate;
mod inputs;
mod land;
mod location;
mod merges;
mod overlap;
mod proofs;
mod receipt;
mod review;
mod sealed;
mod steps;
mod submit;
mod then;
mod verdict;
mod withheld;

pub use self::base::is_cleared;
pub(crate) use self::base::{base_of, in_states, unknown_commit, unreviewed_under};
pub use self::claim::{claim, current, may_edit, ready};
pub use self::diff::{submitted_diff, without_attributes};
pub use self::filing::{Filed, NewOrders, amend, file};
pub(crate) use self::gate::rerun_checks;
pub use self::gate::{log_path, submitted_report, with_gate};
pub(crate) use self::inputs::{Inputs, may_change};
pub use self::inputs::{changed_inputs, read};
pub(crate) use self::land::land_if_research;
pub use self::land::{Rechecked, land, recheck};
pub use self::location::{ensure_worktree, work_location, worktree_of};
pub(crate) use self::location::{relink_worktrees, works_on_target};
pub(crate) use self::merges::{record_merges, record_merges_on};
#[cfg(feature = "synthetic")]
pub use self::receipt::{ReceiptFiles, sign_receipt};
pub use self::review::{mark_shown_to_reviewer, review};
pub use self::sealed::import_sealed_tests;
pub(crate) use self::steps::required_reason;
pub use self::steps::{Forced, cancel, force, halt, refuse, release, requeue, resume, route};
pub use self::submit::{SubmitOptions, check, concurrent_edits, submit};
pub(crate) use self::then::{keep_action, scripts_to_approve};
pub use self::then::{run_then, thens_to_retry};
pub(crate) use self::verdict::evaluate_work;
pub use self::verdict::{being_evaluated, evaluate, evaluate_waiting};
pub use self::withheld::screen;
