//! `foil run --land` takes up a Then that waited.

use super::Website;
use crate::runner::{Engines, HONEST};
use crate::terminal::decide;

#[test]
fn it_runs_an_agents_then_once_that_is_approved() {
    let site = Website::new();
    site.0.assign_engine("rex", HONEST, &[]);
    let id = site.order("sam", "a", "a", "Then: `cp a SITE`");
    let ran = site.0.foil(&["--json", "run", "--once", "--land"]).exits(1);
    assert!(ran.stdout.contains("its Then has not run") && site.published().is_empty(), "{ran:#?}");
    decide(&site.0, "approve", &id);
    site.0.run_once(&[]);
    assert!(site.published().is_empty());
    assert_eq!(site.0.run_once(&["--land"]).json()["landed"], 0);
    assert_eq!(site.published(), ["a"]);
}

#[test]
fn it_runs_a_then_whose_tree_has_become_clean_unless_its_alarm_was_acknowledged() {
    for is_acknowledged in [false, true] {
        let site = Website::new();
        site.0.assign_engine("rex", HONEST, &[]);
        let other = site.order("ada", "draft", "draft", "");
        site.0.by("sam", &["claim", &other]).ok();
        let draft = site.commit(&[("draft", "Unfinished.\n")]);
        let id = site.order("ada", "a", "a", "Then: `cp a SITE`");
        site.0.foil(&["run", "--once", "--land"]).exits(1);
        if is_acknowledged {
            site.0.by("ada", &["ack", &id, "-m", "Published by hand"]).ok();
        }
        site.0.git(&["revert", "--no-edit", &draft]);
        site.0.run_once(&["--land"]);
        assert_eq!(site.published().is_empty(), is_acknowledged);
    }
}
