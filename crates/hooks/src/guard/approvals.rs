//! Commands and tools under policy `needs-approval`, and the approvals that let one call through.

use std::path::Path;

use counterfoil_core::{approval, sync};
use counterfoil_ledger::Session;
use counterfoil_model::error::Result;
use counterfoil_model::event::RequestKind;
use counterfoil_model::id::Id;
use counterfoil_model::team::MemberName;
use counterfoil_model::text::{one_line, shell_word};
use counterfoil_shell::effects::{self, ShellCall, glob};
use serde_json::Value;

use super::effects::{Denial, ToolCall, ToolEffects, asks_for_help, env_variable};

/// A hint spells out a call up to this long.
const MAX_HINT_CHARS: usize = 2000;
/// An agent needs these of foil's own tools to get an approval, so no wildcard covers them.
const APPROVAL_TOOLS: [&str; 3] = ["mcp_foil_ask", "mcp_foil_wait", "mcp_foil_approved"];

/// Hosts join an MCP tool's server and name with one underscore or two, and replace other punctuation with them.
fn normalise(name: &str) -> String {
    let words = name.split(|c: char| !c.is_alphanumeric() && c != '*').filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_")
}

/// A pattern is the tool's name, an MCP tool's name without its server, or `mcp__SERVER`.
fn matches_tool(tool: &ToolCall, pattern: &str) -> bool {
    if !tool.name.starts_with("mcp_") {
        return glob(pattern, &tool.name);
    }
    let parts = tool.name.strip_prefix("mcp__").and_then(|rest| rest.split_once("__"));
    let (server, short) = parts.unwrap_or(("", &tool.name));
    let (wanted, name) = (normalise(pattern), normalise(&tool.name));
    let forms = [name.clone(), normalise(short), normalise(&format!("mcp_{server}"))];
    let is_name = !pattern.contains([' ', '/']);
    is_name
        && (wanted == name
            || (!APPROVAL_TOOLS.contains(&&*name) && forms.iter().any(|form| glob(&wanted, form))))
}

/// Whether an approval is for this call, and if so whether it gives the arguments too.
fn approves(approval: &str, tool: &ToolCall) -> Option<bool> {
    let (name, arguments) = approval.split_once(char::is_whitespace).unwrap_or((approval, ""));
    let is_exact = serde_json::from_str::<Value>(arguments).is_ok_and(|given| given == tool.arguments);
    (normalise(name) == normalise(&tool.name) && (is_exact || arguments.is_empty())).then_some(is_exact)
}

fn ask_for_tool(tool: &ToolCall) -> Denial {
    let (name, whole) = (one_line(&tool.name, 200), format!("{} {}", tool.name, tool.arguments));
    let asked = if whole.chars().count() <= MAX_HINT_CHARS {
        shell_word(&whole)
    } else {
        format!("'{name} ARGUMENTS-AS-JSON'")
    };
    ask_for(&name, &asked)
}

/// An approval and what it names.
type Approval = (Id, String);

/// If the call may go ahead, the approvals that it needs are used up.
pub(super) fn check(
    session: &Session,
    agent: Option<&MemberName>,
    action: &ToolEffects,
) -> Result<Option<Denial>> {
    let patterns = session.team()?.policy.needs_approval();
    if let Some(tool) =
        action.tool.as_ref().filter(|tool| patterns.iter().any(|pattern| matches_tool(tool, pattern)))
    {
        let choose = |approvals: Vec<Approval>| {
            let matching = approvals.into_iter().filter_map(|(id, text)| Some((approves(&text, tool)?, id)));
            let best = matching.max_by_key(|(is_exact, _)| *is_exact);
            best.map(|(_, id)| vec![id]).ok_or_else(|| ask_for_tool(tool))
        };
        return use_approvals(session, agent, &tool.name, choose);
    }
    let guarded = |calls: &[ShellCall]| {
        let is_guarded = |call: &&ShellCall| {
            !asks_for_help(call) && patterns.iter().any(|pattern| effects::matches(pattern, call))
        };
        calls.iter().filter(is_guarded).map(|call| call.words.clone()).collect::<Vec<_>>()
    };
    let mut needed = guarded(&action.calls);
    if needed.is_empty() {
        return Ok(None);
    }
    let folder = action.calls.first().map_or(Path::new("/"), |call| &call.folder);
    use_approvals(session, agent, &action.command, |approvals| {
        let mut used = Vec::new();
        for (id, command) in approvals {
            // An approval applies only if every command in it is needed, and covers each once.
            let (named, mut left) =
                (guarded(&effects::calls(&command, folder, &env_variable)), needed.clone());
            let take = |words: &Vec<String>| {
                left.iter().position(|needed| needed == words).map(|at| left.remove(at)).is_some()
            };
            if !named.is_empty() && named.iter().all(take) {
                needed = left;
                used.push(id);
            }
        }
        let Some(words) = needed.first() else { return Ok(used) };
        let command = words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ");
        Err(ask_for(&one_line(&command, 300), &shell_word(&one_line(&command, MAX_HINT_CHARS))))
    })
}

/// `choose` picks among the agent's unused approvals, or says what is missing.
fn use_approvals(
    session: &Session,
    agent: Option<&MemberName>,
    call: &str,
    choose: impl FnOnce(Vec<Approval>) -> Result<Vec<Id>, Denial>,
) -> Result<Option<Denial>> {
    let unusable = |error: counterfoil_model::error::Error| {
        let shown = one_line(call, 300);
        Some(Denial(format!("`{shown}` needs the operator's approval, which cannot be used now: {error}")))
    };
    let fetched = match session.is_shared().then(|| sync::fresh_session(session)).transpose() {
        Ok(fetched) => fetched,
        Err(error) => return Ok(unusable(error)),
    };
    let session = fetched.as_ref().unwrap_or(session);
    let requests = agent.map_or(Ok(Vec::new()), |agent| session.index().approved_commands(agent))?;
    let approvals = requests.into_iter().filter_map(|request| match request.kind {
        RequestKind::Permission { command: Some(command), .. } => Some((request.id, command)),
        _ => None,
    });
    Ok(match choose(approvals.collect()) {
        Ok(used) => {
            used.iter().try_for_each(|id| approval::consume(session, id).map(drop)).err().and_then(unusable)
        }
        Err(denial) => Some(denial),
    })
}

fn ask_for(shown: &str, asked: &str) -> Denial {
    Denial(format!(
        "`{shown}` needs the operator's approval, and the ledger has no unused approval for exactly that. \
         Ask with: foil ask --command {asked} -m WHY; then foil wait for the answer."
    ))
}
