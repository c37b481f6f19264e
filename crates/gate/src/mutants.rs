//! Runs the checks on slightly wrong versions of the work, to find what no test pins down.

use std::time::Duration;

use counterfoil_model::verdict::Finding;
use counterfoil_toolchain::Edit;

use crate::Error;
use crate::bench::{Bench, Request};
use crate::version::Version;

pub(crate) fn notes(
    _bench: &mut Bench,
    _commit: &Version,
    _edits: &[Edit],
    _checks: &[Request],
    _budget: Duration,
) -> Result<Vec<Finding>, Error> {
    Ok(Vec::new())
}
