//! Commands and tools under policy `needs-approval`, and the approvals that let one call through.

use std::path::Path;

use counterfoil_core::{approval, sync};
use counterfoil_ledger::Session;
use counterfoil_model::error::Result;
use counterfoil_model::event::RequestKind;
use counterfoil_model::id::Id;
use counterfoil_model::team::MemberName;
use counterfoil_model::text::{one_line, shell_word};
use counterfoil_shell::effects::{self, Call, glob};
use serde_json::Value;

use crate::guard::{Deed, Denial, asks_for_help, variable};

/// A hint spells out a call up to this long.
const MAX_ASKED_CHARS: usize = 2000;
/// With these of foil's own tools an agent gets an approval, so no wildcard covers them.
const ASKING: [&str; 3] = ["mcp_foil_ask", "mcp_foil_wait", "mcp_foil_approved"];

/// A call of any tool but the shell.
#[derive(Debug, Clone)]
pub struct ToolCall {
    /// For an MCP tool, `mcp__SERVER__TOOL`.
    pub name: String,
    pub arguments: Value,
}

/// Hosts join an MCP tool's server and name with one underscore or two, and replace other marks with them.
fn plain(name: &str) -> String {
    let words = name.split(|c: char| !c.is_alphanumeric() && c != '*').filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_")
}

impl ToolCall {
    /// A pattern is the tool's name, an MCP tool's name without its server, or `mcp__SERVER`.
    fn fits(&self, pattern: &str) -> bool {
        if !self.name.starts_with("mcp_") {
            return glob(pattern, &self.name);
        }
        let parts = self.name.strip_prefix("mcp__").and_then(|rest| rest.split_once("__"));
        let (server, tool) = parts.unwrap_or(("", &self.name));
        let (wanted, name) = (plain(pattern), plain(&self.name));
        let forms = [name.clone(), plain(tool), plain(&format!("mcp_{server}"))];
        let is_name = !pattern.contains([' ', '/']);
        is_name
            && (wanted == name || (!ASKING.contains(&&*name) && forms.iter().any(|form| glob(&wanted, form))))
    }

    /// Whether an approval is for this call, and if so whether it gives the arguments too.
    fn approved_by(&self, approval: &str) -> Option<bool> {
        let (name, arguments) = approval.split_once(char::is_whitespace).unwrap_or((approval, ""));
        let is_exact = serde_json::from_str::<Value>(arguments).is_ok_and(|given| given == self.arguments);
        (plain(name) == plain(&self.name) && (is_exact || arguments.is_empty())).then_some(is_exact)
    }

    fn denial(&self) -> Denial {
        let (name, whole) = (one_line(&self.name, 200), format!("{} {}", self.name, self.arguments));
        let asked = if whole.chars().count() <= MAX_ASKED_CHARS {
            shell_word(&whole)
        } else {
            format!("'{name} ARGUMENTS-AS-JSON'")
        };
        ask_for(&name, &asked)
    }
}

/// An approval and what it names.
type Approval = (Id, String);

/// If the call may go ahead, the approvals that it needs are used up.
pub(crate) fn unapproved(
    session: &Session,
    agent: Option<&MemberName>,
    deed: &Deed,
) -> Result<Option<Denial>> {
    let patterns = session.team()?.policy.needs_approval();
    if let Some(tool) = deed.tool.as_ref().filter(|tool| patterns.iter().any(|pattern| tool.fits(pattern))) {
        let choose = |approvals: Vec<Approval>| {
            let fitting = approvals.into_iter().filter_map(|(id, text)| Some((tool.approved_by(&text)?, id)));
            let best = fitting.max_by_key(|(is_exact, _)| *is_exact);
            best.map(|(_, id)| vec![id]).ok_or_else(|| tool.denial())
        };
        return use_approvals(session, agent, &tool.name, choose);
    }
    let guarded = |calls: &[Call]| {
        let is_guarded = |call: &&Call| {
            !asks_for_help(call) && patterns.iter().any(|pattern| effects::matches(pattern, call))
        };
        calls.iter().filter(is_guarded).map(|call| call.words.clone()).collect::<Vec<_>>()
    };
    let mut needed = guarded(&deed.calls);
    if needed.is_empty() {
        return Ok(None);
    }
    let folder = deed.calls.first().map_or(Path::new("/"), |call| &call.folder);
    use_approvals(session, agent, &deed.command, |approvals| {
        let mut used = Vec::new();
        for (id, command) in approvals {
            // An approval is for all that it names or for nothing, and each thing once.
            let (named, mut left) = (guarded(&effects::calls(&command, folder, &variable)), needed.clone());
            let take = |words: &Vec<String>| {
                left.iter().position(|needed| needed == words).map(|at| left.remove(at)).is_some()
            };
            if !named.is_empty() && named.iter().all(take) {
                needed = left;
                used.push(id);
            }
        }
        needed.first().map_or(Ok(used), |words| {
            Err(ask_for_command(&words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")))
        })
    })
}

/// `choose` picks among the agent's unused approvals, or says what is lacking.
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
    let fetched = match session.is_shared().then(|| sync::in_touch_at_once(session)).transpose() {
        Ok(fetched) => fetched,
        Err(error) => return Ok(unusable(error)),
    };
    let session = fetched.as_ref().unwrap_or(session);
    let requests = agent.map_or(Ok(Vec::new()), |agent| session.index().approved_commands(agent))?;
    let approvals = requests.into_iter().filter_map(|request| match request.wish {
        RequestKind::Permission { command: Some(command), .. } => Some((request.id, command)),
        _ => None,
    });
    Ok(match choose(approvals.collect()) {
        Ok(used) => used
            .iter()
            .try_for_each(|id| approval::use_approval(session, id).map(drop))
            .err()
            .and_then(unusable),
        Err(denial) => Some(denial),
    })
}

fn ask_for_command(command: &str) -> Denial {
    ask_for(&one_line(command, 300), &shell_word(&one_line(command, MAX_ASKED_CHARS)))
}

fn ask_for(shown: &str, asked: &str) -> Denial {
    Denial(format!(
        "`{shown}` needs the operator's approval, and the ledger holds no unused one for exactly that. \
         Ask with: foil ask --command {asked} -m WHY; then foil wait for the answer."
    ))
}
