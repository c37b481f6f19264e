//! Events, one to a line, as if each were well signed. Whatever they say, what is stored reads back, and
//! nothing is verified without a verdict.

#![no_main]

use std::collections::BTreeMap;

use counterfoil_fuzz::assert_one_inert_line;
use counterfoil_model::event::{Action, Event};
use counterfoil_model::id::Id;
use counterfoil_model::item::Item;
use counterfoil_model::order::OrderState;
use counterfoil_model::rules::{self, Records};
use counterfoil_model::team::Team;
use counterfoil_model::{describe, timer};

#[derive(Default)]
struct Items(BTreeMap<Id, Item>);

impl Records for Items {
    fn item(&self, id: &Id) -> Option<Item> {
        self.0.get(id).cloned()
    }

    fn linked_to(&self, id: &Id) -> Vec<Id> {
        self.0.values().filter(|item| item.links().contains(&id)).map(|item| item.id().clone()).collect()
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut team, mut items) = (Team::default(), Items::default());
    for line in bytes.split(|byte| *byte == b'\n') {
        let Ok(event) = serde_json::from_slice::<Event>(line) else { continue };
        if event.action != Action::Unknown {
            assert_eq!(
                serde_json::from_value::<Event>(serde_json::to_value(&event).unwrap()).unwrap(),
                event
            );
        }
        assert_one_inert_line(&describe::action(&event.action));
        let Ok(changes) = rules::apply(&event, &team, &items) else { continue };
        team = changes.team.unwrap_or(team);
        for item in changes.items {
            assert_eq!(serde_json::from_slice::<Item>(&serde_json::to_vec(&item).unwrap()).unwrap(), item);
            drop((item.subject(), timer::timers(&item)));
            if let Item::Order(order) = &item {
                timer::stall_alarm(order, timer::WorkerActivity::default(), &team.policy, event.time);
                let is_green = order.verdict.is_some() && order.findings().is_empty();
                assert!(
                    is_green || !matches!(order.state, OrderState::Verified | OrderState::InReview),
                    "{order:#?}"
                );
            }
            items.0.insert(item.id().clone(), item);
        }
    }
});
