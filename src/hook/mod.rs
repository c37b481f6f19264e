//! `foil hook HOST`: one event in on stdin, one answer out on stdout.
//!
//! It always exits 0, since hosts take other statuses for a block. Whatever goes wrong inside lets
//! the agent go on, with a warning that the person sees.

mod answer;
mod event;
mod memory;
mod prove;
mod team;

use std::cell::Cell;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::ValueEnum;
use counterfoil_audit::{Disk, Evidence, Gap, GapKind, Session, Stop, Watch};
use counterfoil_hooks::Denial;
use counterfoil_local::{Caller, RepoPaths};
use counterfoil_model::duration;
use counterfoil_model::id::sha256;
use counterfoil_model::text::one_line;

use self::answer::Answer;
use self::event::{Event, Moment};
use self::memory::Memory;
pub use self::prove::DEFAULT_BUDGET;
use self::prove::Prover;
use self::team::Team;
use crate::host::{self, Host};
use crate::reply;
use crate::witness::Witness;

/// How long a host may take to write what the event says has happened.
const PATIENCE: Duration = Duration::from_millis(300);
const MAX_BLOCKS: usize = 3;
const MAX_INPUT_BYTES: usize = 64 << 20;

/// `prove` is the time budget of `--prove`, as it was typed.
pub fn run(host: &str, prove: Option<&str>, dir: Option<&Path>, caller: Caller) {
    std::panic::set_hook(Box::new(|panic| {
        Answer::failure(&panic.to_string()).print(Host::Claude, "");
        std::process::exit(0);
    }));
    let mut input = Vec::new();
    let read = std::io::stdin().take(MAX_INPUT_BYTES as u64 + 1).read_to_end(&mut input);
    let Ok(host) = Host::from_str(host, true) else {
        return Answer::failure(&format!("\"{host}\" is not claude, codex or gemini"))
            .print(Host::Claude, "");
    };
    if input.len() > MAX_INPUT_BYTES {
        let cause = format!("its input is over the limit of {} MiB", MAX_INPUT_BYTES >> 20);
        return Answer::failure(&cause).print(host, "");
    }
    match read.map_err(|error| error.to_string()).and_then(|_| parse(&input)) {
        Ok(event) => {
            let call = Call::new(host, &event, dir, caller);
            call.answer(prove).print(host, &event.hook_event_name);
            if let Some((old, new)) = call.told.take().filter(|_| reply::is_written()) {
                call.memory.save("told", &old, &new);
            }
        }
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

/// The blocks in a row. Two of the hosts never end a loop of them. The watch counts by turn, but another
/// hook's feedback can look like a new one, so what the host calls a retry is counted too.
#[derive(Default, serde::Serialize, serde::Deserialize)]
struct Blocks {
    count: usize,
    reply: String,
}

struct Call<'a> {
    host: Host,
    event: &'a Event,
    folder: PathBuf,
    witness: Witness,
    memory: Memory,
    /// What the session had been told, and what it has once the answer is written.
    told: Cell<Option<(Vec<u8>, Vec<u8>)>>,
}

impl<'a> Call<'a> {
    fn new(host: Host, event: &'a Event, dir: Option<&Path>, caller: Caller) -> Self {
        let here = || std::env::current_dir().unwrap_or_else(|_| "/".into());
        let folder = event.cwd.as_ref().map_or_else(here, |cwd| here().join(cwd));
        // An agent that has stepped out of its project is still on that project's team.
        let project =
            ["CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR"].iter().find_map(std::env::var_os).map(PathBuf::from);
        let has_ledger = |dir: &PathBuf| RepoPaths::find(dir).is_ok_and(|site| site.ledger().exists());
        let places = [dir.map(Into::into), Some(folder.clone()), project, (!folder.exists()).then(here)];
        let dir = places.into_iter().flatten().find(has_ledger).unwrap_or_else(|| folder.clone());
        let witness = Witness { dir, caller: Caller { host: Some("a hook"), ..caller }, is_live: true };
        Self {
            host,
            event,
            folder,
            witness,
            memory: Memory::of(&event.conversation(host)),
            told: Cell::new(None),
        }
    }

    fn answer(&self, prove: Option<&str>) -> Answer {
        let mut answer = Answer::default();
        let budget =
            prove.filter(|_| !self.event.is_helpers()).and_then(|typed| answer.note(duration::parse(typed)));
        let prover = budget.map(|budget| Prover { call: self, budget });
        let team = Team::join(self, &mut answer);
        match self.event.moment() {
            Moment::Stop => self.stop(team.as_ref(), prover.as_ref(), &mut answer),
            Moment::BeforeTool => self.before_tool(team.as_ref(), &mut answer),
            Moment::Start => self.memory.forget_old(),
            Moment::Prompt => prover.iter().for_each(|prover| prover.begin(&mut answer)),
            Moment::AfterTool | Moment::Other => {}
        }
        if let Some(team) = team {
            let kept_up = team.keep_up(&mut answer);
            answer.note(kept_up);
        }
        answer
    }

    /// Lets the watch read what is new in `transcript`, where the host is about to write `awaited`.
    fn watch<T>(&self, transcript: &Path, awaited: &str, ask: impl FnOnce(&mut Watch, Session) -> T) -> T {
        let kind = if transcript.as_os_str().is_empty() { "replies" } else { "watch" };
        let (saved, start) = (self.memory.load(kind), Instant::now());
        let evidence = Evidence { workspace: Some(&Disk), ledger: Some(&self.witness) };
        // What did not come after one whole wait is not waited for again until the file grows.
        let size = || transcript.metadata().map_or(0, |about| about.len());
        let wait = || format!("{} {}", size(), sha256(awaited.as_bytes())).into_bytes();
        let in_vain = self.memory.load("waited");
        let is_hopeless = transcript.as_os_str().is_empty() || (!in_vain.is_empty() && in_vain == wait());
        let patience = if is_hopeless { Duration::ZERO } else { PATIENCE };
        let mut watch = Watch::from_bytes(&saved);
        let answer = ask(&mut watch, Session { transcript, evidence, patience });
        self.memory.save(kind, &saved, &watch.to_bytes());
        if start.elapsed() >= PATIENCE {
            self.memory.save("waited", &in_vain, &wait());
        }
        answer
    }

    /// Where the transcript cannot be read, the reply is judged alone. Gaps are given once, so they are taken
    /// only if `is_last_check` and the turn ends.
    fn judge(
        &self,
        transcript: &Path,
        reply: &str,
        is_last_check: bool,
        answer: &mut Answer,
    ) -> Option<(Stop, Vec<Gap>)> {
        let judge = |file: &Path| {
            self.watch(file, reply, |watch, session| {
                watch.stop(session, Some(reply)).map(|stop| {
                    let ends = is_last_check && !matches!(stop, Stop::Block(_));
                    (stop, if ends { watch.gaps(file) } else { Vec::new() })
                })
            })
        };
        let stop = judge(transcript);
        match (&stop, transcript.metadata()) {
            _ if reply.trim().is_empty() || transcript.as_os_str().is_empty() => {}
            (Err(cause), _) => {
                answer.lacked_transcript(transcript, cause);
                return answer.note(judge(Path::new("")));
            }
            (_, Err(cause)) => answer.lacked_transcript(transcript, &cause),
            _ => {}
        }
        answer.note(stop)
    }

    fn stop(&self, team: Option<&Team>, prover: Option<&Prover>, answer: &mut Answer) {
        let (transcript, whole) = (self.event.transcript(self.host), self.event.reply().unwrap_or(""));
        let (saved, is_retry) = (self.memory.load("blocks"), self.event.stop_hook_active == Some(true));
        let blocks: Blocks = serde_json::from_slice(&saved).ok().filter(|_| is_retry).unwrap_or_default();
        // Gemini repeats the blocked reply before the new one.
        let new = whole
            .strip_prefix(&blocks.reply)
            .filter(|new| self.host == Host::Gemini && !new.trim().is_empty());
        let judged = self.judge(&transcript, new.unwrap_or(whole), prover.is_none(), answer);
        let (stop, mut gaps) = judged.unwrap_or((Stop::Pass, Vec::new()));
        let standing = match stop {
            Stop::Pass => Vec::new(),
            Stop::Block(objection) => {
                let next = Blocks { count: blocks.count + 1, reply: whole.into() };
                let keep =
                    || serde_json::to_vec(&next).is_ok_and(|next| self.memory.save("blocks", &saved, &next));
                if next.count <= MAX_BLOCKS && (keep() || !is_retry) {
                    return answer.block = Some(objection.reason);
                }
                objection.findings
            }
            Stop::GiveUp(findings) => findings,
        };
        if !standing.is_empty() {
            answer.give_up(&standing, &transcript);
            if let Some(team) = team {
                answer.note(team.raise_fabrication(&standing, &transcript));
            }
        }
        if let Some(prover) = prover {
            let is_tested = prover.end(answer);
            if answer.block.is_some() {
                let next = serde_json::to_vec(&Blocks { reply: whole.into(), ..blocks }).unwrap_or_default();
                self.memory.save("blocks", &saved, &next);
                return;
            }
            gaps = self.watch(&transcript, "", |watch, _| watch.gaps(&transcript));
            gaps.retain(|gap| !is_tested || gap.kind != GapKind::UntestedEdit);
        }
        self.memory.save("blocks", &saved, &[]);
        // A subagent's turn ends inside its parent's, which goes on.
        if !self.event.is_helpers() {
            let orders = team.and_then(|team| answer.note(team.unfinished_orders())).into_iter().flatten();
            gaps.iter()
                .map(|gap| one_line(&gap.detail, 160))
                .chain(orders)
                .for_each(|clause| answer.tell(clause));
        }
    }

    fn before_tool(&self, team: Option<&Team>, answer: &mut Answer) {
        let (tool, call) = (self.event.tool_name.as_deref().unwrap_or(""), self.event.tool_use_id.as_deref());
        let deed = self.event.deed(&self.folder);
        let denied = |Denial(reason)| format!("Counterfoil denied this call: {reason}");
        answer.deny = deed.trespass(&self.witness.dir, &self.settings()).map(denied);
        if answer.deny.is_none() {
            let transcript = self.event.transcript(self.host);
            let objection = self.watch(&transcript, call.unwrap_or(""), |watch, session| {
                watch.before_tool(session, tool, call)
            });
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
