//! What most commands need.

pub(crate) use counterfoil_ledger::index::Page;
pub(crate) use counterfoil_ledger::{Session, lookup};
pub(crate) use counterfoil_model::error::{Error, ErrorCode, Result};
pub(crate) use counterfoil_model::id::{CommitId, Id};
pub(crate) use counterfoil_model::log::OrLog;
pub(crate) use counterfoil_model::order::OrderState;
pub(crate) use counterfoil_model::team::MemberName;
pub(crate) use counterfoil_model::text::one_line;
pub(crate) use counterfoil_model::verdict::{Finding, Isolation};
pub(crate) use schemars::JsonSchema;
pub(crate) use serde::Serialize;

pub(crate) use crate::context::Context;
pub(crate) use crate::input::{self, Listing};
pub(crate) use crate::print;
pub(crate) use crate::reply::{Either, Reply, Warned, recorded};
pub(crate) use crate::view::order::{OrderOutcome, OrderStep};
pub(crate) use crate::view::{self, ItemRow, Time, count, field};
