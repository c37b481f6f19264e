//! Handles one hook event. Any internal failure lets the agent go on, with a warning for the user.

use std::io::{self, Read};

use counterfoil_hosts::hook::{HookDecision, HookEvent};
use counterfoil_hosts::{HOSTS, HookInput, Host, alternatives};
use counterfoil_model::duration;

use crate::call::{HookCall, HookOptions};
use crate::guard::{self, Denial, ToolEffects};
use crate::prove::Prover;
use crate::response::{HookOutput, Response};
use crate::stop;
use crate::team::TeamSession;

const MAX_INPUT_BYTES: usize = 64 << 20;

#[derive(Debug, thiserror::Error)]
enum InputError {
    #[error("\"{0}\" is not {hosts}", hosts = alternatives(HOSTS.iter().map(|host| host.name)))]
    UnknownHost(String),
    #[error("its input is over the limit of {limit} MiB", limit = MAX_INPUT_BYTES >> 20)]
    TooLarge,
    #[error("cannot read its input ({0})")]
    Io(#[from] io::Error),
    #[error("its input is not a hook's JSON ({0})")]
    Json(#[from] serde_json::Error),
}

fn read_input(host: &str, stdin: impl Read) -> Result<(&'static Host, HookInput), InputError> {
    let mut bytes = Vec::new();
    let length = stdin.take(MAX_INPUT_BYTES as u64 + 1).read_to_end(&mut bytes);
    let host = counterfoil_hosts::find(host).ok_or_else(|| InputError::UnknownHost(host.into()))?;
    if length? > MAX_INPUT_BYTES {
        return Err(InputError::TooLarge);
    }
    Ok((host, HookInput::parse(&bytes)?))
}

/// Reads an event from `stdin`, and gives the answer to `print`, which returns whether it was written.
pub fn handle(options: HookOptions, stdin: impl Read, print: fn(HookOutput) -> bool) {
    let (host, input) = match read_input(options.host, stdin) {
        Ok(read) => read,
        Err(error) => {
            print(HookOutput::failure(error));
            return;
        }
    };
    let (prove, mut response) = (options.prove.filter(|_| !input.is_from_subagent()), Response::default());
    let call = &HookCall::new(host, input, options);
    let budget = prove.and_then(|typed| response.or_warn(duration::parse(typed)));
    let prover = budget.map(|budget| Prover { call, budget });
    let team = TeamSession::open(call, &mut response);
    match call.event {
        HookEvent::Stop | HookEvent::SubagentStop => {
            stop::handle(call, team.as_ref(), prover.as_ref(), &mut response)
        }
        HookEvent::BeforeTool => {
            response.decision = check_tool_call(call, team.as_ref(), &mut response).map(HookDecision::Deny)
        }
        HookEvent::SessionStart => call.state.remove_expired(),
        HookEvent::Prompt => prover.iter().for_each(|prover| prover.start_turn(&mut response)),
        HookEvent::AfterTool | HookEvent::Other => {}
    }
    let mut announced = None;
    if let Some(team) = team {
        let finished = team.finish_event(&mut response, &mut announced);
        response.or_warn(finished);
    }
    // News counts as announced only once the answer has been written.
    if print(response.into_output(host, &call.input.hook_event_name))
        && let Some((old, new)) = announced
    {
        call.state.save("told", &old, &new);
    }
}

/// Why the tool call may not run, if it may not.
fn check_tool_call(call: &HookCall, team: Option<&TeamSession>, response: &mut Response) -> Option<String> {
    let (tool, id) = (call.input.tool_name.as_deref().unwrap_or(""), call.input.tool_use_id.as_deref());
    let effects = ToolEffects::of(call.input.tool_request(&call.folder));
    let denied = |Denial(reason)| format!("Counterfoil denied this call: {reason}");
    if let Some(denial) = guard::check_protected_paths(&effects, &call.ledger.dir, &call.settings_files()) {
        return Some(denied(denial));
    }
    let transcript = call.input.transcript(call.host);
    // The stop hook reports a transcript that cannot be read. Here that would be repeated at every call.
    if let Ok(Some(objection)) =
        call.with_watch(&transcript, id.unwrap_or(""), |watch, input| watch.before_tool(input, tool, id))
    {
        return Some(objection.reason);
    }
    // Last, because allowing a call uses up its approval.
    response.or_warn(team?.check_tool_call(&effects))?.map(denied)
}
