//! `foil hook HOST`: one event in on stdin, one answer out on stdout.
//!
//! It always exits 0, since hosts treat other statuses as a block.

use std::path::Path;

use counterfoil_hooks::{HookOptions, HookOutput, HookViews};
use counterfoil_local::Caller;

use crate::commands::prime::primer;
use crate::{reply, view};

/// `prove` is the time budget of `--prove`, as it was typed.
pub fn run(host: &str, prove: Option<&str>, dir: Option<&Path>, caller: Caller) {
    std::panic::set_hook(Box::new(|panic| {
        print(HookOutput::failure(panic));
        std::process::exit(0);
    }));
    let views = HookViews {
        primer: |session| Ok(primer(session)?.text),
        item: view::item_line,
        findings: view::finding::list,
    };
    counterfoil_hooks::handle(HookOptions { host, prove, dir, caller, views }, std::io::stdin(), print);
}

fn print(output: HookOutput) -> bool {
    if let Some(warning) = &output.warning {
        reply::complain(warning);
    }
    if !output.json.is_null() {
        reply::say_json(&output.json);
        // This reports a failed write. The exit status stays 0.
        reply::unless_unwritten(0);
    }
    reply::is_written()
}
