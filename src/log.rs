//! `FOIL_LOG`: logs the failures that a command otherwise ignores.

use std::io::{self, Write};

use counterfoil_model::text::{one_line, scrub};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::print;

pub fn init() {
    let Some(value) = std::env::var_os("FOIL_LOG").filter(|value| !value.is_empty()) else { return };
    let Ok(level) = value.to_string_lossy().parse::<LevelFilter>() else {
        return print::stderr(&format!("warning: invalid value {value:?} for FOIL_LOG; try debug"));
    };
    // Dependencies are left out: the MCP library would log whole messages.
    let ours = Targets::new().with_target("counterfoil", level).with_target("foil", level);
    let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(|| SafeStderr);
    tracing_subscriber::registry().with(ours).with(lines).init();
}

/// Each write is one event, which can quote an agent's text or a remote's URL.
struct SafeStderr;

impl Write for SafeStderr {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        print::stderr(&one_line(&scrub(&String::from_utf8_lossy(event)), 2000));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
