//! Where an alarm is pushed: a command or a webhook. This is core's only use of the network.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use counterfoil_model::alarm::Alarm;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::id::sha256;
use counterfoil_model::text::{one_line, scrub};
use counterfoil_sandbox::process::Job;
use serde_json::json;
use ureq::http::Uri;
use ureq::tls::TlsConfig;

const WEBHOOK_PATIENCE: Duration = Duration::from_secs(10);
const COMMAND_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Sink {
    /// Run by `sh`, with the alarm on stdin.
    Command(String),
    Webhook(Uri),
    /// The caller shows what the round pushed.
    Caller,
}

impl Sink {
    pub fn webhook(url: &str) -> Result<Self> {
        let is_web = |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.host().is_some();
        url.trim().parse().ok().filter(is_web).map(Self::Webhook).ok_or_else(|| {
            Error::new(ErrorCode::BadUrl, "the webhook is not an http or https URL")
                .hint("for example https://ntfy.sh/my-topic")
        })
    }

    /// Names its queue. A webhook's path is its secret, so no name or message holds it.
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
        earlier: u32,
        has_cleared: bool,
    ) -> Result<(), String> {
        let state = if has_cleared {
            " (since cleared)"
        } else if earlier > 0 {
            " (still)"
        } else {
            ""
        };
        let title = format!("{}: {}{state}", one_line(project, 60), alarm.code);
        // Slack reads these three as markup, and `<!channel>` would call everyone.
        let text = format!("{title}: {}. Next: {} [{}]", alarm.message, alarm.hint, alarm.id);
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let body = json!({
            "id": alarm.id, "code": alarm.code, "subject": alarm.subject, "agent": alarm.agent, "since": alarm.since,
            "message": alarm.message, "hint": alarm.hint, "project": project, "reminder": earlier,
            "cleared": has_cleared, "title": title, "text": text, "mrkdwn": false,
        });
        match self {
            Self::Command(command) => run(command, dir, alarm, format!("{body}\n")),
            Self::Webhook(uri) => post(uri, body.to_string()),
            Self::Caller => Ok(()),
        }
    }
}

fn run(command: &str, dir: &Path, alarm: &Alarm, body: String) -> Result<(), String> {
    let job = Job::new("sh", dir)
        .args(["-c", command])
        .envs(std::env::vars_os())
        .env("FOIL_ALARM_ID", alarm.id.as_str())
        .env("FOIL_ALARM_CODE", alarm.code.to_string())
        .env("FOIL_ALARM_MESSAGE", one_line(&alarm.message, 500));
    let ran = job.stdin(body).timeout(COMMAND_PATIENCE).output_cap(64 << 10).merge_stderr().run();
    match ran.map_err(|error| error.to_string())? {
        ran if ran.success() => Ok(()),
        ran if ran.timed_out => Err(format!("the command ran for over {} s", COMMAND_PATIENCE.as_secs())),
        ran => {
            let said = one_line(&scrub(&String::from_utf8_lossy(&ran.stdout)), 100);
            Err(format!(
                "the command exited {}: {said}",
                ran.exit.map_or("on a signal".into(), |exit| exit.to_string())
            ))
        }
    }
}

fn post(uri: &Uri, body: String) -> Result<(), String> {
    let host = uri.host().unwrap_or_default();
    let address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
    let is_local = host == "localhost" || address.is_ok_and(|address| address.is_loopback());
    #[allow(deprecated, reason = "the provider with post-quantum key exchange adds minutes to every install")]
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    let agent: ureq::Agent = ureq::Agent::config_builder()
        .timeout_global(Some(WEBHOOK_PATIENCE))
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
        Ok(reply) => Err(format!("the webhook at {host} answered {}", reply.status())),
        Err(error) => Err(format!(
            "the webhook at {host} cannot be reached: {}",
            error.to_string().replace(&uri.to_string(), host)
        )),
    }
}
