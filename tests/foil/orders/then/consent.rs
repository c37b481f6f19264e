//! A Then runs only if the operator wrote or approved that command.

use super::Website;
use crate::orders::Steps;
use crate::terminal::{decide, foil_at_terminal};

#[test]
fn an_agents_then_waits_for_one_approval_of_the_exact_command() {
    let site = Website::new();
    let (id, project) = (site.verified("sam", "cp page.md SITE"), &site.0);
    let request = site.asks(&id, "is by sam");
    let events = project.events();
    assert_eq!(site.asks(&id, "is by sam"), request);
    project.by("sam", &["approve", &request]).fails(1, "operator-only");
    assert_eq!((project.events(), project.alarms()), (events, vec!["request-waiting".into()]));
    assert!(site.published().is_empty());

    let (approved, screen) = foil_at_terminal(project, &["--as", "ada", "approve", &id], "yes");
    assert!(screen.contains("with your credentials") && screen.contains(&site.fill("| cp page.md SITE\n")));
    assert_eq!(approved.ok().text("id"), request);
    site.runs(&id);
    project.refuses("rex", &["land", &id], 1, "wrong-state");
    assert_eq!((site.published(), project.alarms()), (vec!["page.md".into()], vec![]));
    project.foil(&["verify"]).ok();
}

#[test]
fn a_denied_then_stays_denied_until_the_operator_asks_again() {
    let site = Website::new();
    let id = site.verified("sam", "cp page.md SITE");
    decide(&site.0, "deny", &site.asks(&id, "is by sam"));
    site.waits(&id, "denied", "was denied");
    assert!(site.0.alarms().is_empty() && site.published().is_empty());
    assert_eq!(site.0.by("ada", &["land", &id]).exits(3).json()["then_waiting"]["cause"], "asked");
    decide(&site.0, "approve", &id);
    site.runs(&id);
}

#[test]
fn no_other_approval_of_the_same_words_stands_in() {
    let site = Website::new();
    let first = site.verified("sam", "cp *.md SITE");
    decide(&site.0, "approve", &site.asks(&first, "is by sam"));
    decide(&site.0, "approve", &site.0.by("sam", &["ask", "--command", &site.fill("cp *.md SITE")]).id());
    let second = site.order("sam", "other.md", "other.md", "Then: `cp *.md SITE`");
    site.work(&second, &[("other.md", "Other.\n")]).ok();
    site.asks(&second, "is by sam");
}

#[test]
fn an_amended_then_is_the_operators_only_if_they_wrote_it_and_had_the_last_word() {
    let (own, new) = ("touch SITE/own", "touch SITE/new");
    for (author, amendments, runs) in [
        ("sam", &[("ada", new)][..], true),
        ("sam", &[("ada", new), ("ada", new)], true),
        ("ada", &[("ada", own)], true),
        ("sam", &[("ada", own)], false),
        ("sam", &[("ada", new), ("sam", own)], false),
        ("sam", &[("ada", new), ("sam", new)], false),
    ] {
        let site = Website::new();
        let id = site.order(author, "a", "a", &format!("Then: `{own}`"));
        for (who, then) in amendments {
            site.0.by(who, &["amend", &id, site.draft("a", "a, b", &format!("Then: `{then}`"))]).ok();
        }
        site.work(&id, &[("a", "Work.\n")]).ok();
        if runs {
            site.runs(&id)
        } else {
            drop(site.asks(&id, "is by sam"))
        }
        assert_eq!(site.published().len(), usize::from(runs), "{amendments:?}");
    }
}

#[test]
fn an_approved_amendment_showed_its_then_and_is_not_asked_about_again() {
    let site = Website::new();
    let id = site.order("rex", "a", "a", "");
    site.0.by("rex", &["claim", &id]).ok();
    let draft = site.draft("a", "a", "Then: `touch SITE/{{name}}`");
    site.0.by("rex", &["amend", &id, draft, "--var", "name=filled"]).fails(3, "needs-operator");
    let (approved, screen) = foil_at_terminal(&site.0, &["--as", "ada", "approve", &id], "yes");
    approved.ok();
    assert!(screen.contains(&site.fill("with your credentials:\n| touch SITE/filled\n")), "{screen}");
    site.0.attempt(&[("a", "Work.\n")]);
    site.0.submit(&id).ok();
    site.runs(&id);
}

#[test]
fn research_and_pull_requests_land_by_themselves_and_still_ask() {
    let site = Website::new();
    let research =
        "# Why\nObjective: Known.\nAcceptance:\n- contains: `$FOIL_REPORT` `Cause`\n\nFiles: none\n";
    site.0.write("../why.md", site.fill(&format!("{research}Then: `touch SITE/why`\n")));
    let filed = site.0.by("sam", &["order", "../why.md"]);
    assert!(filed.stdout.contains("will not run until ada has approved it"), "{filed:#?}");
    let id = filed.id();
    site.0.by("rex", &["claim", &id]).ok();
    let submitted = site.0.by("rex", &["submit", &id, "--report", "../why.md"]).ok().json();
    assert_eq!([&submitted["state"], &submitted["then_waiting"]["cause"]], ["landed", "asked"]);

    site.0.by("ada", &["policy", "set", "land", "pr"]).ok();
    let id = site.verified("sam", "cp page.md SITE");
    site.0.git(&["merge", "-q", "work"]);
    site.asks(&id, "is by sam");
    assert!(site.published().is_empty());
}
