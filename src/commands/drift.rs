//! `foil drift`.

use std::path::PathBuf;
use std::time::Duration;

use counterfoil_core::alarms;
use counterfoil_http::drift::{self, BaselineFile, DriftOptions, DriftReport};
use counterfoil_model::text::shell_word;

use super::notary::{read, read_log};
use super::prelude::*;

#[derive(clap::Args)]
pub struct Drift {
    /// The site, or a manifest at an unusual path. Only this origin is probed, with GET and OPTIONS
    url: String,
    /// Save what the site lists now as the baseline
    #[arg(long)]
    accept: bool,
    /// Where baselines are kept; commit it for CI
    #[arg(long, value_name = "FILE", default_value = ".foil-drift.json")]
    baseline: PathBuf,
    /// The notary's log, to find routes that are in use but in no manifest
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// How long each request may take
    #[arg(long, value_name = "D", default_value = "10s", value_parser = input::duration)]
    timeout: Duration,
    /// Also trust the PEM certificates in FILE
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(Serialize, JsonSchema)]
pub struct DriftResult {
    #[serde(flatten)]
    report: DriftReport,
    accepted: bool,
    /// The site has a baseline
    baseline: bool,
}

impl Drift {
    pub fn run(&self, context: &Context) -> Result<Reply<Warned<DriftResult>>> {
        let ca_file = self.ca_file.as_ref().map(|path| context.dir.join(path));
        let options = DriftOptions { url: self.url.clone(), ca_file, timeout: self.timeout };
        let site = options.site()?;
        let (log, warning) =
            self.log.as_ref().map(|path| read_log(context, path)).transpose()?.unwrap_or_default();
        let mut baselines = self.baselines(context)?;
        let baseline = baselines.get(&site).cloned();
        let mut report = drift::check(&options, &baseline.clone().unwrap_or_default(), &log.entries)?;

        let accepted = self.accept && baselines.accept(&site, &mut report);
        if accepted {
            baselines.save(&context.dir.join(&self.baseline)).map_err(|error| {
                Error::caused_by(ErrorCode::Io, format!("cannot write {}", self.baseline.display()), error)
            })?;
        }
        let mut warnings = Vec::from_iter(warning);
        if let Err(error) = update_alarm(context, &site, &report) {
            warnings.push(format!("the ledger's drift alarm was not updated: {error}"));
        }
        let accept = format!("foil drift {} --accept", shell_word(&site));
        let last = match (accepted, &baseline) {
            (true, _) => format!("accepted into {}", self.baseline.display()),
            _ if report.manifests.is_empty() => "hint: if a manifest is at another path, give its URL".into(),
            (_, None) => format!(
                "there is no baseline yet, so a route that leaves the manifests would go unnoticed\nhint: {accept}"
            ),
            _ if report.has_manifest_change() => {
                format!("hint: restore the manifest, or if the change is intended: {accept}")
            }
            _ => String::new(),
        };
        let text = self.text(&report);
        let exit = if !report.findings.is_empty() {
            1
        } else if report.is_inconclusive() {
            3
        } else {
            0
        };
        let output = DriftResult { report, accepted, baseline: accepted || baseline.is_some() };
        Ok(Reply::new(output, text).line(last).warn(warnings).exit(exit))
    }

    fn baselines(&self, context: &Context) -> Result<BaselineFile> {
        if !context.dir.join(&self.baseline).exists() {
            return Ok(BaselineFile::default());
        }
        serde_json::from_str(&read(context, &self.baseline)?).map_err(|error| {
            Error::caused_by(
                ErrorCode::BadBaseline,
                format!("{} is not a baseline", self.baseline.display()),
                error,
            )
            .hint("restore it, or delete it and accept the site again")
        })
    }

    fn text(&self, report: &DriftReport) -> String {
        let line = |code: &str, subject: &str, message: &str| {
            format!("{code:<16}  {}: {}\n", one_line(subject, 200), one_line(message, 300))
        };
        let findings =
            report.findings.iter().map(|one| line(&one.code.to_string(), &one.subject, &one.message));
        let mut unchecked: Vec<_> = report.unchecked.iter().collect();
        unchecked.sort_by_key(|one| !one.dropped);
        let unchecked = unchecked.into_iter().map(|one| {
            let dropped = if one.dropped { "no longer listed, and " } else { "" };
            line("cannot tell", &one.route.to_string(), &format!("{dropped}{}", one.message))
        });
        let lines: String = findings.chain(unchecked).take(self.listing.limit()).collect();
        format!(
            "{lines}{} in {} of {}; cannot tell for {}",
            count(report.findings.len(), "finding"),
            count(report.routes, "route"),
            count(report.manifests.len(), "manifest"),
            report.unchecked.len()
        )
    }
}

/// Does nothing without a ledger.
fn update_alarm(context: &Context, site: &str, report: &DriftReport) -> Result<()> {
    let session = match context.session() {
        Err(error) if matches!(error.code, ErrorCode::NoLedger | ErrorCode::NoRepository) => return Ok(()),
        opened => opened?,
    };
    let findings = count(report.findings.len(), "finding");
    match report.findings.first() {
        Some(first) => {
            alarms::drift::raise(session, site, format!("{findings}; {} is {}", first.subject, first.code))
        }
        None if report.is_clean() => alarms::drift::clear(session, site),
        None => Ok(()),
    }
}
