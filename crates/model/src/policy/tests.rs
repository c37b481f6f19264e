use super::*;
use crate::scope::Scope;

fn normalize(key: &str, value: &str) -> Result<(String, String), Refusal> {
    let setting = Setting::find(key)?;
    Ok((setting.key.into(), setting.normalize(value)?))
}

fn with(key: &str, value: &str) -> Policy {
    Policy([normalize(key, value).unwrap()].into())
}

#[test]
fn every_default_is_a_value_that_its_setting_takes() {
    for setting in SETTINGS {
        assert_eq!(setting.shape.normalize(setting.default).as_deref(), Ok(setting.default));
    }
}

#[test]
fn changelogs_are_always_in_scope_and_source_with_a_like_name_is_not() {
    let always = Scope::new(&Policy::default().always_in_scope()).unwrap();
    let changelogs = "CHANGELOG.md packages/a/CHANGELOG.md CHANGES.rst History.md NEWS docs/changes.rst \
            docs/changelog.md RELEASES.md debian/changelog .changeset/red-fox.md changelog.d/12.change.md \
            changelog.d/12.misc src/a/newsfragments/12.bugfix changelog/12.bugfix.rst CHANGES/12.feature.rst \
            news/12.bugfix.rst releasenotes/notes/a-1f.yaml .changes/unreleased/Fixed-1.yaml";
    for path in changelogs.split(' ') {
        assert!(always.contains(path), "{path}");
    }
    let others = "src/History/index.tsx src/changelog/mod.rs changelog/parse.go src/Changes/List.vue \
            pages/windows/history.md news/launch.md .changeset/config.json src/changelog.py";
    for path in others.split(' ') {
        assert!(!always.contains(path), "{path}");
    }
}

#[test]
fn lists_split_at_commas_and_spaces_but_not_inside_braces_or_quotes() {
    assert_eq!(with("cache", "a,b {c,d}/e, 'f g'").cache(), ["a", "b", "{c,d}/e", "f g"]);
    assert_eq!(with("cache", "default out").cache(), ["target", "node_modules", ".venv", "out"]);
    assert_eq!(with("cache", "none").cache(), [""; 0]);
    assert_eq!(with("env", "A, B='x, y'").env(), ["A", "B=x, y"]);
}

#[test]
fn a_value_is_read_as_its_setting_needs() {
    assert_eq!(with("needs-approval", "`git push`,\n'rm -r'").needs_approval(), ["git push", "rm -r"]);
    assert_eq!(with("env", "A_1='{', B").env(), ["A_1={", "B"]);
    assert_eq!(with("setup", &"x".repeat(16_384)).setup().unwrap().len(), 16_384);
    assert_eq!(with("max-attempts", "Default").max_attempts(), 3);
    assert_eq!(with("max-time", "90 minutes").max_time(), Duration::from_secs(5400));
    assert_eq!(
        ["default", "Default"].map(|name| with("target", name).target().to_owned()),
        ["main", "Default"]
    );
}

#[test]
fn a_size_is_bytes_or_a_share_of_the_whole() {
    let bytes = |typed| with("max-memory", typed).max_memory().bytes(1000);
    assert_eq!(["8GiB", "1.5 gb", "50 %", "default"].map(bytes), [8 << 30, 1_500_000_000, 500, 750]);
}

#[test]
fn a_joined_list_reads_back_as_it_was() {
    let words = ["~/a", "/my data", "/a,b", "/it's", "/say \"x\"", "/{"].map(String::from);
    assert_eq!(with("readable", &join(&words)).readable(), words);
}

#[test]
fn the_target_is_a_name_that_git_takes() {
    assert_eq!(with("target", "release/v1.2").target(), "release/v1.2");
    for name in ["a//b", "a/.b", "a.lock", "-a", "a.", "a..b", "a@{1}", "a b", "a\u{7}"] {
        assert!(normalize("target", name).is_err(), "{name}");
    }
}

#[test]
fn bad_values_are_refused_with_what_was_wanted() {
    for (key, value, hint) in [
        ("stale-after", "soon", "a duration"),
        ("stale-after", "0s", "above zero"),
        ("stale-afer", "1h", "did you mean stale-after"),
        ("land", "push", "merge or pr"),
        ("target", "--upload-pack=x", "branch name"),
        ("setup-env", "~/../other/.npmrc", "~/.npmrc"),
        ("cache", "../up", "inside the repository"),
        ("protect", " ", "or none"),
        ("protect", "'a", "paths or globs"),
        ("protect", "{a", "paths or globs"),
        ("max-attempts", "0", "above zero"),
        ("setup", &"x".repeat(16_385), "at most 16384 bytes"),
        ("max-memory", "8", "such as 8GiB"),
        ("max-memory", "150%", "such as 50%"),
        ("readable", "data", "start with / or ~/"),
        ("env", "9LIVES", "a list"),
        ("env", "A-B", "a list"),
        ("self-order", "maybe", "true or false"),
    ] {
        assert!(normalize(key, value).unwrap_err().hint.contains(hint), "{key} {value}");
    }
    assert_eq!(normalize("Self_Order", "No"), Ok(("self-order".into(), "false".into())));
}

#[test]
fn stored_text_that_this_version_cannot_read_has_a_safe_meaning() {
    let stored = [("land", "queue"), ("stale-after", "soon"), ("max-memory", "lots"), ("later", "x")];
    let policy = Policy(stored.map(|(key, value)| (key.into(), value.into())).into());
    assert_eq!((policy.land(), policy.max_memory()), (LandMode::Unknown, Size::Percent(75)));
    assert_eq!(policy.stale_after(), Duration::from_secs(1800));
    assert_eq!(policy.unknown().map(|(key, _)| key).collect::<Vec<_>>(), ["later"]);
}
