use super::*;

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
}
