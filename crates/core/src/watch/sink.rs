//! Where an alarm is pushed: a command, a webhook or the caller.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use counterfoil_model::alarm::Alarm;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::id::sha256;
use counterfoil_model::text::{one_line, scrub};
use counterfoil_sandbox::process::Job;
use serde_json::json;
use ureq::http::{StatusCode, Uri};
use ureq::tls::TlsConfig;

const WEBHOOK_TIMEOUT: Duration = Duration::from_secs(10);
const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Sink {
    /// Run by `sh`, with the alarm on stdin.
    Command(String),
    Webhook(Uri),
    /// The caller shows what the round pushed.
    Caller,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum PushError {
    #[error(transparent)]
    Start(#[from] counterfoil_sandbox::Error),
    #[error("the command ran for over {} s", COMMAND_TIMEOUT.as_secs())]
    TimedOut,
    #[error("the command exited {}: {output}", .exit.map_or("on a signal".into(), |exit| exit.to_string()))]
    Failed { exit: Option<i32>, output: String },
    #[error("the webhook at {host} answered {status}")]
    Rejected { host: String, status: StatusCode },
    /// The cause is kept as text, because the client's own error may contain the secret URL.
    #[error("the webhook at {host} cannot be reached: {cause}")]
    Unreachable { host: String, cause: String },
}

impl Sink {
    pub fn webhook(url: &str) -> Result<Self> {
        let is_web = |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.host().is_some();
        url.trim().parse().ok().filter(is_web).map(Self::Webhook).ok_or_else(|| {
            Error::new(ErrorCode::BadUrl, "the webhook is not an http or https URL")
                .hint("for example https://ntfy.sh/my-topic")
        })
    }

    /// The name of its queue. A webhook's path is a secret, so no name or message contains it.
    pub(super) fn name(&self) -> String {
        let digest = |text: &str| sha256(text.as_bytes())[..12].to_owned();
        match self {
            Self::Command(command) => format!("command-{}", digest(command)),
            Self::Webhook(uri) => format!("webhook-{}", digest(&uri.to_string())),
            Self::Caller => "terminal".into(),
        }
    }

    pub(super) fn push(
        &self,
        dir: &Path,
        project: &str,
        alarm: &Alarm,
        reminder: u32,
        has_cleared: bool,
    ) -> Result<(), PushError> {
        let state = match (has_cleared, reminder) {
            (true, _) => " (since cleared)",
            (false, 0) => "",
            (false, _) => " (still)",
        };
        let title = format!("{}: {}{state}", one_line(project, 60), alarm.code);
        // Slack treats these three characters as markup, and `<!channel>` would notify everyone.
        let text = format!("{title}: {}. Next: {} [{}]", alarm.message, alarm.hint, alarm.id);
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let body = json!({
            "id": alarm.id, "code": alarm.code, "subject": alarm.subject, "agent": alarm.agent, "since": alarm.since,
            "message": alarm.message, "hint": alarm.hint, "project": project, "reminder": reminder,
            "cleared": has_cleared, "title": title, "text": text, "mrkdwn": false,
        });
        match self {
            Self::Command(command) => run(command, dir, alarm, format!("{body}\n")),
            Self::Webhook(uri) => post(uri, body.to_string()),
            Self::Caller => Ok(()),
        }
    }
}

fn run(command: &str, dir: &Path, alarm: &Alarm, body: String) -> Result<(), PushError> {
    let job = Job::new("sh", dir)
        .args(["-c", command])
        .envs(std::env::vars_os())
        .env("FOIL_ALARM_ID", alarm.id.as_str())
        .env("FOIL_ALARM_CODE", alarm.code.to_string())
        .env("FOIL_ALARM_MESSAGE", one_line(&alarm.message, 500));
    let outcome = job.stdin(body).timeout(COMMAND_TIMEOUT).output_cap(64 << 10).merge_stderr().run()?;
    if outcome.success() {
        return Ok(());
    }
    let output = one_line(&scrub(&String::from_utf8_lossy(&outcome.stdout)), 100);
    Err(if outcome.timed_out {
        PushError::TimedOut
    } else {
        PushError::Failed { exit: outcome.exit, output }
    })
}

fn post(uri: &Uri, body: String) -> Result<(), PushError> {
    let host = uri.host().unwrap_or_default();
    let address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
    let is_local = host == "localhost" || address.is_ok_and(|address| address.is_loopback());
    #[allow(deprecated, reason = "the provider with post-quantum key exchange adds minutes to every install")]
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    let agent: ureq::Agent = ureq::Agent::config_builder()
        .timeout_global(Some(WEBHOOK_TIMEOUT))
        .max_redirects(0)
        .http_status_as_error(false)
        .proxy(ureq::Proxy::try_from_env().filter(|_| !is_local))
        .tls_config(TlsConfig::builder().unversioned_rustls_crypto_provider(crypto).build())
        .build()
        .into();
    // Slack shows `text`. These headers make ntfy show the message rather than the JSON.
    let request = agent
        .post(uri)
        .content_type("application/json")
        .header("X-Template", "yes")
        .header("X-Title", "{{.title}}")
        .header("X-Message", "{{.message}}. Next: {{.hint}}");
    match request.send(body) {
        Ok(reply) if reply.status().is_success() => Ok(()),
        Ok(reply) => Err(PushError::Rejected { host: host.into(), status: reply.status() }),
        Err(error) => {
            let cause = error.to_string().replace(&uri.to_string(), host);
            Err(PushError::Unreachable { host: host.into(), cause })
        }
    }
}
