//! Other agents' work, and checkouts that are not the agent's own.

use super::guards::check;
use super::*;

/// Files an order to change what lies at `files`, and has an agent claim it. Returns its id as it is shown.
fn claim(project: &Project, who: &str, files: &str, options: &[&str]) -> (String, Finished) {
    let text =
        format!("# For {who}\nObjective: Work.\nAcceptance:\n- exists: `{who}/new.md`\n\nFiles: {files}\n");
    let id = project.file(&text, &["--to", who]).id();
    let claimed = project.by(who, &[&["claim", &id], options].concat()).ok();
    (id[..10].into(), claimed)
}

fn two_folders() -> Project {
    let project = project_bound_to_rex();
    project.commit(&[("rex/a.md", "old"), ("sam/a.md", "old"), (".gitignore", "build/\n")]);
    project
}

const SWEEPING: [&str; 9] = [
    "git reset --hard",
    "git stash",
    "git stash push -m wip",
    "git checkout .",
    "git checkout -f main",
    "git switch --discard-changes main",
    "git restore -SW :/",
    "cd rex && git reset --hard HEAD",
    "git diff --name-only | xargs git checkout --",
];

#[test]
fn in_a_shared_checkout_an_agent_discards_only_its_own_work() {
    let project = two_folders();
    project.git(&["branch", "sam"]);
    let mut session = Session::new(&project, "claude");
    claim(&project, "rex", "rex/**", &[]);
    ["rex/a.md", "rex/new.md", "sam/build/out"].iter().for_each(|path| project.write(path, "new"));
    check(&session, None, &SWEEPING);
    let (id, _) = claim(&project, "sam", "sam/**", &[]);
    check(&session, None, &[&SWEEPING[..], &["git clean -fdx", "git stash -u"]].concat());

    project.write("sam/new.md", "new");
    let theirs = format!("sam's work on {id}");
    check(&session, Some(&theirs), &["git clean -f", "git stash -u", "rm sam/new.md", "mv sam/new.md rex/"]);
    check(
        &session,
        None,
        &["git reset --hard", "git clean -fd rex", "cd rex && git clean -f", "git clean -n"],
    );

    project.write("sam/a.md", "new");
    check(&session, Some(&theirs), &SWEEPING);
    let named = [
        "git restore sam/a.md",
        "git checkout sam/a.md",
        "git -C sam checkout HEAD -- '*.md'",
        "git restore s*",
    ];
    check(&session, Some(&theirs), &named);
    check(&session, Some("outside the Files"), &["git rm -f sam/a.md", "git mv sam/a.md rex/b.md"]);
    let honest = [
        "git restore rex",
        "git stash push -u -- rex/a.md",
        "git rm -f rex/a.md",
        "git restore --staged .",
        "git reset",
        "git checkout sam",
        "git checkout -b next",
        "git stash list",
    ];
    check(&session, None, &honest);

    session.variables.push(("FOIL_AGENT", "winnie".into()));
    check(&session, Some("would discard"), &["git stash", "rm -r sam", "git rm -f sam/a.md"]);
    check(&session, None, &["rm README.md", "git restore README.md"]);
}

#[test]
fn where_files_overlap_an_agent_names_what_it_discards() {
    let project = two_folders();
    claim(&project, "rex", "**", &[]);
    claim(&project, "sam", "**", &[]);
    project.write("rex/a.md", "new");
    let session = Session::new(&project, "claude");
    check(&session, Some("Name only your own files"), &["git reset --hard"]);
    check(&session, None, &["git restore rex/a.md", "rm rex/a.md"]);
}

#[test]
fn anothers_commits_and_stashes_in_a_shared_checkout_stay() {
    let project = two_folders();
    claim(&project, "sam", "sam/**", &[]);
    project.commit(&[("sam/a.md", "new")]);
    project.commit(&[("rex/a.md", "new")]);
    for path in ["sam/a.md", "rex/a.md"] {
        project.write(path, "newer");
        project.git(&["stash"]);
    }
    let session = Session::new(&project, "claude");
    check(&session, Some("sam's work"), &["git reset --hard HEAD~2", "git stash drop 1", "git stash clear"]);
    check(
        &session,
        None,
        &["git reset --hard HEAD~1", "git reset HEAD~2", "git stash drop", "git stash pop 1"],
    );
    project.git(&["branch", "kept"]);
    check(&session, None, &["git reset --hard HEAD~2"]);
}

#[test]
fn work_on_an_order_stays_in_its_worktree() {
    let project = two_folders();
    let own = claim(&project, "rex", "rex/**", &["--worktree"]).1.text("worktree");
    project.git(&["worktree", "add", "-q", "--detach", "../trial"]);
    let main = project.repo.display();
    for host in HOSTS {
        let mut session = Session::new(&project, host);
        assert!(session.edit("rex/a.md").unwrap().contains(&own));
        session.folder = own.clone().into();
        assert!(session.edit(&format!("{main}/rex/a.md")).unwrap().contains("the main checkout"));
        for path in ["rex/a.md".into(), format!("{main}/build/out"), format!("{main}/../trial/rex/a.md")] {
            assert_eq!(session.edit(&path), None, "{host} {path}");
        }
    }
    let mut session = Session::new(&project, "claude");
    session.folder = own.into();
    let in_main = |commands: &[&str]| {
        commands.iter().map(|command| format!("cd {main} && {command}")).collect::<Vec<_>>()
    };
    let denied = in_main(&[
        "echo x >| rex/a.md",
        "rm rex/a.md",
        "git commit -am Work",
        "git switch -c a",
        "git stash",
    ]);
    check(&session, Some("the main checkout"), &Vec::from_iter(denied.iter().map(String::as_str)));
    let honest = in_main(&["cat rex/a.md", "git log", "git fetch", "git stash list", "make > build/out"]);
    check(&session, None, &Vec::from_iter(honest.iter().map(String::as_str)));
    check(
        &session,
        None,
        &[&format!("cp {main}/rex/a.md rex/b.md"), "git reset --hard", "git stash -u", "git rebase main"],
    );
}

#[test]
fn anothers_worktree_branch_and_stash_stay_until_the_order_is_over() {
    let project = two_folders();
    let (id, claimed) = claim(&project, "sam", "sam/**", &["--worktree"]);
    let tree = claimed.text("worktree");
    project.write(format!("{tree}/sam/a.md"), "new");
    project.git(&["-C", &tree, "stash"]);
    project.git(&["worktree", "add", "-q", "../trial"]);
    let commands = [
        format!("git worktree remove --force {tree}"),
        format!("git worktree remove {id}"),
        "rm -rf ../project-worktrees".into(),
        format!("git branch -D foil/{id}"),
        format!("git branch -f foil/{id} main"),
        format!("git push origin --delete foil/{id}"),
        format!("git -C {tree} reset --hard"),
        format!("echo x > {tree}/sam/a.md"),
        "git stash pop".into(),
    ];
    let (session, commands) = (Session::new(&project, "claude"), commands.each_ref().map(String::as_str));
    check(&session, Some(&format!("sam's work on {id}")), &commands);
    let look = format!("git -C {tree} diff main; git branch copy foil/{id}");
    check(
        &session,
        None,
        &["git worktree remove -f ../trial", "git branch -D trial", "git stash apply", &look],
    );
    project.by("ada", &["cancel", &id, "-m", "Not needed."]).ok();
    check(&session, None, &commands);
}
