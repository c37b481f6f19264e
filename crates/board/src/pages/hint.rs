//! An alarm's hint as the board shows it, with commands to copy.
//!
//! A reader pastes them into a shell, so they come only from the hint's typed parts and never from its text.

use counterfoil_model::alarm::{Alarm, AlarmCode, HintCommand, HintPart};
use counterfoil_model::text::terminal;
use maud::{Markup, html};

use super::widgets::PageContext;

/// The hint, with at least one command.
pub fn render(cx: &PageContext, alarm: &Alarm) -> Markup {
    let parts = alarm.hint.parts();
    let (lead, fallback) = match alarm.code {
        AlarmCode::ProviderDown => (". See them with ", "foil engine list".into()),
        AlarmCode::Offline => (". Then: ", HintCommand::Sync.to_string()),
        AlarmCode::Unlanded => (": ", "git fetch".into()),
        _ => (". Once it is dealt with: ", HintCommand::Ack(alarm.id.clone()).to_string()),
    };
    html! {
        // This hint addresses an agent, and the board's reader is the operator.
        @if alarm.code == AlarmCode::Unclaimed { "tell the agent: " }
        @for part in &parts {
            @match part {
                HintPart::Text(text) => (terminal(&text[..text.floor_char_boundary(400)])),
                HintPart::Command(command) => (cx.command(&command.to_string())),
            }
        }
        @if !parts.iter().any(|part| matches!(part, HintPart::Command(_))) { (lead) (cx.command(&fallback)) }
    }
}

#[cfg(test)]
mod tests {
    use counterfoil_model::alarm::Hint;
    use counterfoil_model::id::{Id, IdKind};

    use super::*;

    fn commands(code: AlarmCode, hint: impl Into<Hint>) -> String {
        let alarm = Alarm::new(code, "", "", Default::default()).with_message("", hint);
        let html = render(&PageContext::live("", Default::default()), &alarm).into_string();
        let lines: Vec<&str> =
            html.split("data-copy=\"").skip(1).filter_map(|rest| rest.split('"').next()).collect();
        lines.join("; ").replace(alarm.id.short(), "ALARM")
    }

    #[test]
    fn every_command_is_shown_in_full() {
        use HintCommand::*;
        let with_id =
            [Ack, Amend, Approve, Cancel, Claim, Deny, Done, Land, Read, Recheck, Release, Resume, Show]
                .map(|command| command(Id::new(IdKind::Order, [0; 10])));
        for command in with_id.into_iter().chain([Gate, RemoteShow, Repair, Send("rex".into()), Sync, Verify])
        {
            assert_eq!(commands(AlarmCode::Halted, command.clone().written_as("it")), command.to_string());
        }
    }

    #[test]
    fn a_hint_without_a_command_gets_one_for_its_code() {
        assert_eq!(commands(AlarmCode::ProviderDown, "fix it"), "foil engine list");
        assert_eq!(commands(AlarmCode::Offline, "use a credential helper, and try git push"), "foil sync");
        assert_eq!(commands(AlarmCode::WatchFailed, ""), "foil ack ALARM -m TEXT");
    }

    #[test]
    fn neither_text_nor_an_invalid_name_becomes_a_command() {
        assert_eq!(commands(AlarmCode::Fabrication, "foil gate; touch planted"), "foil ack ALARM -m TEXT");
        assert_eq!(commands(AlarmCode::Deadlock, HintCommand::Send("$(x)".into())), "foil ack ALARM -m TEXT");
    }
}
