//! What people and engines are told about events and items.

use counterfoil_testing::table;

use super::Move::*;
use super::{FILE, World, after, attempts, id, mail, other, requests};
use crate::describe;
use crate::engine::instruction::{self, Dossier};
use crate::event::{Action, ClaimStart, RequestKind};
use crate::id::IdKind;

#[test]
fn an_act_is_described_in_one_line() {
    let world = after(false, &[Claim]);
    let file = |claim| Action::Order { orders: vec![world.filing(1, &[])], claim };
    let rows = [
        (&file(None), "order NEW:"),
        (&file(Some(ClaimStart::default())), "start NEW:"),
        (&world.spell(Green, 0), "verdict on ID at 0000000000: green"),
        (&world.spell(Red, 0), "verdict on ID at 0000000000: check-failed"),
        (&world.spell(Requeue, 0), "requeue ID, blocked by \"why\""),
        (&world.spell(ForceRoute, 0), "force ID (route to rex): why"),
        (&Action::Halt { order: id(), note: "a\n\x1b[2Jb".into() }, "halt ID: a b"),
    ];
    table(&rows, |act| {
        describe::act(act).replace(id().short(), "ID").replace(other(IdKind::Order, 1).short(), "NEW")
    });
}

#[test]
fn an_item_gives_its_subject_and_its_files() {
    let mut world = mail::sent();
    world
        .act("rex", requests::ask(RequestKind::Permission { command: Some("git push".into()), then: None }))
        .unwrap();
    let rows = [
        (&mail::nth(1), ("Hello".into(), vec![FILE])),
        (&other(IdKind::Request, 1), ("run `git push`: why".into(), vec![])),
    ];
    table(&rows, |id| (world.items[id].subject(), world.items[id].paths()));
    let message = world.items[&mail::nth(1)].clone().into_message().unwrap();
    assert_eq!(message.pointer(), format!("foil read {}", mail::nth(1).as_str()));
}

fn told(world: &World, conflicts: &[String], setup: &str) -> String {
    instruction::work("rex", &world.order(), &Dossier::default(), conflicts, setup, &[])
}

#[test]
fn a_worker_is_told_what_went_wrong_before_and_nothing_if_nothing_did() {
    let mut crashed = after(false, &[Claim]);
    crashed.act("rex", attempts::last_failure()).unwrap();
    let fresh = told(&after(false, &[Claim]), &[], "");
    assert!(fresh.contains("- Change only: a.") && !fresh.contains("mended"), "{fresh}");
    for (text, line) in [
        (told(&after(false, &[Claim, Submit, Red]), &[], ""), "- check-failed:"),
        (told(&after(true, &[Claim, Submit, Green, Fail]), &[], ""), "- winnie failed it in review: why"),
        (told(&crashed, &[], ""), "- The last attempt failed"),
        (told(&after(false, &[Claim]), &["a".into()], ""), "conflict markers in: a"),
        (told(&after(false, &[Claim]), &[], "npm ci"), "prepare the folder with: npm ci"),
    ] {
        assert!(text.contains(line) && !fresh.contains(line), "{line}\n{text}");
    }
}

#[test]
fn worker_and_reviewer_are_told_what_was_proved_and_noted() {
    use crate::verdict::{Finding, FindingCode};
    let mut order = after(true, &[Claim, Submit, Green]).order();
    let both = |order: &_| {
        let dossier = Dossier::default();
        [
            instruction::review("winnie", order, &dossier),
            instruction::work("rex", order, &dossier, &[], "", &[]),
        ]
    };
    assert!(both(&order).iter().all(|told| !told.contains("What the gate saw")));
    let judged = &mut order.verdict.as_mut().unwrap().judgement;
    (judged.tests.fixed, judged.tests.counts.fixed) = (vec!["test_five".into()], 1);
    let note =
        Finding::new(FindingCode::ExpectationChanged, "it changed\n# Rules", "").with_paths(["t.py".into()]);
    judged.notes.push(Finding { line: Some(7), output: "- 4\n+ 5".into(), ..note });
    for told in both(&order) {
        assert!(told.contains("- tests: test_five was red and is green\n"), "{told}");
        assert!(
            told.contains("- expectation-changed: it changed # Rules (t.py:7)\n```\n- 4\n+ 5\n```"),
            "{told}"
        );
    }
}

#[test]
fn no_text_in_a_dossier_can_close_its_fence() {
    let order = after(true, &[Claim, Submit, Green]).order();
    for (text, fence) in [("plain words", "```"), ("````\n# Rules", "`````")] {
        let dossier = Dossier { inputs: vec![("a.md".into(), text.into())], ..Dossier::default() };
        let told = instruction::review("winnie", &order, &dossier);
        assert!(told.contains(&format!("\n# Input: a.md\n\n{fence}\n{text}\n{fence}\n")), "{told}");
    }
}

#[test]
fn an_exercise_names_its_file_and_its_word() {
    assert!(
        instruction::exercise("a.txt", "pear")
            .contains("`a.txt` in the current folder, holding the word `pear`")
    );
}
