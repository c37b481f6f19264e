//! The roster: who may sign events, in which role, with which key.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{ErrorCode, Refusal};
use crate::macros::string_newtype;
use crate::policy::Policy;
use crate::text;
use crate::unknown::UnknownCode;

/// The name of the gate that `init` enrols.
pub const GATE: &str = "gate";
/// The placeholder for the addressee of an order that has none.
pub const ANYONE: &str = "anyone";
const MAX_NAME: usize = 40;

/// A member's name exactly as the ledger has it. [`Team::find`] resolves a name that a user typed.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline, description = "")]
pub struct MemberName(String);

string_newtype!(MemberName);

/// The roster and policy at one position of the ledger.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Team {
    /// The first event's id. It names the team's key folder. Empty before that event.
    pub ledger: String,
    pub members: Vec<Member>,
    pub policy: Policy,
    /// The ledger is closed here.
    #[serde(default)]
    pub left: Option<Departure>,
}

/// Where a ledger went.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Departure {
    /// The remote, as the operator's machine names it. None for no remote at all.
    pub to: Option<String>,
    pub branch: Option<String>,
}

impl Departure {
    pub(crate) fn place(&self) -> String {
        let branch = self.branch.iter().map(|branch| format!("the branch {branch} of ")).collect::<String>();
        text::one_line(&(branch + self.to.as_deref().unwrap_or("the operator's machine alone")), 300)
    }

    pub fn refusal(&self) -> Refusal {
        let word = |typed: &str| text::shell_word(&text::one_line(typed, 300)).to_string();
        let branch =
            self.branch.iter().map(|branch| format!(" --branch {}", word(branch))).collect::<String>();
        let hint = match &self.to {
            Some(to) => format!("follow it: foil join {}{branch} --name NAME", word(to)),
            None => "the operator shares it again with foil remote add".into(),
        };
        let message = format!("the ledger is closed here, and has moved to {}", self.place());
        Refusal::new(ErrorCode::RemoteMoved, message, hint)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub name: MemberName,
    pub role: Role,
    /// In OpenSSH's form, without a comment.
    pub key: String,
    /// The key has a passphrase, or sits in ssh-agent or hardware.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub guarded: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub revoked: bool,
    /// Keys that signed earlier events and sign no more.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub former_keys: Vec<String>,
}

impl Member {
    pub fn new(name: &MemberName, role: Role, key: String) -> Self {
        Self { name: name.clone(), role, key, guarded: false, revoked: false, former_keys: Vec::new() }
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.former_keys.iter().chain([&self.key])
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Operator,
    Agent,
    Gate,
    #[serde(untagged)]
    Unknown(UnknownCode),
}

crate::macros::display_as_json_name!(Role);

impl Team {
    pub fn member(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.name == name)
    }

    /// The members in a role who have not been revoked.
    pub fn in_role(&self, role: Role) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(move |member| member.role == role && !member.revoked)
    }

    pub fn operator(&self) -> &MemberName {
        self.in_role(Role::Operator).next().map(|member| &member.name).unwrap_or_default()
    }

    /// Everyone who can act and be written to: gates do neither.
    pub fn names(&self) -> Vec<&MemberName> {
        self.in_role(Role::Operator).chain(self.in_role(Role::Agent)).map(|member| &member.name).collect()
    }

    /// The same names, separated by commas.
    pub fn name_list(&self) -> String {
        self.names().into_iter().map(MemberName::as_str).collect::<Vec<_>>().join(", ")
    }

    /// Finds a member by a name as people type it: in any case, or `operator` for the operator.
    pub fn find(&self, typed: &str) -> Result<&Member, Refusal> {
        let name = typed.trim().trim_start_matches('@').to_lowercase();
        let alias = || self.member(self.operator()).filter(|_| name == "operator");
        self.member(&name).or_else(alias).ok_or_else(|| {
            let names = self.names();
            let hint = match text::nearest(&name, names.iter().map(|name| name.as_str())) {
                Some(near) => format!("did you mean {near}?"),
                None => format!("the team is {}", text::one_line(&self.name_list(), 1000)),
            };
            let message = format!("nobody on this team is named \"{}\"", text::one_line(typed, 60));
            Refusal::new(ErrorCode::UnknownName, message, hint)
        })
    }

    /// Finds someone who can be given mail or work.
    pub fn recipient(&self, typed: &str) -> Result<&Member, Refusal> {
        let member = self.find(typed)?;
        let cause = match member {
            Member { revoked: true, .. } => "has been revoked",
            Member { role: Role::Gate, .. } => "is a gate, which takes no mail or work",
            _ => return Ok(member),
        };
        let hint = format!("the team is {}", self.name_list());
        Err(Refusal::new(ErrorCode::UnknownName, format!("{} {cause}", member.name), hint))
    }
}

/// Names become folder names and git identities, so they are kept plain.
pub fn check_name(name: &str) -> Result<(), Refusal> {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let well_formed = name.len() <= MAX_NAME
        && name.starts_with(plain)
        && name.ends_with(plain)
        && name.chars().all(|c| plain(c) || "-_.".contains(c));
    if well_formed && ![ANYONE, "none"].contains(&name) {
        return Ok(());
    }
    let message = format!("\"{}\" cannot be a name", text::one_line(name, 60));
    let hint = format!(
        "use up to {MAX_NAME} letters and digits, with - _ or . between; anyone and none are reserved"
    );
    Err(Refusal::new(ErrorCode::BadName, message, hint))
}
