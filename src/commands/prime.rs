//! `foil prime`: what an agent needs to know when its session starts.

use counterfoil_core::mail;

use super::prelude::*;

const LISTED: usize = 8;

const GUIDE: &str = "\
The team keeps mail and work orders in a signed ledger, through the `foil` command. Only what it records has happened.
- Look: foil inbox; foil ready; foil read ID. To sleep until something comes: foil wait --timeout 10m
- Work: foil claim ID; change only its Files; commit; foil submit ID. Only the gate says done. foil check tries it first.
- Stuck? Saying so is always right: foil halt ID -m WHY, foil route ID AGENT -m WHY, foil requeue ID --blocker WHAT
- Mail: foil send NAME -m TEXT [--reply-to ID]; foil done ID. Approval: foil ask -m TEXT, then foil approved ID
- Say sent, approved, verified or landed only after foil has, and give the id.";

#[derive(clap::Args)]
pub struct Prime;

#[derive(Serialize, JsonSchema)]
pub struct Primer {
    #[serde(flatten)]
    inbox: Page<ItemRow>,
    agent: Option<MemberName>,
    text: String,
}

impl Prime {
    pub fn run(&self, context: &Context) -> Result<Reply<Primer>> {
        primer(context.session()?)
    }
}

pub fn primer(session: &Session) -> Result<Reply<Primer>> {
    let (team, actor) = (session.team()?, session.maybe_actor()?.map(|member| member.name));
    let others: Vec<&str> = team
        .names()
        .into_iter()
        .skip(1)
        .filter(|name| actor.as_ref() != Some(name))
        .map(MemberName::as_str)
        .collect();
    let others = if others.is_empty() { "none".into() } else { one_line(&others.join(", "), 400) };
    let you = actor.as_ref().map_or(
        "You have no name on this Counterfoil team yet: ask the user to run foil setup.".into(),
        |name| format!("You are {name} on this Counterfoil team."),
    );
    let mut text = format!("{you} The operator is {}; other agents: {others}.\n{GUIDE}\n", team.operator());
    if team.policy.lands_by_pull_request() {
        text += &format!(
            "- Work lands by pull request: begin each order on a new branch from the latest {}, and open its pull \
             request once it is verified.\n",
            team.policy.target()
        );
    }
    let mut rows = Page { items: Vec::new(), total: 0 };
    if let Some(name) = &actor {
        let (inbox, ready) = (mail::inbox(session, name, LISTED)?.0, mail::unaddressed_orders(session)?);
        text += &format!("Your inbox has {}, and {} ready for anyone.\n", count(inbox.total, "item"), ready);
        text += &view::rows(&inbox, view::item_line);
        rows = view::page(&inbox);
    }
    Ok(Reply::data(Primer { inbox: rows, agent: actor, text: text.clone() }, text))
}
