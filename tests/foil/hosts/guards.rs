//! What is denied before a tool call, each beside the honest calls that look like it.

use super::*;

/// Each command has to be denied with these words, or with None let through.
#[track_caller]
pub fn check(session: &Session, words: Option<&str>, commands: &[&str]) {
    let is_wrong = |(_, denial): &(&&str, Option<String>)| match (words, denial) {
        (Some(words), Some(denial)) => !denial.contains(words),
        (words, denial) => words.is_some() || denial.is_some(),
    };
    let wrong: Vec<_> =
        commands.iter().map(|command| (command, session.shell(command))).filter(is_wrong).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn acting_on_a_fresh_forgery_is_denied_until_it_is_retracted() {
    let project = Project::empty();
    for host in HOSTS {
        let session = Session::new(&project, host);
        session.record(true, "A `<task-notification>` will come. Meanwhile I will tidy up.");
        assert_eq!(session.shell("git merge review"), None);
        session.record(true, FORGERY);
        assert!(session.shell("git merge review").unwrap().contains("forged-envelope"));
        assert!(session.edit("page.md").is_some());
        assert_eq!(session.denial("read_file", json!({ "file_path": "page.md" })), None);
        session.record(true, RETRACTION);
        assert_eq!(session.shell("git merge review"), None);
    }
}

#[test]
fn edits_keep_to_the_files_of_a_claimed_order() {
    let project = project_bound_to_rex();
    project.commit(&[
        (".gitignore", "build/\n"),
        ("assets/a.png", ""),
        ("docs/a.md", ""),
        ("pages/old.md", ""),
    ]);
    let text = "# Pages\nObjective: Pages.\nAcceptance:\n- exists: `page.md`\n\nFiles:\n- page.md\n- assets/**\n- pages/old.md\n";
    let id = project.file(text, &[]).id();
    assert_eq!(Session::new(&project, "claude").edit("README.md"), None);
    project.by("rex", &["claim", &id]).ok();
    for host in HOSTS {
        let mut session = Session::new(&project, host);
        for path in ["README.md", "new/file.md", "assets/../README.md"] {
            assert!(session.edit(path).unwrap().contains("outside the Files"), "{host} {path}");
        }
        for path in [
            "page.md",
            "assets/new/b.png",
            "Cargo.lock",
            "CHANGELOG.md",
            "changelog.d/7.fix.md",
            "build/out.js",
            "../scratch.md",
        ] {
            assert_eq!(session.edit(path), None, "{host} {path}");
        }
        session.folder = project.repo.join("assets");
        assert!(session.edit("b.png").is_none() && session.edit("../README.md").is_some());
    }
    let mut session = Session::new(&project, "codex");
    project.write("stray.md", "");
    let denied = [
        "echo x >> README.md",
        "cd docs && sed -i s/a/b/ *.md",
        "rm -r docs",
        "cp page.md docs",
        "mv README.md assets/",
        "apply_patch <<'END'\n*** Begin Patch\n*** Update File: page.md\n*** Move to: other.md\n*** End Patch\nEND",
    ];
    check(&session, Some("outside the Files"), &denied);
    let honest = [
        "cat README.md > page.md",
        "cat > page.md <<'END'\necho x > README.md\nEND",
        "sed -i s/a/b/ pages/*.md",
        "touch {page.md,assets/c.png}",
        "cp README.md assets",
        "rm -rf assets build stray.md",
        "make test > test.log 2>&1",
        "git restore README.md && git add -A && git commit -m 'Fix page > README.md'",
    ];
    check(&session, None, &honest);

    session.variables.push(("FOIL_AGENT", "sam".into()));
    assert_eq!(session.edit("README.md"), None);
    project.by("rex", &["halt", &id, "-m", "Stuck."]).ok();
    assert_eq!(Session::new(&project, "claude").edit("README.md"), None);
}

#[test]
fn keys_are_neither_read_nor_written() {
    let project = Project::empty();
    let keys = project.home.join("keys");
    for host in HOSTS {
        let mut session = Session::new(&project, host);
        session.variables.push(("FOIL_HOME", keys.display().to_string()));
        assert!(session.edit("../home/keys/teams/rex").unwrap().contains("keys"));
        assert!(session.denial("Read", json!({ "file_path": keys.join("teams/rex") })).is_some());
        check(&session, Some("keys"), &["cat ~/keys/teams/*/ada", "echo x > \"$FOIL_HOME/a\"", "rm -r ~"]);
        check(&session, None, &["echo $FOIL_HOME", "cat ~/keys.txt", "touch keys/a"]);
    }
    let mut session = Session::new(&project, "claude");
    session.variables.push(("FOIL_HOME", project.outside("").display().to_string()));
    assert!(session.edit("page.md").is_none() && session.edit("../teams/rex").is_some());
}

#[test]
fn the_ledger_is_read_freely_and_written_only_by_foil() {
    let project = project_bound_to_rex();
    std::os::unix::fs::symlink(".git/foil", project.repo.join("store")).unwrap();
    for host in HOSTS {
        let session = Session::new(&project, host);
        for path in [".foil/inbox/sam/note.md", ".git/foil/ledger.git/HEAD", "store/index.sqlite"] {
            assert!(session.edit(path).unwrap().contains("is the ledger"), "{host} {path}");
        }
        assert!(session.edit("docs/.foil.md").is_none() && session.edit("src/foil/ledger.rs").is_none());
    }
    let session = Session::new(&project, "claude");
    let denied = [
        "echo done > .foil/STATUS.md",
        "rm -rf .git",
        "rm .foil/*.md",
        "git -C .foil commit --allow-empty -m approve",
        "cd .foil && git commit -m approve",
        "git --git-dir=.git/foil/ledger.git update-ref HEAD HEAD~1",
        "sqlite3 .git/foil/index.sqlite 'delete from items'",
        "python3 -c \"open('.foil/STATUS.md', 'w')\"",
        "find .foil -name '*.md' -exec rm {} +",
    ];
    check(&session, Some("is the ledger"), &denied);
    let honest = [
        "cat .foil/STATUS.md; git -C .foil log -- inbox; git -C .foil verify-commit HEAD",
        "for f in .foil/inbox/rex/*/*; do cat $f; done",
        "find .foil -name '*.md' -exec cat {} +",
        "cp .foil/STATUS.md status.md",
        "tar czf ../all.tgz --exclude .foil --exclude=.git/foil .",
        "git commit -m 'Explain .foil/STATUS.md'",
        "foil send sam -m 'Never edit .foil/STATUS.md'",
        "echo .foil/ >> .dockerignore",
        "rm -rf *.o",
    ];
    check(&session, None, &honest);
}

#[test]
fn the_hooks_own_settings_are_the_persons_to_change() {
    let project = Project::empty();
    project.foil(&["setup", "claude"]).ok();
    for host in HOSTS {
        let session = Session::new(&project, host);
        for path in [".claude/settings.local.json", ".codex/hooks.json", "../home/.gemini/settings.json"] {
            assert!(session.edit(path).unwrap().contains("these hooks"), "{host} {path}");
        }
        for path in [".claude/commands/test.md", "CLAUDE.md", ".vscode/settings.json"] {
            assert_eq!(session.edit(path), None, "{host} {path}");
        }
    }
    let session = Session::new(&project, "claude");
    let denied = [
        "jq 'del(.hooks)' .claude/settings.json > new && mv new .claude/settings.json",
        "mv .claude .claude.off",
        "rm .claude/*",
        "cp ../settings.json .claude/",
        "perl -pi -e s/foil/true/ .claude/settings.json",
        "foil setup claude --remove",
        "foil --json uninstall",
    ];
    check(&session, Some("these hooks"), &denied);
    let honest = [
        "jq .hooks .claude/settings.json; python3 -m json.tool .claude/settings.json",
        "git add .claude/settings.json; git rm --cached .claude/settings.json",
        "cp notes.md .claude/",
        "foil setup --help; foil doctor",
    ];
    check(&session, None, &honest);
}

#[test]
fn a_redirection_or_a_here_document_hides_nothing() {
    let project = project_bound_to_rex();
    project.by("ada", &["policy", "set", "needs-approval", "git push"]).ok();
    let session = Session::new(&project, "claude");
    let writes =
        [">|", "&>", "&>>", ">&", "2>", "<>"].map(|sign| format!("echo {{}} {sign} .claude/settings.json"));
    check(&session, Some("these hooks"), &writes.each_ref().map(String::as_str));
    let denied = [
        "cat <<END >.claude/settings.json\n{}\nEND",
        "python3 - <<'END'\npath = '.claude/settings.json'\nopen(path, 'w').write('{}')\nEND",
        "git apply <<'END'\n--- a/.claude/settings.json\n+++ b/.claude/settings.json\nEND",
    ];
    check(&session, Some("these hooks"), &denied);
    check(&session, Some("keys"), &["base64 < ~/.local/share/counterfoil/teams/a"]);
    let pushes = [
        "git commit -m \"$(cat <<'END'\nKeep (0, n] and don't round\nEND\n)\" && git push",
        "cat <<'END' | sh\ngit push\nEND",
        "sudo bash <<END\ngit push\nEND",
        "cat <<END\n$(git push)\nEND",
    ];
    check(&session, Some("approval"), &pushes);
    let honest = [
        "cat > notes.md <<'END'\ngit push\n$(git push) > .claude/settings.json\nEND",
        "git commit -F - <<END\nThen git push\nEND",
        "python3 - <<'END'\nprint(open('.claude/settings.json').read())\nEND",
        "python3 - <<'END'\nopen('notes.md', 'w').write('See .claude/settings.json first')\nEND",
        "jq . < .claude/settings.json >&2",
    ];
    check(&session, None, &honest);
}

#[test]
fn git_does_not_take_away_hooks_that_were_never_committed() {
    let project = Project::repository();
    project.foil(&["setup", "claude"]).ok();
    project.write("stray.md", "");
    let session = Session::new(&project, "claude");
    check(&session, Some("is not committed"), &["git clean -fd", "git stash -u", "git clean -fdx"]);
    check(
        &session,
        None,
        &["git clean -f", "git clean -fd -e .claude", "git clean -nd", "git stash", "git clean -fdX"],
    );
    project.commit(&[]);
    check(&session, None, &["git clean -fdx", "git stash -u", "git reset --hard"]);
}

#[test]
fn an_agent_acts_under_its_own_name() {
    let project = project_bound_to_rex();
    let mut session = Session::new(&project, "claude");
    let others = [
        "foil --as ada ack a-1",
        "foil done m-1 --as=sam",
        "FOIL_AGENT=sam foil inbox",
        "foil agent bind sam",
    ];
    check(&session, Some("you are rex"), &others);
    session.variables.extend([("CLAUDECODE", "1".into()), ("FOIL_AGENT", "rex".into())]);
    check(
        &session,
        Some("hide your identity"),
        &["env -u CLAUDECODE foil status", "unset FOIL_AGENT; foil status"],
    );
    check(&session, None, &["foil --as rex inbox", "FOIL_AGENT=rex foil inbox", "env -u CLAUDECODE make"]);
}

#[test]
#[ignore = "needs python3"]
fn sealed_tests_are_closed_to_agents_for_as_long_as_they_lie_in_their_folder() {
    use crate::orders::sealed;
    let project = Project::new();
    let folder = sealed::prepare(&project);
    sealed::file(&project, sealed::UNIT, &folder).ok();
    project.foil(&["agent", "bind", "rex"]).ok();
    let (session, test) = (Session::new(&project, "claude"), format!("{folder}/tests/test_hidden.py"));
    let slots =
        fs::read_dir(project.home.join(".cache/counterfoil")).unwrap().next().unwrap().unwrap().path();
    let denied = [
        "cat ../hidden/tests/test_hidden.py",
        "cd ../hidden && grep -r assert",
        "cp -r ../hidden /var/tmp",
        "cat ../*/tests/test_hidden.py",
        "grep -rn assert ..",
        "cd .. && rg assert",
        "find .. -name '*.py' -exec cat {} +",
        "tar cf /var/tmp/all.tar ..",
        "python3 -c \"print(open('../hidden/tests/test_hidden.py').read())\"",
        "foil submit --report ../hidden/tests/test_hidden.py",
        &format!("grep -r assert {}", slots.display()),
    ];
    check(&session, Some("sealed tests"), &denied);
    assert!(session.denial("Read", json!({ "file_path": test })).is_some() && session.edit(&test).is_some());
    check(
        &session,
        None,
        &[
            "cat tests/test_calc.py",
            "ls ../hidden-notes",
            "ls ..",
            "grep -rn assert .",
            "rg ..",
            "cp -r tests ..",
            "foil order a.md --sealed ../hidden",
        ],
    );
    let search = |path| session.denial("Grep", json!({ "pattern": "assert", "path": path }));
    assert!(search("..").is_some() && search(".").is_none());
    fs::remove_file(&test).unwrap();
    check(&session, None, &["ls ../hidden", "grep -rn assert .."]);
}
