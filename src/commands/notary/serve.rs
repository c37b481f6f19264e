//! `foil notary serve`.

use std::path::PathBuf;
use std::time::Duration;

use counterfoil_http::{Mode, Notary, Options, RequestLog, Route, Server, ServerOptions};

use super::keys::Secret;
use crate::commands::prelude::*;
use crate::reply::Stopped;

#[derive(clap::Args)]
pub struct Serve {
    /// The service's HTTP or HTTPS address
    #[arg(long, value_name = "URL")]
    upstream: String,
    /// HOST:PORT, or a port alone for 127.0.0.1
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,
    /// Sign only this route, such as 'POST /api/*' [default: all but manifests]
    #[arg(long, value_name = "ROUTE")]
    sign: Vec<Route>,
    /// Wrap JSON replies, or leave bodies alone and put proofs in the Foil-Proof header
    #[arg(long, value_parser = ["envelope", "header"], default_value = "envelope")]
    mode: String,
    /// Append a line of JSON to FILE for each request
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// How long the service may take to begin a reply, and again to finish one that is signed
    #[arg(long, value_name = "D", default_value = "60s", value_parser = input::duration)]
    timeout: Duration,
    /// Forward larger replies without signing them
    #[arg(long, value_name = "MIB", default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..=1024))]
    max_body: u16,
    /// Also trust the PEM certificates in FILE
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    #[command(flatten)]
    secret: Secret,
}

impl Serve {
    pub fn run(&self, context: &Context) -> Result<Reply<Stopped>> {
        let keys = self.secret.keys(context)?;
        let warn = |error: &std::io::Error| print::stderr(&format!("warning: cannot write the log: {error}"));
        let log = self.log.as_ref().map(|path| RequestLog::open(&context.dir.join(path), warn));
        let options = Options {
            sign: self.sign.clone(),
            mode: if self.mode == "header" { Mode::Header } else { Mode::Envelope },
            max_body_bytes: usize::from(self.max_body) << 20,
            timeout: self.timeout,
            log: log.transpose()?,
        };
        let server_options = ServerOptions {
            listen: self.listen.clone(),
            upstream: self.upstream.clone(),
            ca_file: self.ca_file.as_ref().map(|path| context.dir.join(path)),
            timeout: self.timeout,
        };
        let server = Notary::new(keys, options).and_then(|notary| Server::bind(notary, &server_options))?;
        let url = format!("http://{}", server.address());
        let ready = || print::stderr(&format!("listening on {url}, for {}; Ctrl-C to stop", self.upstream));
        server.run(ready)?;
        Ok(Reply::new(Stopped { url, stopped: true }, ""))
    }
}
