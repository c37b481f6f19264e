use super::*;
use crate::table::table;

fn read(text: &str) -> Vec<Call> {
    calls(text, Path::new("/p"), &|name| (name == "HOME").then(|| "/h".into()))
}

#[test]
fn plain_writes_and_removals_are_found_and_look_alikes_are_not() {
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
        ("cp -t a b; cp --target-directory a b", ""),
        ("mv a b", "/p/b /p/a"),
        ("echo $(rm -rf old)", "/p/old"),
        ("make 2>&1 >/dev/null | grep '>' a", ""),
        ("sed -n 's/a/b/p' one; echo 'rm a'; touch $UNKNOWN/a", ""),
    ] {
        let found = read(text).into_iter().flat_map(|call| [call.writes, call.removes].concat());
        assert_eq!(
            found.map(|path| path.display().to_string()).collect::<Vec<_>>().join(" "),
            changed,
            "{text}"
        );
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
fn deep_nesting_and_doubling_end() {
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
    let unknown = "make|xargs|cp -t a b|find . -delete|find . -exec rm {} +|yq -i . a|python3 a.py|\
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
fn variables_that_a_command_is_run_with_or_without_are_noted() {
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
