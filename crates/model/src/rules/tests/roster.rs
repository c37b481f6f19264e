//! Who is on the team, and who may change that.

use super::{World, after};
use crate::event::Action;
use crate::policy::Policy;
use crate::team::{Departure, Member, Role, check_name};

fn enrol(name: &str, role: Role, key: &str) -> Action {
    Action::Enrol { member: Member::new(&name.into(), role, key.into()) }
}

fn rotate(name: &str, key: &str) -> Action {
    Action::Rotate { name: name.into(), key: key.into(), guarded: true }
}

fn revoke(name: &str) -> Action {
    Action::Revoke { name: name.into() }
}

#[test]
fn the_operator_starts_the_ledger_once() {
    let world = after(false, &[]);
    let init = &world.history[0].action;
    assert_eq!(World::default().who_may(init), ["ada"]);
    assert_eq!(world.answer("ada", init.clone()), "not-allowed");
}

#[test]
fn the_roster_and_policy_are_the_operators() {
    let mut world = after(false, &[]);
    let (agent, gate) = (enrol("new", Role::Agent, "a key"), enrol("new", Role::Gate, "a key"));
    let policy = |value: String| Action::Policy { key: "setup".into(), value };
    let repair = Action::Repair { commits: vec!["c".into()], notes: Vec::new() };
    for act in [&agent, &gate, &revoke("rex"), &policy("make".into()), &repair] {
        assert_eq!(world.who_may(act), ["ada"], "{act:?}");
    }
    assert_eq!(world.who_may(&rotate("rex", "a key")), ["ada", "rex"]);
    assert_eq!(world.changes("ada", repair).unwrap().repaired, ["c"]);
    assert_eq!(world.answer("ada", policy("x".repeat(65_536))), "allowed");
    assert_eq!(world.answer("ada", policy("x".repeat(65_537))), "too-large");

    world.set("auto-enrol", "true");
    assert_eq!(world.who_may(&agent), super::NAMES);
    assert_eq!(world.who_may(&gate), ["ada"]);
}

#[test]
fn nothing_follows_a_departure_but_the_operator_settling() {
    let mut world = after(false, &[]);
    let leave = Action::Leave { departure: Departure::default() };
    assert_eq!(world.who_may(&leave), ["ada"]);
    world.act("ada", leave).unwrap();
    assert_eq!(world.answer("ada", revoke("rex")), "remote-moved");
    assert_eq!(world.who_may(&Action::Settle), ["ada"]);
    world.act("ada", Action::Settle).unwrap();
    assert_eq!(world.answer("ada", revoke("rex")), "allowed");
}

#[test]
fn a_name_or_a_key_is_never_used_twice() {
    let mut world = after(false, &[]);
    world.act("rex", rotate("rex", "new key")).unwrap();
    let rex = world.team.member("rex").unwrap();
    assert_eq!((&*rex.key, rex.guarded), ("new key", true));
    for (act, answer) in [
        (enrol("new", Role::Agent, "a key"), "allowed"),
        (enrol("rex", Role::Agent, "a key"), "name-taken"),
        (enrol("new", Role::Operator, "a key"), "not-allowed"),
        (enrol("operator", Role::Agent, "a key"), "bad-name"),
        (enrol("../new", Role::Agent, "a key"), "bad-name"),
        (enrol("new", Role::Agent, "new key"), "key-taken"),
        (enrol("new", Role::Agent, "ssh-ed25519 rex"), "key-taken"),
        (rotate("kit", "ssh-ed25519 rex"), "key-taken"),
        (enrol("new", Role::Agent, "a key comment"), "bad-key"),
        (enrol("new", Role::Agent, "a key\nanother"), "bad-key"),
    ] {
        assert_eq!(world.answer("ada", act.clone()), answer, "{act:?}");
    }
}

#[test]
fn enrolment_keeps_that_a_key_is_guarded_and_takes_no_history() {
    let mut world = after(false, &[]);
    let plain = Member { guarded: true, ..Member::new(&"new".into(), Role::Agent, "a key".into()) };
    let member = Member { revoked: true, former_keys: vec!["old key".into()], ..plain.clone() };
    world.act("ada", Action::Enrol { member }).unwrap();
    assert_eq!(world.team.member("new"), Some(&plain));
}

#[test]
fn a_revoked_member_does_nothing_and_the_last_gate_stays() {
    let mut world = after(false, &[]);
    world.act("ada", revoke("rex")).unwrap();
    assert_eq!(world.play(super::Move::Claim).unwrap_err().code.to_string(), "revoked");
    assert_eq!(world.answer("ada", rotate("rex", "a key")), "revoked");
    assert_eq!(world.team.names(), ["ada", "sam", "winnie", "kit"]);
    assert_eq!(["ada", "gate"].map(|name| world.answer("ada", revoke(name))), ["not-allowed"; 2]);
    world.act("ada", enrol("second", Role::Gate, "a key")).unwrap();
    world.act("ada", revoke("gate")).unwrap();
    assert_eq!(world.answer("ada", revoke("second")), "not-allowed");
}

#[test]
fn people_type_names_loosely() {
    let team = after(false, &[]).team;
    let found = |typed| {
        team.recipient(typed)
            .map(|member| &*member.name)
            .map_err(|no| no.code.class() == crate::error::Class::BadInput)
    };
    assert_eq!(
        [" @Rex", "Operator", "gate", "rexx"].map(found),
        [Ok("rex"), Ok("ada"), Err(true), Err(true)]
    );
}

#[test]
fn a_name_is_plain_enough_for_a_folder() {
    for good in ["rex", "7", "a-b_c.d", &"a".repeat(40)] {
        assert_eq!(check_name(good), Ok(()));
    }
    for bad in ["", "Rex", "-a", "a.", "a/b", "anyone", "none", &"a".repeat(41)] {
        assert!(check_name(bad).is_err(), "{bad}");
    }
}

#[test]
fn an_event_of_a_later_version_is_skipped_whoever_signed_it() {
    assert_eq!(after(false, &[]).who_may(&Action::Unknown), super::NAMES);
}

#[test]
fn the_first_event_names_the_ledger_and_sets_its_policy() {
    let (members, mut world) = (after(false, &[]).team.members, World::default());
    let mut policy = Policy::default();
    policy.set(&crate::policy::TARGET, "trunk").unwrap();
    world.act("ada", Action::Init { members, policy }).unwrap();
    assert_eq!((&*world.team.ledger, world.team.policy.target()), (world.history[0].id.as_str(), "trunk"));
}

#[test]
fn a_closed_ledger_says_where_it_went() {
    let departure = Departure { to: Some("origin".into()), branch: Some("team".into()) };
    assert!(departure.refusal().message.ends_with("moved to the branch team of origin"));
}
