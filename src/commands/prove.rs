//! `foil prove`.

use std::path::PathBuf;

use counterfoil_model::policy;
use counterfoil_model::verdict::Evaluation;
use counterfoil_prove::{ProveOptions, ProveReport};

use super::prelude::*;
use crate::view::finding;
use crate::view::finding::TestEvidence;

#[derive(clap::Args)]
pub struct Prove {
    /// The commit to prove [default: the working tree]
    rev: Option<String>,
    /// What to compare with [default: the merge base with the main branch]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// A command that runs tests, from the repository's root. May be repeated [default: detected from the base]
    #[arg(long, value_name = "CMD")]
    test: Vec<String>,
    /// A command that installs what the tests need, or '' for none [default: detected from the base]
    #[arg(long, value_name = "CMD")]
    setup: Option<String>,
    /// Also report changed lines that can be broken without failing a test
    #[arg(long)]
    mutants: bool,
    /// How to print the answer
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// A path outside the repository that the tests may read. May be repeated
    #[arg(long, value_name = "PATH")]
    readable: Vec<PathBuf>,
    /// An environment variable to pass to the tests. May be repeated
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// If no sandbox works, run the tests with your full permissions
    #[arg(long)]
    allow_unconfined: bool,
    /// Another setting for this run: check-timeout, mutants-time, services, setup-env, cache, max-memory,
    /// max-processes or any-socket. May be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// The git objects of a turn's change, which the stop hook keeps outside the repository
    #[arg(long, hide = true, value_name = "DIR")]
    objects: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Markdown,
    Sarif,
}

#[derive(Serialize, JsonSchema)]
pub struct ProveResult {
    /// There is no finding
    ok: bool,
    /// It is ok, and a test is red without the change and green with it
    proven: bool,
    findings: Vec<Finding>,
    #[serde(flatten)]
    evidence: TestEvidence,

    /// Null for the working tree
    commit: Option<CommitId>,
    /// Null before the first commit
    base: Option<CommitId>,
    /// The first 100 changed paths
    changed: Vec<String>,
    setup: Option<String>,

    /// The test commands that ran
    commands: Vec<String>,
    /// On how the commands were chosen
    remarks: Vec<String>,
    /// The next step, when no finding gives one
    hint: Option<&'static str>,
    isolation: Isolation,
}

impl Prove {
    pub fn run(&self, context: &Context) -> Result<Reply<ProveResult>> {
        let (rev, base) = (self.rev.as_deref(), self.base.as_deref());
        let (settings, objects) = (self.settings(context)?, self.objects.as_deref());
        let options = ProveOptions { rev, base, tests: &self.test, settings, objects };
        let report = counterfoil_prove::prove(&context.dir, &options, context.console.clone())?;
        let text = match self.format {
            Format::Text => text(&report),
            Format::Markdown => report.markdown(),
            Format::Sarif => format!("{:#}\n", report.sarif()),
        };
        let (is_data, bytes) =
            (self.format != Format::Text, (self.format == Format::Sarif).then(|| text.clone().into()));
        let (ok, hint, evaluation) = (report.is_ok(), report.hint(), report.evaluation);
        let output = ProveResult {
            ok,
            proven: report.is_proven,
            evidence: (&evaluation).into(),
            findings: evaluation.findings,
            commit: (!report.is_working_tree).then_some(evaluation.commit),
            base: evaluation.base,
            changed: evaluation.changed,
            setup: report.setup,
            commands: report.commands,
            remarks: report.remarks,
            hint,
            isolation: evaluation.isolation,
        };
        Ok(Reply { is_data, bytes, ..Reply::new(output, text) }.red_if(!ok))
    }

    fn settings(&self, context: &Context) -> Result<Vec<(String, String)>> {
        let mut settings = Vec::new();
        for setting in &self.set {
            let (key, value) = setting.split_once('=').ok_or_else(|| {
                let message = format!("--set takes KEY=VALUE, and got \"{}\"", one_line(setting, 60));
                Error::new(ErrorCode::Usage, message).hint("for example: --set check-timeout=1h")
            })?;
            settings.push((key, value.to_owned()));
        }
        for path in &self.readable {
            let in_home =
                path.strip_prefix("~").ok().and_then(|place| Some(std::env::home_dir()?.join(place)));
            let found =
                in_home.unwrap_or_else(|| context.dir.join(path)).canonicalize().map_err(|cause| {
                    Error::caused_by(
                        ErrorCode::UnreadableFile,
                        format!("cannot read {}", path.display()),
                        cause,
                    )
                    .hint("--readable takes a file or a folder that exists")
                })?;
            settings.push(("readable", policy::join([&found.to_string_lossy().into_owned()])));
        }
        settings.extend(self.env.iter().map(|variable| ("env", policy::join([variable]))));
        settings.extend(self.setup.clone().map(|command| ("setup", command)));
        settings.extend(self.mutants.then(|| ("mutants", "true".into())));
        settings.extend(self.allow_unconfined.then(|| ("require-sandbox", "false".into())));
        Ok(settings.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
    }
}

fn text(report: &ProveReport) -> String {
    let (word, reason) = report.answer();
    let evaluation = &report.evaluation;
    let mut text = format!("{word}: {}\n", one_line(&reason, 1000));
    text += &finding::proved(&Evaluation { tests: Default::default(), ..evaluation.clone() });
    text += &field("change", &report.compared);
    text.extend(report.setup.iter().map(|setup| field("setup", setup)));
    text.extend(report.commands.iter().map(|command| field("ran", command)));
    text.extend(report.remarks.iter().map(|remark| field("remark", remark)));
    text.extend(
        (evaluation.isolation == Isolation::None)
            .then(|| field("sandbox", "none works, so the tests ran unconfined")),
    );
    text += &finding::list(&evaluation.findings);
    text.extend(report.hint().map(|hint| format!("hint: {hint}\n")));
    text
}
