//! An alarm's hint as the board shows it, with commands to copy.
//!
//! A reader pastes them into a shell, so they come only from the hint's typed parts and never from its text.

use counterfoil_model::alarm::{Alarm, AlarmCode, HintCommand, HintPart};

#[derive(Debug, PartialEq, Eq)]
pub enum Piece {
    Words(String),
    Command(String),
}

/// The hint, with at least one command.
pub fn pieces(alarm: &Alarm) -> Vec<Piece> {
    let mut pieces = Vec::new();
    if alarm.code == AlarmCode::Unclaimed {
        // The hint speaks to an agent, and the board's reader is the operator.
        pieces.push(Piece::Words("tell the agent: ".into()));
    }
    pieces.extend(alarm.hint.parts().into_iter().map(|part| match part {
        HintPart::Text(text) => Piece::Words(text.into()),
        HintPart::Command(command) => Piece::Command(command.to_string()),
    }));
    if !pieces.iter().any(|piece| matches!(piece, Piece::Command(_))) {
        let (lead, command) = match alarm.code {
            AlarmCode::ProviderDown => (". See them with ", "foil engine list".into()),
            AlarmCode::Offline => (". Then: ", HintCommand::Sync.to_string()),
            AlarmCode::Unlanded => (": ", "git fetch".into()),
            _ => (". Once it is dealt with: ", HintCommand::Ack(alarm.id.clone()).to_string()),
        };
        pieces.extend([Piece::Words(lead.into()), Piece::Command(command)]);
    }
    pieces
}

#[cfg(test)]
mod tests {
    use counterfoil_model::alarm::Hint;
    use counterfoil_model::id::{Id, IdKind};

    use super::*;

    fn commands(code: AlarmCode, hint: impl Into<Hint>) -> String {
        let alarm = Alarm::new(code, "", "", Default::default()).with_message("", hint);
        let command = |piece| if let Piece::Command(line) = piece { Some(line) } else { None };
        let lines: Vec<String> = pieces(&alarm).into_iter().filter_map(command).collect();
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
