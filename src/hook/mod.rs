//! `foil hook HOST`: one event in on stdin, one answer out on stdout.
//!
//! It always exits 0, since hosts take other statuses for a block. Whatever goes wrong inside lets
//! the agent go on, with a warning that the person sees.

mod answer;
mod event;
mod memory;
mod team;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ValueEnum;
use counterfoil_audit::{Disk, Evidence, Session, Stop, Watch};
use counterfoil_core::{Caller, Denial};

use self::answer::Answer;
use self::event::{Event, Moment};
use self::memory::Memory;
use self::team::Team;
use crate::host::{self, Host};
use crate::witness::Witness;

/// How long a host may take to write what the event says has happened.
const PATIENCE: Duration = Duration::from_millis(300);
const MAX_INPUT: u64 = 256 << 20;

pub fn run(host: &str, dir: Option<&Path>, caller: Caller) {
    std::panic::set_hook(Box::new(|panic| {
        Answer::failure(&panic.to_string()).print(Host::Claude, "");
        std::process::exit(0);
    }));
    let mut input = Vec::new();
    let read = std::io::stdin().take(MAX_INPUT).read_to_end(&mut input);
    let Ok(host) = Host::from_str(host, true) else {
        return Answer::failure(&format!("\"{host}\" is not claude, codex or gemini"))
            .print(Host::Claude, "");
    };
    match read.map_err(|error| error.to_string()).and_then(|_| parse(&input)) {
        Ok(event) => Call::new(host, &event, dir, caller).answer().print(host, &event.hook_event_name),
        Err(cause) => Answer::failure(&format!("its input is not a hook's JSON ({cause})")).print(host, ""),
    }
}

/// JavaScript hosts can cut a string between the halves of a surrogate pair, which JSON readers refuse.
fn parse(input: &[u8]) -> Result<Event, String> {
    let text = String::from_utf8_lossy(input);
    let text = text.trim_start_matches('\u{feff}');
    serde_json::from_str(text).or_else(|error| {
        let halves = ["\\ud8", "\\ud9", "\\uda", "\\udb", "\\udc", "\\udd", "\\ude", "\\udf"];
        let whole = halves.iter().fold(text.to_owned(), |text, half| text.replace(half, "\\u26"));
        serde_json::from_str(&whole).map_err(|_| error.to_string())
    })
}

struct Call<'a> {
    host: Host,
    event: &'a Event,
    folder: PathBuf,
    witness: Witness,
    memory: Memory,
}

impl<'a> Call<'a> {
    fn new(host: Host, event: &'a Event, dir: Option<&Path>, caller: Caller) -> Self {
        let here = || std::env::current_dir().unwrap_or_else(|_| "/".into());
        let folder = event.cwd.clone().unwrap_or_else(here);
        // An agent that has stepped out of its project is still on that project's team.
        let project =
            ["CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR"].iter().find_map(std::env::var_os).map(PathBuf::from);
        let has_ledger =
            |dir: &PathBuf| counterfoil_core::Site::find(dir).is_ok_and(|site| site.ledger().exists());
        let places = [dir.map(Into::into), Some(folder.clone()), project];
        let dir = places.into_iter().flatten().find(has_ledger).unwrap_or_else(|| folder.clone());
        let witness = Witness { dir, caller: Caller { host: Some("a hook"), ..caller }, is_live: true };
        Self { host, event, folder, witness, memory: Memory::of(&event.conversation(host)) }
    }

    fn answer(&self) -> Answer {
        let mut answer = Answer::default();
        let team = Team::join(self, &mut answer);
        match self.event.moment() {
            Moment::Stop => self.stop(team.as_ref(), &mut answer),
            Moment::BeforeTool => self.before_tool(team.as_ref(), &mut answer),
            Moment::Start => self.memory.forget_old(),
            Moment::Prompt | Moment::AfterTool | Moment::Other => {}
        }
        if let Some(team) = team {
            let kept_up = team.keep_up(&mut answer);
            answer.note(kept_up);
        }
        answer
    }

    /// Lets the watch read what is new. Also returns whether its state could be kept.
    fn watch<T>(&self, ask: impl FnOnce(&mut Watch, Session) -> T) -> (T, bool) {
        let (transcript, saved) = (self.event.transcript(self.host), self.memory.load("watch"));
        let evidence = Evidence { workspace: Some(&Disk), ledger: Some(&self.witness) };
        let patience = if transcript.as_os_str().is_empty() { Duration::ZERO } else { PATIENCE };
        let mut watch = Watch::from_bytes(&saved);
        let answer = ask(&mut watch, Session { transcript: &transcript, evidence, patience });
        (answer, self.memory.save("watch", &saved, &watch.to_bytes()))
    }

    fn stop(&self, team: Option<&Team>, answer: &mut Answer) {
        let (stop, can_count) =
            self.watch(|watch, session| watch.stop(session, self.event.last_assistant_message.as_deref()));
        let standing = match answer.note(stop) {
            None | Some(Stop::Pass) => return,
            // Two of the hosts never end a loop of blocks, so without a count there is only one.
            Some(Stop::Block(objection)) if !can_count && self.event.stop_hook_active == Some(true) => {
                objection.findings
            }
            Some(Stop::Block(objection)) => return answer.block = Some(objection.reason),
            Some(Stop::GiveUp(findings)) => findings,
        };
        let transcript = self.event.transcript(self.host);
        answer.give_up(&standing, &transcript);
        if let Some(team) = team {
            answer.note(team.raise_fabrication(&standing, &transcript));
        }
    }

    fn before_tool(&self, team: Option<&Team>, answer: &mut Answer) {
        let (tool, call) = (self.event.tool_name.as_deref().unwrap_or(""), self.event.tool_use_id.as_deref());
        let deed = self.event.deed(&self.folder);
        let denied = |Denial(reason)| format!("Counterfoil denied this call: {reason}");
        answer.deny = deed.trespass(&self.witness.dir, &self.settings()).map(denied);
        if answer.deny.is_none() {
            let (objection, _) = self.watch(|watch, session| watch.before_tool(session, tool, call));
            // The stop hook reports a transcript that cannot be read. Here it would do so at every call.
            answer.deny = objection.ok().flatten().map(|objection| objection.reason);
        }
        // Last, because letting a call through uses up its approval.
        if let Some(team) = team.filter(|_| answer.deny.is_none()) {
            answer.deny = answer.note(team.permit(&deed)).flatten().map(denied);
        }
    }

    /// Every file that could switch a host's hooks off for this project.
    fn settings(&self) -> Vec<PathBuf> {
        let mut roots = vec![
            host::project_root(&self.folder),
            self.folder.clone(),
            host::project_root(&self.witness.dir),
        ];
        roots.dedup();
        let of = |host: Host| {
            let folders = roots.iter().map(move |root| host.project_folder(root)).chain([host.user_folder()]);
            folders.flat_map(move |folder| host.settings().iter().map(move |file| folder.join(file)))
        };
        Host::ALL.into_iter().flat_map(of).collect()
    }
}
