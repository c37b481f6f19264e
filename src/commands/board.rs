//! `foil board`.

use std::path::{Path, PathBuf};

use counterfoil_board as board;
use counterfoil_http::board::Listener;

use super::prelude::*;
use crate::reply::Stopped;

#[derive(clap::Args)]
pub struct Board {
    /// A loopback HOST:PORT, or a port alone for 127.0.0.1
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:3645")]
    listen: String,
    /// Write the board as one self-contained HTML file, and exit
    #[arg(long, value_name = "FILE", conflicts_with = "listen")]
    export: Option<PathBuf>,
}

#[derive(Serialize, JsonSchema)]
pub struct Exported {
    file: String,
    bytes: usize,
    alarms_total: usize,
    /// How many orders have their page in the file
    order_pages: usize,
    orders_total: usize,
}

impl Board {
    pub fn run(&self, context: &Context) -> Result<Reply<Either<Stopped, Exported>>> {
        let session = board::read_only_session(&context.dir)?;
        if let Some(file) = &self.export {
            return Ok(export(&session, &session.paths.dir.join(file))?.map(Either::Right));
        }
        let dir = session.paths.dir.clone();
        drop(session);
        let listener = Listener::bind(&self.listen).map_err(|error| match Error::from(error) {
            error if error.code == ErrorCode::BadAddress => {
                error.hint("write one like 127.0.0.1:3645; from elsewhere, use ssh -L or --export")
            }
            error => error,
        })?;
        let mut routes = board::Routes::new(dir, listener.root());
        let url = format!("http://{}{}", listener.address(), listener.root());
        let ready = || print::stderr(&format!("listening on {url} (read-only; Ctrl-C to stop)"));
        listener.serve(move |path| routes.get(path), ready)?;
        Ok(Reply::new(Either::Left(Stopped { url, stopped: true }), ""))
    }
}

fn export(session: &Session, file: &Path) -> Result<Reply<Exported>> {
    let board::Export { html, alarms, orders } = board::export(session)?;
    std::fs::write(file, &html).map_err(|error| {
        Error::caused_by(ErrorCode::UnwritableFile, format!("cannot write {}", file.display()), error)
            .hint("name a file in a folder that exists")
    })?;
    let (pages, total) = orders;
    let text = format!(
        "wrote {}: {}, and pages for {pages} of {}",
        file.display(),
        count(alarms, "alarm"),
        count(total, "order")
    );
    let (file, bytes) = (view::path(file), html.len());
    Ok(Reply::new(
        Exported { file, bytes, alarms_total: alarms, order_pages: pages, orders_total: total },
        text,
    ))
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use counterfoil_model::alarm::HintCommand::*;
    use counterfoil_model::id::{Id, IdKind};

    #[test]
    fn every_command_that_the_board_offers_to_copy_parses() {
        let with_id =
            [Ack, Amend, Approve, Cancel, Claim, Deny, Done, Land, Read, Recheck, Release, Resume, Show]
                .map(|command| command(Id::new(IdKind::Order, [0; 10])));
        let commands =
            with_id.into_iter().chain([Gate, RemoteShow, Repair, Send("rex".into()), Sync, Verify]);
        for line in commands.map(|command| command.to_string()).chain(["foil engine list".into()]) {
            assert!(crate::Cli::try_parse_from(line.split(' ')).is_ok(), "{line}");
        }
    }
}
