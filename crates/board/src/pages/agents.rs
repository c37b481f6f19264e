//! The agents with their last sign of life, and the engines by credential.

use crate::query::{Agent, Credential};
use counterfoil_ledger::index::Page;
use counterfoil_model::error::Result;
use counterfoil_model::id::sha256;
use counterfoil_model::order::OrderState;
use maud::{Markup, html};

use super::widgets::{PageContext, Tone, count, number, panel, untrusted};

pub fn agents(cx: &PageContext, agents: &Page<Agent>) -> Markup {
    let content = html! {
        @if agents.total == 0 { p.empty { "No agents yet: " (cx.command("foil agent add NAME")) } }
        ul.rows {
            @for agent in &agents.items {
                li.member id={ "agent-" (agent.name) } {
                    b { (agent.name) }
                    (activity(agent))
                    span.quiet.since {
                        @if let Some(time) = agent.last_seen { (cx.ago(time)) } @else { "never seen" }
                    }
                    @if agent.inbox > 0 {
                        small.detail {
                            @for order in &agent.assigned { (cx.link(&order.id, untrusted(&order.spec.title, 50))) " · " }
                            span.quiet.whole { (number(agent.inbox)) " in the inbox" }
                        }
                    }
                }
            }
        }
        @if agents.total > agents.items.len() {
            p.more { span { (number(agents.total - agents.items.len())) " more: " (cx.command("foil agent list")) } }
        }
    };
    panel("agents", "Agents", "last sign of life", content)
}

fn activity(agent: &Agent) -> Markup {
    match (agent.stall, agent.assigned.first().map(|order| order.state)) {
        (Some(code), _) => Tone::Bad.badge(code),
        _ if agent.is_waiting => Tone::Plain.badge("waiting"),
        _ if agent.assigned.iter().any(|order| order.state.is_with_worker()) => Tone::Busy.badge("working"),
        (_, Some(OrderState::InReview)) => Tone::Busy.badge("to review"),
        (_, Some(_)) => Tone::Warning.badge("to decide"),
        (_, None) => Tone::Plain.badge("idle"),
    }
}

pub fn engines(cx: &PageContext, credentials: &Result<Vec<Credential>>) -> Markup {
    let content = html! {
        @match credentials {
            Err(error) => p.empty { (Tone::Warning.badge("cannot tell")) " " (untrusted(&error.message, 400)) },
            Ok(all) if all.is_empty() => p.empty { "None on this machine. Only " code { "foil run" } " needs them." },
            Ok(all) => ul.rows { @for one in all { (credential(cx, one)) } },
        }
    };
    let aside = credentials.as_ref().map(|all| count(all.len(), "credential")).unwrap_or_default();
    panel("engines", "Engines", aside, content)
}

fn credential(cx: &PageContext, credential: &Credential) -> Markup {
    let Credential { label, engines, agents, stranded, breaker, is_down } = credential;
    let names = |names: &[String]| untrusted(&names.join(", "), 300);
    html! {
        li.member id={ "credential-" (&sha256(label.as_bytes())[..12]) } {
            b { (untrusted(label, 60)) }
            @match breaker {
                _ if *is_down => (Tone::Bad.badge("down")),
                Some(_) => (Tone::Warning.badge("failing")),
                // Nothing is probed from here, so this is not "working".
                None => (Tone::Plain.badge("no failure seen")),
            }
            span.quiet.since { @if let Some(breaker) = breaker { (cx.ago(breaker.since)) } }
            small.detail {
                (names(engines))
                span.quiet {
                    @if agents.is_empty() { " · no agent uses it" } @else { " · for " (names(agents)) }
                    @if !stranded.is_empty() { " · no fallback for " (names(stranded)) }
                }
            }
            @if let Some(breaker) = breaker {
                small.detail.quiet { (breaker.failure.to_string()) ": " (untrusted(&breaker.detail, 160)) }
            }
        }
    }
}
