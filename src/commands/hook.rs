//! `foil hook HOST`: one event in on stdin, one answer out on stdout.
//!
//! It always exits 0, since hosts treat other statuses as a block.

use std::path::Path;

use counterfoil_hooks::{HookOptions, HookOutput, HookViews};
use counterfoil_local::Caller;

use super::prelude::*;
use super::prime::primer;

#[derive(clap::Args)]
pub struct Hook {
    /// The agent's host: claude, codex or gemini
    host: String,
    /// Also prove a turn's change when the turn ends, within this time
    #[arg(long, value_name = "DURATION", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = counterfoil_hooks::DEFAULT_BUDGET)]
    prove: Option<String>,
}

impl Hook {
    pub fn run(&self, context: &Context) -> Result<Reply<()>> {
        run(&self.host, self.prove.as_deref(), Some(&context.dir), context.caller.clone());
        Ok(Reply::empty())
    }
}

/// `prove` is the time budget of `--prove`, as it was typed.
pub fn run(host: &str, prove: Option<&str>, dir: Option<&Path>, caller: Caller) {
    std::panic::set_hook(Box::new(|panic| {
        respond(HookOutput::failure(panic));
        std::process::exit(0);
    }));
    let views = HookViews {
        primer: |session| Ok(primer(session)?.text),
        item: view::item_line,
        findings: view::finding::list,
    };
    counterfoil_hooks::handle(HookOptions { host, prove, dir, caller, views }, std::io::stdin(), respond);
}

fn respond(output: HookOutput) -> bool {
    if let Some(warning) = &output.warning {
        print::stderr(warning);
    }
    if !output.json.is_null() {
        print::json(&output.json);
        // This reports a failed write. The exit status stays 0.
        print::final_status(0);
    }
    print::is_written()
}
