//! `foil repair` and `foil doctor`.

use counterfoil_admin::{Diagnosis, Health};
use counterfoil_core::integrity::LedgerProblem;

use super::prelude::*;
use crate::view::problems;

#[derive(clap::Args)]
pub struct Repair;

#[derive(Serialize, JsonSchema)]
pub struct Repaired {
    ok: bool,
    repaired: Vec<LedgerProblem>,
}

impl Repair {
    pub fn run(&self, context: &Context) -> Result<Reply<Repaired>> {
        let mut repaired =
            counterfoil_admin::fetch_lost(&context.dir, context.caller.clone(), context.console.clone())?;
        let fetched = problems(&repaired);
        let accounted = counterfoil_admin::repair(context.session()?)?;
        let mut text = String::new();
        text.extend(
            (!repaired.is_empty()).then(|| format!("fetched what was lost from the remote\n{fetched}")),
        );
        text += &match accounted.len() {
            0 if !repaired.is_empty() => String::new(),
            0 => "nothing to repair: the whole ledger was replayed, and is valid".into(),
            n => format!("recorded {}\n{}", count(n, "problem"), problems(&accounted)),
        };
        repaired.extend(accounted);
        Ok(Reply::new(Repaired { ok: true, repaired }, text))
    }
}

#[derive(clap::Args)]
pub struct Doctor {
    /// Let policy setup and required finish, instead of stopping each after a minute
    #[arg(long)]
    wait: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Diagnoses {
    ok: bool,
    checks: Vec<Diagnosis>,
}

impl Doctor {
    pub fn run(&self, context: &Context) -> Result<Reply<Diagnoses>> {
        let hooks = counterfoil_hooks::setup::diagnose(&counterfoil_hooks::project_root(&context.dir));
        let mut checks = match context.session() {
            Err(error)
                if matches!(error.code, ErrorCode::NoLedger | ErrorCode::NoRepository)
                    && !hooks.is_empty() =>
            {
                vec![Diagnosis::warn(
                    "ledger",
                    "there is none here, so hooks only check replies",
                    "foil init",
                )]
            }
            session => counterfoil_admin::doctor(session?, self.wait)?,
        };
        if hooks.is_empty() {
            let hosts =
                counterfoil_hosts::alternatives(counterfoil_hosts::HOSTS.iter().map(|host| host.name));
            checks.push(Diagnosis::warn("hooks", "none is installed", format!("foil setup {hosts}")));
        }
        checks.extend(hooks);
        checks.extend(context.session().map(super::engine::diagnose).unwrap_or_default());
        let mut text = String::new();
        for check in &checks {
            let word = match check.status {
                Health::Ok => "ok",
                Health::Warn => "warn",
                Health::Fail => "FAIL",
            };
            text += &format!("{word:4}  {:8} {}\n", check.name, one_line(&check.message, 500));
            text.extend((!check.hint.is_empty()).then(|| format!("{:15}hint: {}\n", "", check.hint)));
        }
        let ok = checks.iter().all(|check| check.status != Health::Fail);
        Ok(Reply::new(Diagnoses { ok, checks }, text).red_if(!ok))
    }
}
