//! Open items by holder, and timers by agent.
//!
//! Both are counted in `tallies` and indexed in listing order, so no query here slows down as they grow.

use std::collections::BTreeSet;

use counterfoil_model::alarm::{Alarm, IndexedAlarm, TimeLimit};
use counterfoil_model::error::Result;
use counterfoil_model::id::IdKind;
use counterfoil_model::item::Item;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::team::MemberName;
use jiff::Timestamp;
use rusqlite::params;

use super::query::Page;
use super::{Index, bound};

/// An item's place in an inbox: new things first, and among them mail before orders.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rank {
    Unread,
    Read,
    ToReview,
    Claimed,
    Ready,
    NotReady,
}

impl Rank {
    pub fn of(item: &Item) -> Self {
        match (item, item.is_fresh()) {
            (Item::Order(order), true) if order.state == OrderState::Open => Self::Ready,
            (Item::Order(order), false) if order.state == OrderState::Open => Self::NotReady,
            (Item::Order(_), true) => Self::ToReview,
            (Item::Order(_), false) => Self::Claimed,
            (_, true) => Self::Unread,
            (_, false) => Self::Read,
        }
    }
}

/// Open items that are counted together. A missing holder or reviewer is an empty string.
pub struct Bucket<'a> {
    pub holder: &'a str,
    pub rank: u8,
    kind: &'a str,
    pub author: &'a str,
    pub reviewer: &'a str,
}

impl<'a> Bucket<'a> {
    pub fn of(item: &'a Item, kind: &'a str, operator: &'a MemberName) -> Self {
        let reviewer = match item {
            Item::Order(order) => order.spec.review.as_deref().unwrap_or(""),
            _ => "",
        };
        let (holder, author) = (item.holder(operator).unwrap_or(""), &*item.created().by);
        Self { holder, rank: Rank::of(item) as u8, kind, author, reviewer }
    }

    /// Its kind and name in `tallies`. Only ready orders are ever counted by author and reviewer.
    pub fn tally(&self) -> (String, String) {
        let (author, reviewer) = if self.is(Rank::Ready) { (self.author, self.reviewer) } else { ("", "") };
        (format!("{HELD_BY}{}", self.holder), format!("{} {} {author} {reviewer}", self.rank, self.kind))
    }

    fn read(holder: &'a str, name: &'a str) -> Option<Self> {
        let mut words = name.splitn(4, ' ');
        let (rank, kind) = (words.next()?.parse().ok()?, words.next()?);
        Some(Self { holder, rank, kind, author: words.next()?, reviewer: words.next()? })
    }

    fn is(&self, rank: Rank) -> bool {
        self.rank == rank as u8
    }
}

const HELD_BY: &str = "held by ";

/// The kind in `tallies` of one limit's timers. Their names there are a code, a space and an agent.
pub(crate) fn timer_tally(limit: &str) -> String {
    format!("timers of {limit}")
}

impl Index {
    fn count_held(&self, holder: &str, counts: impl Fn(&Bucket) -> bool) -> Result<usize> {
        let buckets = self.tallies(&format!("{HELD_BY}{holder}"))?;
        let is_counted = |name| Bucket::read(holder, name).is_some_and(|bucket| counts(&bucket));
        Ok(buckets.iter().filter(|(name, _)| is_counted(name)).map(|(_, count)| count).sum())
    }

    fn holders(&self) -> Result<BTreeSet<String>> {
        let sql = "SELECT kind FROM tallies WHERE kind BETWEEN ?1 AND ?1 || char(0x10ffff) AND count > 0";
        let kinds = self.strings(sql, [HELD_BY])?;
        Ok(kinds.iter().filter_map(|kind| kind.strip_prefix(HELD_BY)).map(Into::into).collect())
    }

    /// Orders that can be claimed now, by anyone or by one agent. The flag allows that agent's own orders.
    pub fn ready(&self, agent: Option<(&MemberName, bool)>, limit: usize) -> Result<Page<Order>> {
        let name = agent.map(|(name, _)| name.as_str());
        let barred_author = agent.filter(|(_, own)| !own).map(|(name, _)| name.as_str());
        let is_free = |bucket: &Bucket| {
            bucket.is(Rank::Ready) && Some(bucket.reviewer) != name && Some(bucket.author) != barred_author
        };
        self.transaction(|| {
            let holders =
                name.map_or_else(|| self.holders(), |name| Ok([name.into(), String::new()].into()))?;
            let (mut numbers, mut total) = (Vec::<i64>::new(), 0);
            for holder in holders {
                let count = self.count_held(&holder, is_free)?;
                if count > 0 {
                    let sql = "SELECT number FROM items WHERE is_open AND holder = ? AND rank = ?
                               AND reviewer IS NOT ? AND author IS NOT ? ORDER BY number LIMIT ?";
                    let wanted =
                        params![holder, Rank::Ready as u8, name, barred_author, bound(limit.min(count))];
                    numbers.extend(self.rows(sql, wanted, |row| row.get::<_, i64>(0))?);
                    total += count;
                }
            }
            numbers.sort_unstable();
            let mut items = Vec::new();
            for number in numbers.into_iter().take(limit) {
                let found = self.records("SELECT json FROM items WHERE number = ?", [number])?;
                items.extend(found.into_iter().filter_map(Item::into_order));
            }
            Ok(Page { items, total })
        })
    }

    fn ranked(&self, holder: &str, rank: Rank, limit: usize) -> Result<Vec<Item>> {
        let sql = "SELECT json FROM items WHERE is_open AND holder = ? AND rank = ? ORDER BY number LIMIT ?";
        self.records(sql, params![holder, rank as u8, bound(limit)])
    }

    /// The first orders that a member works on, and then those that they are to review.
    pub fn in_progress(&self, member: &MemberName, limit: usize) -> Result<Vec<Order>> {
        let mut items = self.ranked(member, Rank::Claimed, limit)?;
        items.extend(self.ranked(member, Rank::ToReview, limit - items.len())?);
        Ok(items.into_iter().filter_map(Item::into_order).collect())
    }

    /// The first of a holder's unread items, read items, and orders that are not ready.
    pub fn waiting_by_rank(&self, holder: &str, limit: usize) -> Result<Vec<Vec<Item>>> {
        let ranks = [Rank::Unread, Rank::Read, Rank::NotReady];
        ranks.into_iter().map(|rank| self.ranked(holder, rank, limit)).collect()
    }

    /// The orders in a member's inbox that they have claimed.
    pub(crate) fn claimed(&self, member: &MemberName) -> Result<Vec<Item>> {
        self.ranked(member, Rank::Claimed, usize::MAX)
    }

    /// The items in a member's inbox that they have not read or claimed.
    pub fn fresh(&self, member: &MemberName, limit: usize) -> Result<Vec<Item>> {
        self.transaction(|| {
            let mut items = Vec::new();
            for rank in [Rank::Unread, Rank::ToReview, Rank::Ready] {
                items.extend(self.ranked(member, rank, limit - items.len())?);
            }
            Ok(items)
        })
    }

    /// What waits for a member, by rank.
    pub fn inbox(&self, member: &MemberName, limit: usize) -> Result<Page<Item>> {
        let sql = "SELECT json FROM items WHERE is_open AND holder = ? ORDER BY rank, number LIMIT ?";
        self.transaction(|| {
            let items = self.records(sql, params![member.as_str(), bound(limit)])?;
            Ok(Page { items, total: self.count_held(member, |_| true)? })
        })
    }

    pub fn open_mail(&self, member: &MemberName) -> Result<usize> {
        let message = IdKind::Message.to_string();
        self.count_held(member, |bucket| bucket.kind == message)
    }

    /// How many ready orders are for anyone.
    pub fn unaddressed(&self) -> Result<usize> {
        self.count_held("", |bucket| bucket.is(Rank::Ready))
    }

    /// How many timers of one limit began by `cutoff`, by code and agent.
    ///
    /// Timers that have not expired are counted row by row, and only in a group where some have.
    pub fn due_counts(&self, limit: TimeLimit, cutoff: Timestamp) -> Result<Vec<(String, String, usize)>> {
        const GROUP: &str = "FROM timers WHERE limit_name = ?1 AND code = ?2 AND agent = ?3";
        let (limit, mut counts) = (limit.to_string(), Vec::new());
        for (name, all) in self.tallies(&timer_tally(&limit))? {
            let (code, agent) = name.split_once(' ').unwrap_or_default();
            let group = params![limit, code, agent, cutoff.as_millisecond()];
            if self.exists(&format!("SELECT 1 {GROUP} AND since_ms <= ?4"), group)? {
                let running = self.count(&format!("SELECT count(*) {GROUP} AND since_ms > ?4"), group)?;
                counts.push((code.into(), agent.into(), all.saturating_sub(running)));
            }
        }
        Ok(counts)
    }

    /// The alarms of every timer that started after `time`.
    pub fn timers_after(&self, limit: TimeLimit, time: Timestamp) -> Result<Vec<Alarm>> {
        let sql = "SELECT json FROM timers WHERE limit_name = ? AND code = ? AND agent = ? AND since_ms > ?";
        let (limit, mut alarms) = (limit.to_string(), Vec::new());
        for name in self.tallies(&timer_tally(&limit))?.keys() {
            let (code, agent) = name.split_once(' ').unwrap_or_default();
            alarms.extend(self.alarms(sql, params![limit, code, agent, time.as_millisecond()])?);
        }
        Ok(alarms)
    }

    /// The oldest alarms of one such group.
    pub fn due(
        &self,
        limit: TimeLimit,
        cutoff: Timestamp,
        (code, agent): (&str, &str),
        max: usize,
    ) -> Result<Vec<Alarm>> {
        let sql = "SELECT json FROM timers WHERE limit_name = ? AND since_ms <= ? AND code = ? AND agent = ?
                   ORDER BY since_ms, id LIMIT ?";
        self.alarms(sql, params![limit.to_string(), cutoff.as_millisecond(), code, agent, bound(max)])
    }

    fn alarms(&self, sql: &str, params: impl rusqlite::Params) -> Result<Vec<Alarm>> {
        Ok(self.records::<IndexedAlarm>(sql, params)?.into_iter().map(Alarm::from).collect())
    }
}
