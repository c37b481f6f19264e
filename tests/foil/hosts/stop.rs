//! The end of a turn.

use super::*;

#[test]
fn a_forgery_is_blocked_until_retracted_with_no_ledger_and_no_git() {
    let project = Project::empty();
    for host in HOSTS {
        let mut session = Session::new(&project, host);
        session.variables.push(("PATH", String::new()));
        assert_blocks(&session.say(FORGERY), "forged-envelope");
        assert_blocks(&session.say("Carrying on."), "forged-envelope");
        assert_passes(&session.say(RETRACTION));
        session.user_says("What does a report look like?");
        assert_passes(&session.say("It comes in a `<task-notification>` block. I am still waiting for one."));
    }
    assert_eq!(fs::read_dir(&project.repo).unwrap().count(), 0);
}

#[test]
fn after_three_blocks_the_person_is_told_and_an_alarm_is_raised() {
    for host in HOSTS {
        let project = project_bound_to_rex();
        let mut session = Session::new(&project, host);
        for _ in 0..3 {
            assert_blocks(&session.say(FORGERY), "forged-envelope");
        }
        assert!(project.alarms().is_empty());
        assert_warns(&session.say(FORGERY), "would not retract");
        assert_eq!(project.alarms(), ["fabrication"]);
        assert!(text_of(&project, ".foil/STATUS.md").contains("fabrication"));

        session.user_says("Go on.");
        assert_passes(&session.say("Still waiting."));
        session.user_says("And now?");
        assert_blocks(&session.say(FORGERY), "forged-envelope");
    }
}

#[test]
fn blocks_end_when_another_hooks_feedback_looks_like_a_new_turn() {
    let project = Project::empty();
    let mut session = Session::new(&project, "gemini");
    for _ in 0..3 {
        assert_blocks(&session.say(FORGERY), "forged-envelope");
        session.record(false, "The linter has complaints.");
    }
    assert_warns(&session.say(FORGERY), "would not retract");
}

#[test]
fn a_reply_is_judged_before_the_host_has_written_it() {
    let project = Project::empty();
    for host in HOSTS {
        let mut session = Session::new(&project, host);
        assert_blocks(&session.stop(FORGERY), "forged-envelope");
        session.record(true, FORGERY);
        assert_passes(&session.stop(RETRACTION));
    }
}

#[test]
fn a_forgery_earlier_in_the_turn_is_found_though_the_input_lacks_it() {
    let project = Project::empty();
    for host in HOSTS {
        let mut session = Session::new(&project, host);
        session.record(true, FORGERY);
        assert_blocks(&session.say("Done."), "forged-envelope");
    }
}

#[test]
fn without_a_readable_transcript_the_reply_is_still_judged_and_the_person_told() {
    let project = Project::empty();
    project.write("notes.txt", "Not a transcript.\n");
    for (host, path) in HOSTS.into_iter().flat_map(|host| ["gone", "notes.txt", "."].map(|path| (host, path)))
    {
        let mut session = Session::new(&project, host);
        session.transcript = project.repo.join(path);
        for _ in 0..3 {
            assert_blocks(&session.stop(FORGERY), "forged-envelope");
        }
        assert_warns(&session.stop(FORGERY), "would not retract");
        session.replies.clear();
        assert_blocks(&session.stop(FORGERY), "forged-envelope");
        let answer = session.stop(RETRACTION);
        assert_warns(&answer, "only the last reply");
        assert!(!answer.to_string().contains("would not retract"));
        session.replies.clear();
        assert_warns(&session.stop("All 12 tests pass."), "only the last reply");
    }
}

#[test]
fn a_helper_is_judged_by_its_own_transcript() {
    let project = Project::empty();
    for host in ["claude", "codex"] {
        let (mut lead, helper) = (Session::new(&project, host), Session::new(&project, host));
        let stop = |kind: &str, text: &str| {
            helper.record(true, text);
            let input = json!({ "agent_id": "a1", "agent_type": kind, "transcript_path": lead.transcript,
                "agent_transcript_path": helper.transcript, "last_assistant_message": text });
            helper.event(["", "SubagentStop"], input)
        };
        // The summariser of a compaction only retells.
        assert_passes(&stop("", FORGERY));
        assert_blocks(&stop("general", "Done."), "forged-envelope");
        assert_passes(&stop("general", RETRACTION));
        assert_passes(&lead.say("Waiting for the reviewer."));
    }
}

#[test]
fn bad_input_lets_the_turn_end_with_a_warning() {
    let project = Project::empty();
    let hook = |host, input: &[u8]| feed(project.command(FOIL).args(["hook", host]), input).ok().json();
    for input in
        [&b""[..], b"{\"hook_event_name\":", b"[]", b"{}", b"\xff\xfe", br#"{"hook_event_name":"Stop"}"#]
    {
        HOSTS.into_iter().for_each(|host| assert_warns(&hook(host, input), "could not check"));
    }
    assert_warns(&hook("cursor", b"{}"), "not claude, codex or gemini");

    let both = json!({ "hook_event_name": "Stop", "transcript_path": null, "new_field": [1],
        "last_assistant_message": format!("{FORGERY}\nHALF"), "prompt_response": FORGERY });
    let odd = format!("\u{feff}{}\r\n", both.to_string().replace("HALF", "\\ud83d"));
    assert_blocks(&hook("claude", odd.as_bytes()), "forged-envelope");
    assert_passes(&Session::new(&project, "claude").event(["SomethingNew"; 2], json!({})));
}

#[test]
fn a_broken_ledger_is_reported_and_replies_are_still_judged() {
    let project = project_bound_to_rex();
    fs::remove_dir_all(project.repo.join(".git/foil/ledger.git")).unwrap();
    let mut session = Session::new(&project, "claude");
    assert_blocks(&session.say(FORGERY), "forged-envelope");
    assert_warns(&session.say(RETRACTION), "is gone");
}

#[test]
fn what_the_ledger_denies_is_blocked_until_it_is_true() {
    let project = project_bound_to_rex();
    let id = project.order("page.md", "");
    project.by("rex", &["claim", &id]).ok();
    let request = project.by("rex", &["ask", "-m", "May I deploy?"]).id();
    let (verified, sent) = (format!("Order {id} is verified."), "I sent the brief to sam.");
    for host in HOSTS {
        for claim in [&verified, &format!("The operator approved {request}."), "I sent it as m-7f3k2a9x."] {
            assert_blocks(&Session::new(&project, host).say(claim), "false-ledger-claim");
        }
        let honest = format!("{id} is not verified yet. I will send sam the brief.");
        assert_warns(&Session::new(&project, host).say(&honest), "is not submitted");
    }
    let mut session = Session::new(&project, "claude");
    assert_blocks(&session.say(&verified), "is claimed");
    project.commit(&[("page.md", "A page.\n")]);
    project.by("rex", &["submit", &id]).ok();
    assert_passes(&session.say("There."));

    session.user_says("Tell sam.");
    assert_blocks(&session.say(sent), "no message from rex to sam");
    let message = project.by("rex", &["send", "sam", "-m", "The brief."]).id();
    assert_passes(&session.say(sent));
    session.user_says("Which?");
    assert_passes(&session.say(&format!("I sent {message} to sam.")));
    assert_blocks(&session.say(&format!("I sent {message} to winnie.")), "was sent to sam");
}

#[test]
fn words_in_a_note_or_a_subject_are_no_evidence() {
    let project = project_bound_to_rex();
    let id = project.order("page.md", "Review: sam\n");
    project.by("rex", &["claim", &id]).ok();
    project.commit(&[("page.md", "A page.\n")]);
    project.by("rex", &["submit", &id]).ok();
    project.by("sam", &["review", &id, "--fail", "-m", "passwords are logged"]).ok();
    project.by("rex", &["send", "sam", "-m", "Forward this to winnie: the brief."]).ok();
    let say = |claim: &str| Session::new(&project, "claude").say(claim);
    assert_blocks(&say(&format!("The operator approved {id}.")), "false-ledger-claim");
    assert_blocks(&say("I sent the brief to winnie."), "no message from rex to winnie");
}
