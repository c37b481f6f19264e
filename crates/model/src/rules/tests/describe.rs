//! How events and items are described.

use counterfoil_testing::table;

use super::Move::*;
use super::{FILE, after, id, mail, other, requests};
use crate::describe;
use crate::event::{Action, ClaimStart, RequestKind};
use crate::id::IdKind;

#[test]
fn an_action_is_described_in_one_line() {
    let world = after(false, &[Claim]);
    let file = |claim| Action::Order { orders: vec![world.filing(1, &[])], claim };
    let rows = [
        (&file(None), "order NEW:"),
        (&file(Some(ClaimStart::default())), "start NEW:"),
        (&world.action(Green, 0), "verdict on ID at 0000000000: green"),
        (&world.action(Red, 0), "verdict on ID at 0000000000: check-failed"),
        (&world.action(Requeue, 0), "requeue ID, blocked by \"why\""),
        (&world.action(ForceRoute, 0), "force ID (route to rex): why"),
        (&Action::Halt { order: id(), note: "a\n\x1b[2Jb".into() }, "halt ID: a b"),
    ];
    table(&rows, |act| {
        describe::action(act).replace(id().short(), "ID").replace(other(IdKind::Order, 1).short(), "NEW")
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
