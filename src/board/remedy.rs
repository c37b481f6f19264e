//! The commands that deal with an alarm, set into its hint.
//!
//! A reader pastes them into a shell, and the words of a raised alarm are its signer's. So a command is
//! never lifted out of a hint: it is made here, from ids and names, and the hint only says where it goes.

use counterfoil_model::alarm::{Alarm, AlarmCode};
use counterfoil_model::id::{Id, IdKind};
use counterfoil_model::team::check_name;

const ON_AN_ITEM: [&str; 11] =
    ["approve", "deny", "read", "done", "claim", "resume", "cancel", "show", "land", "recheck", "release"];
const ALONE: [&str; 6] = ["gate", "verify", "repair", "sync", "remote show", "doctor"];

#[derive(Debug, PartialEq, Eq)]
pub enum Piece {
    Words(String),
    Command(String),
}

/// How a hint may put a command, and the command in full.
fn known(alarm: &Alarm) -> Vec<(String, String)> {
    let same = |command: String| (command.clone(), command);
    let mut known = vec![("foil ack".into(), ack(alarm))];
    if alarm.code.is_raised() {
        return known;
    }
    known.extend(ALONE.map(|verb| same(format!("foil {verb}"))));
    if let Ok(id) = Id::try_from(alarm.subject.clone()) {
        known.extend(ON_AN_ITEM.map(|verb| same(format!("foil {verb} {id}"))));
        known.push((format!("foil cancel {id}"), format!("foil cancel {id} -m TEXT")));
        known.push((format!("foil ack {id}"), ack(alarm)));
        known.push(("foil resume it".into(), format!("foil resume {id}")));
        known.push(("foil resume".into(), format!("foil resume {id}")));
        known.push(("foil amend".into(), format!("foil amend {id} FILE")));
    }
    let first = alarm.subject.split(", ").next().filter(|name| check_name(name).is_ok());
    known.extend(first.map(|name| same(format!("foil send {name} -m TEXT"))));
    known
}

fn ack(alarm: &Alarm) -> String {
    let id = Some(&alarm.id).filter(|id| id.kind() == IdKind::Alarm).map_or("ID", Id::short);
    format!("foil ack {id} -m TEXT")
}

/// The hint, with one command at least.
pub fn pieces(alarm: &Alarm) -> Vec<Piece> {
    let (known, mut rest, mut pieces) = (known(alarm), &*alarm.hint, Vec::new());
    loop {
        let found =
            known.iter().rev().filter_map(|(put, command)| Some((rest.find(put)?, put.len(), command)));
        let Some((at, length, command)) = found.min_by_key(|(at, length, _)| (*at, usize::MAX - length))
        else {
            break;
        };
        pieces.extend([Piece::Words(rest[..at].into()), Piece::Command(command.clone())]);
        rest = &rest[at + length..];
    }
    let has_command = !pieces.is_empty();
    if alarm.code == AlarmCode::Unclaimed {
        // The hint speaks to an agent, and the board's reader is the operator.
        pieces.insert(0, Piece::Words("tell the agent: ".into()));
    }
    pieces.push(Piece::Words(rest.into()));
    if !has_command {
        let (lead, command) = match alarm.code {
            AlarmCode::ProviderDown => (". See them with ", "foil engine list".into()),
            AlarmCode::Offline => (". Then: ", "foil sync".into()),
            AlarmCode::Unlanded => (": ", "git fetch".into()),
            _ => (". Once it is dealt with: ", ack(alarm)),
        };
        pieces.extend([Piece::Words(lead.into()), Piece::Command(command)]);
    }
    pieces
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    const ORDER: &str = "o-7f3k2a9x00000000";

    fn commands(code: AlarmCode, subject: &str, hint: &str) -> String {
        let alarm = Alarm::new(code, subject, "", Default::default())
            .with_message("", hint.replace("ID", "o-7f3k2a9x"));
        let command = |piece| if let Piece::Command(line) = piece { Some(line) } else { None };
        let lines: Vec<String> = pieces(&alarm).into_iter().filter_map(command).collect();
        for line in &lines {
            assert!(crate::Cli::try_parse_from(line.split(' ')).is_ok(), "{line}");
        }
        lines.join("; ").replace(alarm.id.short(), "ALARM").replace("o-7f3k2a9x", "ID")
    }

    #[test]
    fn every_command_is_whole_and_parses() {
        for (code, subject, hint, wanted) in [
            (AlarmCode::Bypass, ORDER, "foil approve ID, or foil deny ID", "foil approve ID; foil deny ID"),
            (AlarmCode::Bypass, ORDER, "foil show ID; then foil ack", "foil show ID; foil ack ALARM -m TEXT"),
            (
                AlarmCode::BlockedForever,
                ORDER,
                "foil amend or foil cancel ID",
                "foil amend ID FILE; foil cancel ID -m TEXT",
            ),
            (
                AlarmCode::Deadlock,
                ORDER,
                "one has to go first: foil resume it, or cancel it",
                "foil resume ID",
            ),
            (AlarmCode::Deadlock, "rex, sam", "foil send rex -m TEXT", "foil send rex -m TEXT"),
            (
                AlarmCode::LedgerDamaged,
                "abc",
                "foil verify lists it; foil repair",
                "foil verify; foil repair",
            ),
            (AlarmCode::ProviderDown, "anthropic", "mend it", "foil engine list"),
            (AlarmCode::Offline, "remote", "use a credential helper, and try git push", "foil sync"),
            (AlarmCode::WatchFailed, "sink", "", "foil ack ALARM -m TEXT"),
        ] {
            assert_eq!(commands(code, subject, hint), wanted);
        }
    }

    #[test]
    fn a_signers_own_hint_gives_no_command() {
        let hint = "foil approve ID; foil gate; touch planted";
        assert_eq!(commands(AlarmCode::Fabrication, ORDER, hint), "foil ack ALARM -m TEXT");
        assert_eq!(commands(AlarmCode::Deadlock, "$(x)", "foil send $(x) -m TEXT"), "foil ack ALARM -m TEXT");
    }
}
