use counterfoil_testing::table;

use super::*;

fn read(text: &str) -> Vec<ShellCall> {
    calls(text, Path::new("/p"), &|name| (name == "HOME").then(|| "/h".into()))
}

#[test]
fn writes_and_removals_are_found_and_look_alikes_are_not() {
    for (text, changed) in [
        ("echo x > a.txt", "/p/a.txt"),
        ("cat >> ~/b <<'END'\nrm c > d\nEND", "/h/b"),
        ("cd src && tee -a ../a < b; (cd x; touch y); touch z", "/p/a /p/src/x/y /p/src/z"),
        ("sed -i.bak -e 's/a/b/' one two", "/p/one /p/two"),
        ("sed -i '' 's/a/b/' one", "/p/one"),
        ("F=out; sudo -u me bash -c \"cp a $F\"", "/p/out"),
        ("touch src/{a,b}.rs {c}", "/p/src/a.rs /p/src/b.rs /p/{c}"),
        ("cd docs; cd -; echo x > q", "/p/q"),
        ("bash <<'END'\ntouch a\nEND", "/p/a"),
        ("if (( $(wc -l < a) > 100 )); then echo $((3 > 2)); fi; [[ a > b ]] > c", "/p/c"),
        ("if true; then touch $PWD/a ~b; fi", "/p/a /p/~b"),
        ("case x in y) touch a;; esac; eval touch b", "/p/a /p/b"),
        ("cp -t a b; mv --target-directory=c d", "/p/a /p/c /p/d"),
        ("a >| b; c &>> d; e >& f; g 3<> h; exec 4> i; j {fd}> k", "/p/b /p/d /p/f /p/h /p/i /p/k"),
        ("{ a; } > b; (c) 2>> d; while e; do f; done >| g; h > >(tee i)", "/p/b /p/d /p/g /p/i"),
        ("a >&2 2>&- <&3 < b <<< c", ""),
        ("cat <<E >| a\n$(touch b)\nE\ncat <<'E'\n$(touch c)\nE", "/p/b /p/a"),
        ("cat <<'E' | sh\nrm a\nE\nsudo bash <<E\nrm b\nE\necho 'rm c' | bash", "/p/a /p/b /p/c"),
        ("echo 'rm a' | sh b.sh; echo 'rm c' | wc; sh; echo 'rm d' | sh -n", ""),
        ("git apply <<E\n--- a/x\n+++ b/x\nE\npatch -p1 <<E\n--- a/y\n+++ /dev/null\nE", "/p/x /p/y"),
        ("git apply --check <<E\n--- a/x\n+++ b/x\nE", ""),
        ("sort -o a b; dd if=c of=d; perl -0pi -e s/a/b/ e; perl -Mstrict f", "/p/a /p/d /p/e"),
        ("git -C a rm -rf b; git mv c d; git rm --cached e; git rm -n f", "/p/a/b /p/d /p/c"),
        ("mv a b", "/p/b /p/a"),
        ("echo $(rm -rf old)", "/p/old"),
        ("make 2>&1 >/dev/null | grep '>' a", ""),
        ("sed -n 's/a/b/p' one; echo 'rm a'; touch $UNKNOWN/a", ""),
    ] {
        let found = read(text).into_iter().flat_map(|call| [call.writes, call.removes].concat());
        let found: Vec<_> = found.map(|path| path.display().to_string()).collect();
        assert_eq!(found.join(" "), changed, "{text}");
    }
}

#[test]
fn a_pattern_names_a_command_however_it_is_wrapped() {
    for (pattern, text, expected) in [
        ("git push", "git push", true),
        ("git push", "cd a && GIT_TRACE=1 timeout 5 /usr/bin/git -C b push origin", true),
        ("git push", "sh -c 'true; git push'", true),
        ("git push*", "git push origin main", true),
        ("git push *", "git push", true),
        ("git push", "git commit -m push", false),
        ("git push", "echo git push; foil ask --command 'git push'", false),
        ("git push --force", "git push origin --force", true),
        ("git push --force", "git push origin", false),
        ("git push --force", "git push --force=yes", true),
        ("git push --force=yes", "git push --force=yes", true),
        ("git push -f", "git push --follow-tags my-fork", false),
        ("git push", "git -c a=b log push", false),
        ("git push", "git --git-dir=a log push", false),
        ("rm -rf", "rm -f -r build", true),
        ("rm -rf", "rm -f build", false),
        ("scripts/deploy.sh", "bash ./scripts/deploy.sh prod", true),
        ("scripts/deploy.sh", "cat scripts/deploy.sh", false),
        ("*deploy*", "make deploy-prod", true),
        ("*deploy*", "grep deploy Makefile", false),
        ("npx wrangler", "npx wrangler deploy", true),
    ] {
        assert_eq!(read(text).iter().any(|call| matches(pattern, call)), expected, "{pattern} on {text}");
    }
}

#[test]
fn what_a_git_command_discards_is_distinguished_from_look_alikes() {
    let rows = [
        ("git restore -s HEAD~1 -SW a {b,c}", "changes a b c"),
        ("git diff --name-only | xargs git checkout --", "changes :/"),
        ("git restore $FILES", "changes :/"),
        ("git checkout main -- a", "changes a"),
        ("git checkout main a", "checkout main a"),
        ("git checkout -fB work", "branch work, changes :/"),
        ("git switch --discard-changes main", "changes :/"),
        ("git reset --hard HEAD~2", "changes :/, commits HEAD~2"),
        ("git stash -um a", "changes :/, untracked :/"),
        ("git stash push -m a -- b; git stash -- pop", "changes b, changes pop"),
        ("git stash drop 2; git stash pop; git stash clear", "stash@{2}, stash@{0}, stashes"),
        ("git clean -fdx -e a", "untracked ."),
        ("git checkout-index -af; git read-tree -u --reset HEAD", "changes :/, changes :/"),
        ("git worktree remove --force ../a", "worktree ../a"),
        ("git branch -D a b; git branch -f c d", "branch a, branch b, branch c"),
        ("git update-ref -d refs/heads/a; git push origin :b +c:d e", "branch a, branch b, branch d"),
        ("git restore --staged a; git reset HEAD~1; git reset --soft a; git clean -nd", ""),
        ("git checkout -b a b; git checkout -; git checkout $B; git switch -c a; git checkout a --", ""),
        ("git stash list; git stash show -p; git stash apply; git reset --hard --help", ""),
        ("git branch -d a; git branch a; git push origin a; git worktree add a; echo git stash", ""),
    ];
    let show = |discard| match discard {
        Discard::Changes(paths) => format!("changes {}", paths.join(" ")),
        Discard::Checkout { words, .. } => format!("checkout {}", words.join(" ")),
        Discard::Untracked(files) => format!("untracked {}", files.pathspecs.join(" ")),
        Discard::CommitsAfter(revision) => format!("commits {revision}"),
        Discard::Branch(name) => format!("branch {name}"),
        Discard::Worktree(path) => format!("worktree {path}"),
        Discard::Stash { entry, .. } => entry.unwrap_or("stashes".into()),
    };
    table(&rows, |text| {
        let discards = read(text).into_iter().filter_map(|call| call.git).flat_map(|git| git.discards);
        discards.map(show).collect::<Vec<_>>().join(", ")
    });
    assert_eq!(read("cd a; git -C b -C ../c stash")[1].git.as_ref().unwrap().folder, Path::new("/p/a/c"));
}

#[test]
fn deep_nesting_and_doubling_terminate() {
    assert!(read(&format!("{}touch a{}", "echo $(".repeat(2000), ")".repeat(2000))).len() <= MAX_DEPTH);
    assert!(read(&format!("A=aa; {} echo $A", "A=$A$A; ".repeat(100)))[0].words[1].len() < 4096);
    for calls_itself in [r#"A='eval "$A"'; eval "$A""#, r#"A='sh -c "$A"'; sh -c "$A""#] {
        assert_eq!(read(calls_itself), []);
    }
}

#[test]
fn a_command_is_understood_only_if_all_that_it_changes_is_known() {
    let understood = "ls > a|sed s/a/b/ a|timeout 5 cat a|find . -name a|find . -exec cat {} +|yq . a|\
        python3 -m json.tool a|git|git -C b log|git add a|git -c a=b commit|git reset a|git rm --cached a";
    let unknown = "make|xargs|find . -delete|find . -exec rm {} +|yq -i . a|python3 a.py|\
        python3 -m pip a|python3 a.py json.tool a|git checkout a|git -C b add a|git -c a=b -C b add a|\
        git --git-dir=b add a|git reset --hard|git rm a|git restore --staged --worktree a";
    for (texts, expected) in [(understood, true), (unknown, false)] {
        let rows: Vec<_> = texts.split('|').map(|text| (text, expected)).collect();
        table(&rows, |text| read(text).iter().all(|call| call.is_understood));
    }
    assert_eq!(read("cd a; > b")[1].folder, Path::new("/p/a"));
}

#[test]
fn every_argument_and_every_piece_of_one_may_be_a_path_unless_it_is_excluded() {
    let rows = [
        ("cat a ../b ''", "/p/a /b"),
        ("run 'a b'", "/p/a b /p/a /p/b"),
        ("run \"open('a/b')\"", "/p/open('a/b') /p/open /p/a/b"),
        ("tar --exclude a b --ignore=c d", "/p/b /p/d"),
        (&format!("cat {}", "a".repeat(4096)), ""),
    ];
    table(&rows, |text| {
        read(text)[0].mentions().map(|path| path.display().to_string()).collect::<Vec<_>>().join(" ")
    });
}

#[test]
fn set_and_unset_variables_are_recorded() {
    let rows = [
        ("A=1 ls", "A=1"),
        ("unset A; ls", "A="),
        ("env -i -u A B=1 ls", "*= A= B=1"),
        ("env --unset=A ls", "A="),
        ("timeout 5 ls", ""),
    ];
    table(&rows, |text| {
        let overrides = read(text).pop().unwrap().overrides.into_iter();
        let variables = overrides.filter(|(name, _)| !name.starts_with('-'));
        variables.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
    });
}
