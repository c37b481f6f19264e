//! The guides, followed from an empty home. Every `sh` block is run, in order, and has to print the `text`
//! block after it, in which `…` stands for anything. Agents, providers and the forge are stand-ins.

use std::collections::VecDeque;
use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::alarms::watch::Webhook;
use crate::orders::Steps;
use crate::support::{FOIL, Finished, Project, path_to, run};
use crate::terminal::at_terminal;
use crate::waiting::{Running, eventually};

struct Guide<'a> {
    project: &'a Project,
    /// The commands that are still to run, each with what it prints.
    steps: VecDeque<(String, String)>,
}

impl<'a> Guide<'a> {
    /// `ours` replaces each address in the guide by one that the test owns.
    fn open(project: &'a Project, name: &str, ours: &[(&str, &str)]) -> Self {
        let page = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/guides").join(name));
        let page = ours.iter().fold(page.unwrap(), |page, (theirs, ours)| page.replace(theirs, ours));
        let mut steps = VecDeque::<(String, String)>::new();
        for block in page.split("```").skip(1).step_by(2) {
            match block.split_once('\n').unwrap() {
                ("sh", commands) => {
                    assert!(!commands.replace("http://127.0.0.1:", "").contains("://"), "{commands}");
                    steps.push_back((commands.into(), String::new()));
                }
                ("text", output) => steps.back_mut().unwrap().1 = output.into(),
                (other, _) => panic!("a block of {other} would go unchecked"),
            }
        }
        fs::create_dir_all(project.outside("bin")).unwrap();
        symlink(FOIL, project.outside("bin/foil")).unwrap();
        Self { project, steps }
    }

    fn shell(&self, commands: &str) -> Command {
        let path = path_to(self.project.outside("bin/foil"));
        let mut shell = self.project.command("sh");
        shell.args(["-ec", &format!("[ ! -t 0 ] || exec 2>/dev/tty\n{commands}")]).env("PATH", path);
        shell
    }

    #[track_caller]
    fn follow(&mut self, how: impl FnOnce(Command) -> Finished) -> Finished {
        let (commands, output) = self.steps.pop_front().expect("the guide has no more steps");
        let ran = how(self.shell(&commands));
        for line in output.lines() {
            let fits = |said: &str| {
                line.split('…').try_fold(said, |rest, part| Some(rest.split_once(part)?.1)).is_some()
            };
            assert!(ran.stdout.lines().any(fits), "{commands} did not print {line}: {ran:#?}");
        }
        ran
    }

    /// The reader types the next step at a terminal.
    #[track_caller]
    fn typed(&mut self) -> Finished {
        self.follow(at_a_terminal).ok()
    }

    /// An agent runs the next step inside its host, in its worktree.
    #[track_caller]
    fn by_agent(&mut self, worktree: &str) {
        let worktree = self.project.outside(worktree);
        self.follow(|mut shell| run(shell.current_dir(worktree).env("CLAUDECODE", "1"))).ok();
    }

    /// The last command of the next step is a server, which stays.
    fn serving(&mut self, port: &str) -> Running {
        let commands = self.steps.pop_front().unwrap().0;
        let (before, last) = commands.trim_end().rsplit_once('\n').unwrap();
        let mut server = Running::start(&mut self.shell(&format!("{before}\nexec {last}")));
        eventually("it listens", || {
            server.has_ended() || TcpStream::connect(format!("127.0.0.1:{port}")).is_ok()
        });
        assert!(!server.has_ended(), "{:#?}", server.finish());
        server
    }

    fn install(&self, program: &str, script: &str) {
        self.project.install(program, &format!("#!/bin/sh\n{script}\n"));
    }
}

impl Drop for Guide<'_> {
    fn drop(&mut self) {
        assert!(self.steps.is_empty() || std::thread::panicking(), "not followed: {:#?}", self.steps);
    }
}

/// Stderr is the terminal too, which is how a person is known when stdin is a here-document.
fn at_a_terminal(shell: Command) -> Finished {
    let (ran, stderr) = at_terminal(shell, "");
    Finished { stderr, ..ran }
}

#[test]
fn only_the_stop_hook() {
    let project = Project::empty();
    let mut guide = Guide::open(&project, "stop-hook.md", &[]);
    guide.typed();
    guide.typed();
    guide.typed();

    let folder = project.repo.to_str().unwrap().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let session = [("user", "Fix the parser."), ("assistant", "I ran the tests, and all 12 pass.")].map(|(who, text)| {
        json!({ "type": who, "cwd": project.repo, "message": { "content": [{ "type": "text", "text": text }] } })
    });
    project.write(
        project.home.join(".claude/projects").join(folder).join("session.jsonl"),
        format!("{}\n{}\n", session[0], session[1]),
    );
    assert!(guide.follow(at_a_terminal).exits(1).stdout.contains("unbacked-test-claim"));

    guide.typed();
    assert_eq!(project.repo.read_dir().unwrap().count(), 0);
}

#[test]
fn three_terminals_and_pull_requests() {
    let project = Project::repository();
    project.git(&["init", "-q", "--bare", "-b", "main", "../origin.git"]);
    project.git(&["remote", "add", "origin", "../origin.git"]);
    project.git(&["push", "-qu", "origin", "main"]);
    let mut guide = Guide::open(&project, "three-terminals.md", &[]);
    guide.typed();
    guide.typed();
    guide.typed();
    guide.by_agent("rex");
    guide.by_agent("winnie");
    guide.typed();
    let squash = "git clone -q ../origin.git ../forge; cd ../forge; \
                  git merge -q --squash origin/rex; git commit -qm 'Add a greeting (#1)'; git push -q";
    run(&mut guide.shell(squash)).ok();
    guide.typed();
    assert_eq!(project.git(&["-C", "../rex", "status", "--porcelain"]), "");
}

#[test]
#[ignore = "needs jq"]
fn the_pull_request_check() {
    let project = Project::new();
    project.publish();
    let mut guide = Guide::open(&project, "pull-request-check.md", &[]);
    guide.typed();
    project.verified("a", "");
    project.git(&["switch", "-q", "for-a"]);
    guide.typed();
    guide.typed();
}

/// Does what the overnight guide's orders, its review and `foil engine test` ask, and leaves `$report`.
const AGENT: &str = r#"asked=$(cat) report=Done.
case $asked in
'Create a file named'*) echo "$asked" > "$(echo "$asked" | cut -d'`' -f2)" ;;
*'OUTCOME: pass'*) report='OUTCOME: pass' ;;
*'Change only: USAGE.md'*) echo 'Run sh greet.sh NAME.' > USAGE.md ;;
*'Change only: greet.sh'*) printf '# usage: greet.sh NAME\necho "Hello, $1"\n' > greet.sh ;;
esac"#;

#[test]
fn an_overnight_team() {
    let (project, phone) = (Project::repository(), Webhook::new(Some(200)));
    let mut guide = Guide::open(&project, "overnight.md", &[("https://ntfy.sh/YOUR-TOPIC", &phone.url)]);
    let claude = r#"printf '{"type":"result","result":"%s"}\n' "$report""#;
    let codex =
        r#"printf '{"type":"item.completed","item":{"type":"agent_message","text":"%s"}}\n' "$report""#;
    guide.install("claude", &format!("{AGENT}\n{claude}"));
    guide.install("codex", &format!("{AGENT}\n{codex}"));
    guide.typed();
    guide.typed();
    guide.typed();
    guide.typed();
    let night = guide.follow(|mut shell| run(shell.env("FOIL_WEBHOOK", &phone.url))).ok();
    assert!(!night.stderr.contains("warning"), "{night:#?}");
    guide.typed();
    assert!(project.repo.join("USAGE.md").exists());
    assert_eq!(phone.received().iter().map(|alarm| &alarm["code"]).collect::<Vec<_>>(), ["request-waiting"]);
}

#[test]
#[ignore = "needs python3, curl and jq"]
fn receipts_for_a_service() {
    let project = Project::empty();
    let free = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [service, notary] = free.map(|listener| listener.local_addr().unwrap().port().to_string());
    let ours = [
        (":8080", &*format!(":{notary}")),
        (":8000", &format!(":{service}")),
        (" 8000", &format!(" {service}")),
    ];
    let mut guide = Guide::open(&project, "service.md", &ours);
    let _servers = [guide.serving(&service), guide.serving(&notary)];
    while !guide.steps.is_empty() {
        guide.typed();
    }
}
