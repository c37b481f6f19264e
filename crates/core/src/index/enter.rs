//! Entering events in the index.

use std::cell::RefCell;

use counterfoil_model::event::{Act, Event};
use counterfoil_model::id::Id;
use counterfoil_model::item::Item;
use counterfoil_model::refusal::Refusal;
use counterfoil_model::rules::{self, Changes, Records};
use counterfoil_model::team::Role;
use counterfoil_model::{alarm, describe};
use gix::ObjectId;
use jiff::Timestamp;
use rusqlite::params;

use super::{Head, Index};
use crate::error::{Error, Result};

/// The index as the rules see it. A failed read must not pass for "no such item", so it is kept.
struct View<'a> {
    index: &'a Index,
    failure: RefCell<Option<Error>>,
}

impl View<'_> {
    fn keep<T: Default>(&self, result: Result<T>) -> T {
        result.unwrap_or_else(|error| {
            self.failure.replace(Some(error));
            T::default()
        })
    }
}

impl Records for View<'_> {
    fn item(&self, id: &Id) -> Option<Item> {
        self.keep(self.index.item(id))
    }

    fn linked_to(&self, id: &Id) -> Vec<Id> {
        self.keep(self.index.linked_to(id))
    }
}

impl Index {
    /// What the rules say to an event that comes next.
    pub fn decide(&self, head: &Head, event: &Event) -> Result<Result<Changes, Refusal>> {
        if self.commit_of(&event.id)?.is_some() {
            return Ok(Err(Refusal::no("repeated-event", format!("it repeats event {}", event.id), "")));
        }
        let view = View { index: self, failure: RefCell::new(None) };
        let decision = rules::apply(event, &head.team, &view);
        view.failure.take().map_or(Ok(decision), Err)
    }

    pub fn enter(
        &self,
        head: &mut Head,
        commit: ObjectId,
        tree: ObjectId,
        event: &Event,
        changes: &Changes,
    ) -> Result<()> {
        head.position += 1;
        head.tip = Some(commit.to_string());
        head.valid_tip = head.tip.clone();
        head.tree = Some(tree.to_string());
        if let Some(team) = &changes.team {
            head.team = team.clone();
        }
        let (position, time) = (head.position, event.time.as_millisecond());
        let by_gate = head.team.in_role(Role::Gate).any(|gate| gate.name == event.actor);
        let key = event.idempotency.as_ref().map(|once| {
            format!("{} {}", once.owner.as_ref().filter(|_| by_gate).unwrap_or(&event.actor), once.key)
        });
        if !event.files.is_empty() {
            self.tally("files", &crate::write::day(event.time), event.files.len() as i64)?;
        }
        self.run(
            "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, 0)",
            params![
                position,
                head.tip,
                event.id.as_str(),
                event.actor,
                time,
                kind(&event.act)?,
                describe::act(&event.act),
                event.unattended,
                key,
            ],
        )?;
        self.run("REPLACE INTO actors VALUES (?, ?, ?)", params![event.actor, position, time])?;
        if let Some((id, code, subject)) = &changes.acknowledged {
            let alarm = params![id.as_str(), code.to_string(), subject];
            self.run("REPLACE INTO acknowledged VALUES (?, ?, ?)", alarm)?;
            self.run("DELETE FROM timers WHERE id = ? AND code = ? AND json ->> 'subject' = ?", alarm)?;
            self.run("REPLACE INTO history VALUES (?, ?)", params![subject, position])?;
        }
        changes.raised.as_ref().map_or(Ok(()), |alarm| self.start_timer(alarm::Limit::Now, alarm))?;
        for item in &changes.items {
            self.put(item, head.team.operator(), time)?;
            self.run("REPLACE INTO history VALUES (?, ?)", params![item.id().as_str(), position])?;
        }
        for (agent, subject) in &changes.news {
            self.run("REPLACE INTO news VALUES (?, ?, ?)", params![agent, position, subject.as_str()])?;
        }
        changes.repaired.iter().try_for_each(|commit| {
            self.run(
                "UPDATE events SET repaired = 1 WHERE fault IS NOT NULL AND NOT repaired AND commit_id = ?",
                [commit],
            )
        })
    }

    /// Enters a commit that has no effect. Its author is only what it claims.
    pub fn enter_fault(
        &self,
        head: &mut Head,
        commit: ObjectId,
        author: Option<(String, Timestamp)>,
        cause: &str,
    ) -> Result<()> {
        head.position += 1;
        head.tip = Some(commit.to_string());
        let time = author.map_or(0, |(_, time)| time.as_millisecond());
        self.run(
            "INSERT INTO events VALUES (?, ?, NULL, '', ?, 'invalid', ?, 0, NULL, ?, 0)",
            params![head.position, head.tip, time, format!("invalid, and without effect: {cause}"), cause],
        )
    }

    fn put(&self, item: &Item, operator: &str, time_ms: i64) -> Result<()> {
        let (id, kind) = (item.id().as_str(), item.id().kind().to_string());
        match (self.item(item.id())?, item) {
            (Some(old), _) => self.unlist(&old)?,
            (None, Item::Message(message)) => self.tally("mail", &message.letter.to, 1)?,
            (None, _) => {}
        }
        let (files, reviewer) = match item {
            Item::Order(order) if item.is_open() => {
                (Some(serde_json::to_string(&order.spec.files)?), order.spec.review.as_deref())
            }
            _ => (None, None),
        };
        self.run(
            "INSERT INTO items VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11) ON CONFLICT (id) DO UPDATE
             SET state = ?3, holder = ?5, is_open = ?6, is_fresh = ?7, touched_ms = ?8, files = ?9,
                 reviewer = ?10, json = ?11",
            params![
                id,
                kind,
                item.state(),
                item.created().by,
                item.holder(operator).unwrap_or(""),
                item.is_open(),
                item.is_fresh(),
                time_ms,
                files,
                reviewer,
                serde_json::to_string(item)?,
            ],
        )?;
        self.tally(&kind, &item.state(), 1)?;
        for target in item.links() {
            self.run("REPLACE INTO links VALUES (?, ?)", [target.as_str(), id])?;
        }
        for (path, object) in pins(item) {
            self.run("REPLACE INTO pins VALUES (?, ?, ?)", [path, object, id])?;
        }
        alarm::timers(item).iter().try_for_each(|timer| self.start_timer(timer.limit, &timer.alarm))
    }

    fn start_timer(&self, limit: alarm::Limit, alarm: &alarm::Alarm) -> Result<()> {
        if self.is_acknowledged(alarm)? {
            return Ok(());
        }
        let (since, agent) = (alarm.since.as_millisecond(), alarm.agent.as_deref().unwrap_or(""));
        let json = serde_json::to_string(alarm)?;
        let row = params![alarm.id.as_str(), limit.to_string(), since, alarm.code.to_string(), agent, json];
        self.run("REPLACE INTO timers VALUES (?, ?, ?, ?, ?, ?)", row)
    }

    /// Takes out the rows that an item's earlier state put in.
    fn unlist(&self, old: &Item) -> Result<()> {
        let id = old.id().as_str();
        self.tally(&old.id().kind().to_string(), &old.state(), -1)?;
        for target in old.links() {
            self.run("DELETE FROM links WHERE target = ? AND source = ?", [target.as_str(), id])?;
        }
        for (path, object) in pins(old) {
            self.run("DELETE FROM pins WHERE path = ? AND object = ? AND subject = ?", [path, object, id])?;
        }
        let timers = alarm::timers(old);
        timers
            .iter()
            .try_for_each(|timer| self.run("DELETE FROM timers WHERE id = ?", [timer.alarm.id.as_str()]))
    }

    fn tally(&self, kind: &str, name: &str, change: i64) -> Result<()> {
        let sql = "INSERT INTO tallies VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET count = count + ?3";
        self.run(sql, params![kind, name, change])
    }
}

/// An unfinished order's Inputs, with an empty object for one that does not exist.
fn pins(item: &Item) -> Vec<(&str, &str)> {
    let Item::Order(order) = item else { return Vec::new() };
    let objects = order.pins.iter().filter(|_| item.is_open()).flat_map(|pins| &pins.objects);
    objects.map(|(path, object)| (&**path, object.as_deref().unwrap_or(""))).collect()
}

fn kind(act: &Act) -> Result<String> {
    Ok(serde_json::to_value(act)?["kind"].as_str().unwrap_or_default().into())
}
