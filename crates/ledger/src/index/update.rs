//! Applies events to the index.

use std::cell::RefCell;

use counterfoil_model::error::{Error, ErrorCode, Refusal, Result};
use counterfoil_model::event::{Action, Event};
use counterfoil_model::id::Id;
use counterfoil_model::item::Item;
use counterfoil_model::rules::{self, Changes, Records};
use counterfoil_model::team::{MemberName, Role};
use counterfoil_model::{alarm, describe, timer};
use gix::ObjectId;
use jiff::Timestamp;
use rusqlite::params;

use super::inbox::{Bucket, timer_tally};
use super::pending::Change;
use super::{Head, Index};

/// The index as the rules see it. A failed read must not look like a missing item, so its error is kept.
struct View<'a> {
    index: &'a Index,
    failure: RefCell<Option<Error>>,
}

impl View<'_> {
    fn or_keep_error<T: Default>(&self, result: Result<T>) -> T {
        result.unwrap_or_else(|error| {
            self.failure.replace(Some(error));
            T::default()
        })
    }
}

impl Records for View<'_> {
    fn item(&self, id: &Id) -> Option<Item> {
        self.or_keep_error(self.index.item(id))
    }

    fn linked_to(&self, id: &Id) -> Vec<Id> {
        self.or_keep_error(self.index.linked_to(id))
    }
}

impl Index {
    pub fn linked_to(&self, id: &Id) -> Result<Vec<Id>> {
        if self.pending.borrow().has_links {
            self.write_pending()?;
        }
        let sql = "SELECT source FROM links JOIN items ON id = source WHERE target = ? ORDER BY number";
        self.ids(sql, [id.as_str()])
    }

    /// Applies the rules to the event that would come next, without changing the index.
    pub(crate) fn decide(&self, head: &Head, event: &Event) -> Result<Result<Changes, Refusal>> {
        if self.commit_of(&event.id)?.is_some() {
            let message = format!("it repeats event {}", event.id);
            return Ok(Err(Refusal::new(ErrorCode::RepeatedEvent, message, "")));
        }
        let view = View { index: self, failure: RefCell::new(None) };
        let decision = rules::apply(event, &head.team, &view);
        view.failure.take().map_or(Ok(decision), Err)
    }

    pub(crate) fn insert_event(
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
            self.tally("files", &day(event.time), event.files.len() as i64)?;
        }
        let (id, actor, summary) = (event.id.as_str(), event.actor.as_str(), describe::action(&event.action));
        self.run(
            "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, 0, NULL)",
            params![position, head.tip, id, actor, time, kind(&event.action), summary, event.unattended, key],
        )?;
        self.run("REPLACE INTO actors VALUES (?, ?, ?)", params![actor, position, time])?;
        if changes.acknowledged.is_some() || changes.raised.is_some() {
            self.write_pending()?;
        }
        if let Some((id, code, subject)) = &changes.acknowledged {
            let alarm = params![id.as_str(), code.to_string(), subject];
            self.run("REPLACE INTO acknowledged VALUES (?, ?, ?)", alarm)?;
            let sql = "SELECT 1 FROM timers WHERE id = ? AND code = ? AND json ->> 'subject' = ?";
            if self.exists(sql, alarm)? {
                self.stop_timer(id)?;
            }
            self.run("REPLACE INTO history VALUES (?, ?)", params![subject, position])?;
        }
        changes.raised.as_ref().map_or(Ok(()), |alarm| self.start_timer(alarm::TimeLimit::Now, alarm))?;
        for item in &changes.items {
            self.put(item, head.team.operator(), time)?;
            self.run("REPLACE INTO history VALUES (?, ?)", params![item.id().as_str(), position])?;
        }
        for (agent, subject) in &changes.news {
            let row = params![agent.as_str(), position, subject.as_str()];
            self.run("REPLACE INTO news VALUES (?, ?, ?)", row)?;
        }
        let sql = "UPDATE events SET repaired = 1 WHERE fault IS NOT NULL AND NOT repaired AND commit_id = ?";
        changes.repaired.iter().try_for_each(|commit| self.run(sql, [commit]))
    }

    /// Adds a commit that has no effect. Its author is unverified.
    pub(crate) fn insert_invalid(
        &self,
        head: &mut Head,
        commit: ObjectId,
        author: Option<(String, Timestamp)>,
        cause: &str,
        lost_object: Option<ObjectId>,
    ) -> Result<()> {
        head.position += 1;
        head.tip = Some(commit.to_string());
        let time = author.map_or(0, |(_, time)| time.as_millisecond());
        let (summary, lost) =
            (format!("invalid, and without effect: {cause}"), lost_object.map(|id| id.to_string()));
        let sql = "INSERT INTO events VALUES (?, ?, NULL, '', ?, 'invalid', ?, 0, NULL, ?, 0, ?)";
        self.run(sql, params![head.position, head.tip, time, summary, cause, lost])
    }

    fn put(&self, item: &Item, operator: &MemberName, time_ms: i64) -> Result<()> {
        if self.pending.borrow().is_full() {
            self.write_pending()?;
        }
        let is_pending = self.pending.borrow().item(item.id()).is_some();
        let stored = if is_pending { None } else { self.item(item.id())? };
        let change = Change { stored, item: item.clone(), operator: operator.clone(), time_ms };
        self.pending.borrow_mut().add(change);
        Ok(())
    }

    pub(crate) fn write_pending(&self) -> Result<()> {
        self.pending.take().changes.iter().try_for_each(|change| self.store(change))
    }

    fn store(&self, Change { stored, item, operator, time_ms }: &Change) -> Result<()> {
        let (id, kind) = (item.id().as_str(), item.id().kind().to_string());
        match (stored, item) {
            (Some(old), _) => self.remove_rows(old, &kind, operator)?,
            (None, Item::Message(message)) => self.tally("mail", &message.content.to, 1)?,
            (None, _) => {}
        }
        let files = match item {
            Item::Order(order) if item.is_open() => Some(serde_json::to_string(&order.spec.files)?),
            _ => None,
        };
        let Bucket { holder, rank, author, reviewer, .. } = Bucket::of(item, &kind, operator);
        let (state, is_open, json) = (item.state(), item.is_open(), serde_json::to_string(item)?);
        self.run(
            "INSERT INTO items VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11) ON CONFLICT (id) DO UPDATE
             SET state = ?3, holder = ?5, is_open = ?6, rank = ?7, touched_ms = ?8, files = ?9,
                 reviewer = ?10, json = ?11",
            params![id, kind, state, author, holder, is_open, rank, time_ms, files, reviewer, json],
        )?;
        self.tally_item(item, &kind, operator, 1)?;
        for target in item.links() {
            self.run("REPLACE INTO links VALUES (?, ?)", [target.as_str(), id])?;
        }
        for (path, object) in pins(item) {
            self.run("REPLACE INTO pins VALUES (?, ?, ?)", [path, object, id])?;
        }
        timer::timers(item).iter().try_for_each(|timer| self.start_timer(timer.limit, &timer.alarm))
    }

    fn start_timer(&self, limit: alarm::TimeLimit, alarm: &alarm::Alarm) -> Result<()> {
        if self.is_acknowledged(alarm)? {
            return Ok(());
        }
        self.stop_timer(&alarm.id)?;
        let (limit, code, agent) =
            (limit.to_string(), alarm.code.to_string(), alarm.agent.as_deref().unwrap_or(""));
        let (since, json) =
            (alarm.since.as_millisecond(), serde_json::to_string(&alarm::IndexedAlarm::from(alarm.clone()))?);
        let row = params![alarm.id.as_str(), limit, since, code, agent, json];
        self.run("INSERT INTO timers VALUES (?, ?, ?, ?, ?, ?)", row)?;
        self.tally(&timer_tally(&limit), &format!("{code} {agent}"), 1)
    }

    fn stop_timer(&self, id: &Id) -> Result<()> {
        let sql = "SELECT limit_name, code || ' ' || agent FROM timers WHERE id = ?";
        let found: Vec<(String, String)> = self.rows(sql, [id.as_str()], |row| row.try_into())?;
        found.iter().try_for_each(|(limit, name)| {
            self.run("DELETE FROM timers WHERE id = ?", [id.as_str()])?;
            self.tally(&timer_tally(limit), name, -1)
        })
    }

    /// Removes the rows of an item's earlier state.
    fn remove_rows(&self, old: &Item, kind: &str, operator: &MemberName) -> Result<()> {
        let id = old.id().as_str();
        self.tally_item(old, kind, operator, -1)?;
        for target in old.links() {
            self.run("DELETE FROM links WHERE target = ? AND source = ?", [target.as_str(), id])?;
        }
        for (path, object) in pins(old) {
            self.run("DELETE FROM pins WHERE path = ? AND object = ? AND subject = ?", [path, object, id])?;
        }
        timer::timers(old).iter().try_for_each(|timer| self.stop_timer(&timer.alarm.id))
    }

    fn tally_item(&self, item: &Item, kind: &str, operator: &MemberName, change: i64) -> Result<()> {
        if item.is_open() {
            let (held_by, bucket) = Bucket::of(item, kind, operator).tally();
            self.tally(&held_by, &bucket, change)?;
        }
        self.tally(kind, &item.state(), change)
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

/// The action's serde tag. It is written first, and the small buffer cuts off the rest, which can be large.
fn kind(action: &Action) -> String {
    let mut start = [0; 48];
    let _ = serde_json::to_writer(&mut start[..], action);
    String::from_utf8_lossy(start.split(|byte| *byte == b'"').nth(3).unwrap_or_default()).into_owned()
}

pub fn day(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d").to_string()
}
