//! Input that never ends, or nests without end, is refused in a few lines and in bounded memory.

use super::kinds::Fixture;
use super::kinds::Kind::*;
use crate::support::Finished;

#[track_caller]
fn assert_refused(ran: Finished, cause: &str) {
    let ran = ran.exits(2);
    let message = ran.json()["error"]["message"].take();
    assert!(message.as_str().unwrap().contains(cause) && ran.stdout.len() < 2000, "{ran:#?}");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_file_that_never_ends_is_refused() {
    for kind in
        [Order, Engines, Plan, Trials, Rounds, Secret, PrivateKey, PublicKey, JsonSettings, TomlSettings]
    {
        let fixture = Fixture::new();
        let path = fixture.path(kind);
        fixture.0.write(&path, "");
        std::fs::remove_file(&path).unwrap();
        std::os::unix::fs::symlink("/dev/zero", path).unwrap();
        let cause = match kind {
            Trials => "binary data",
            Engines | PrivateKey | PublicKey | JsonSettings | TomlSettings => "over the limit of 1 MiB",
            _ => "over the limit of 16 MiB",
        };
        assert_refused(fixture.read(kind), cause);
    }
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_pipe_that_never_ends_is_refused() {
    let fixture = Fixture::new();
    for command in ["--as ada order -", "--as ada send rex -", "notary pubkey --secret-file -"] {
        assert_refused(fixture.sh(&format!("yes | foil {command}")), "over the limit of 16 MiB");
    }
    assert!(fixture.sh("yes | foil hook claude").ok().stdout.contains("over the limit of 64 MiB"));
    let grade = "foil notary grade - --rounds ../files/Rounds --secret-file ../files/Secret";
    assert_refused(fixture.sh(&format!("yes | {grade}")), "no JSON object in its first MiB");
    // Real trials may be larger than the memory that this test allows.
    assert_refused(
        fixture.sh(&format!("yes '{{}}' | {grade}")),
        if cfg!(target_os = "linux") { "out of memory" } else { "over the limit" },
    );
}

#[test]
#[ignore = "needs ssh-keygen"]
fn settings_that_are_costly_to_parse_fit_in_memory_up_to_their_limit_and_are_refused_beyond() {
    let fixture = Fixture::new();
    for (kind, start, end) in
        [(Engines, "a=", ""), (Plan, "a=", ""), (TomlSettings, "a=", ""), (JsonSettings, "{\"a\":", "}")]
    {
        for (items, is_over) in [(500_000, false), (530_000, true)] {
            fixture.0.write(fixture.path(kind), format!("{start}[{}0]{end}", "0,".repeat(items)));
            let ran = fixture.read(kind);
            assert!([0, 2].contains(&ran.exit), "{kind:?} {}", ran.stderr);
            assert_eq!(ran.stdout.contains("over the limit of 1 MiB"), is_over, "{kind:?}");
        }
    }
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_huge_message_is_left_behind_and_named() {
    let fixture = Fixture::new();
    fixture.0.write(fixture.path(Mailbox), "");
    std::fs::File::create(fixture.path(Mailbox)).unwrap().set_len(1 << 32).unwrap();
    assert!(fixture.read(Mailbox).stdout.contains("over the limit of 16 MiB"));
}

#[test]
#[ignore = "needs ssh-keygen"]
fn deep_nesting_is_refused() {
    let (lists, objects) = ("[".repeat(100_000), "{\"round\":".repeat(100_000));
    let (toml, keys) = (format!("a = {lists}"), format!("{}a = 1", "a.".repeat(100_000)));
    let braces = format!("{}{}", "{a,".repeat(1000), "}".repeat(1000));
    let fixture = Fixture::new();
    for (kind, content, cause) in [
        (Order, &fixture.sample(Order).replace("- menu.md", &format!("- {braces}")), "line 6"),
        (Plan, &keys, "recurs"),
        (Engines, &toml, "recurs"),
        (Trials, &objects, "recursion limit"),
        (Rounds, &lists, "recursion limit"),
        (JsonSettings, &objects, "nesting depth"),
        (TomlSettings, &toml, "recurs"),
    ] {
        fixture.0.write(fixture.path(kind), content);
        assert_refused(fixture.read(kind), cause);
    }
    assert_refused(fixture.sh(&format!("foil --as ada policy set protect '{braces}'")), "invalid value");
}
