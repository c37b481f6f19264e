//! What every command is given, and what happens after each.

use std::cell::{Cell, OnceCell};
use std::path::PathBuf;
use std::rc::Rc;

use counterfoil_core::alarms::Freshness;
use counterfoil_core::status::Status;
use counterfoil_core::{status, sync};
use counterfoil_ledger::Session;
use counterfoil_ledger::session::DeferredWrites;
use counterfoil_local::{Caller, Console, Silent};
use counterfoil_model::error::Result;
use counterfoil_model::log::OrLog;

use crate::reply::Reply;
use crate::terminal::Terminal;
use crate::{print, view};

/// How many new alarms are printed after a command. The rest are counted.
const MENTIONED: usize = 3;

pub struct Context {
    pub dir: PathBuf,
    pub caller: Caller,
    pub json: bool,
    pub console: Rc<dyn Console>,
    /// Kept, because a command may have to run a second time.
    pub stdin: OnceCell<Result<Vec<u8>>>,
    session: OnceCell<Session>,
    /// What STATUS.md says, if the command ended by bringing it up to date.
    published: OnceCell<Status>,
    has_shown_alarms: Cell<bool>,
    has_shown_remote: Cell<bool>,
}

impl Context {
    pub fn new(dir: PathBuf, caller: Caller, json: bool) -> Self {
        let console = Rc::new(Terminal::default());
        Self {
            dir,
            caller,
            json,
            console,
            stdin: OnceCell::new(),
            session: OnceCell::new(),
            published: OnceCell::new(),
            has_shown_alarms: Cell::new(false),
            has_shown_remote: Cell::new(false),
        }
    }

    /// For a command that a server runs, whose own streams carry its protocol.
    pub fn without_terminal(dir: PathBuf, caller: Caller, stdin: Vec<u8>) -> Self {
        Self { console: Rc::new(Silent), stdin: OnceCell::from(Ok(stdin)), ..Self::new(dir, caller, false) }
    }

    /// The ledger, opened on first use and synced with its remote.
    pub fn session(&self) -> Result<&Session> {
        let is_first = self.session.get().is_none();
        let session = self.session_offline()?;
        if is_first { sync::catch_up(session).map(|()| session) } else { Ok(session) }
    }

    pub fn session_offline(&self) -> Result<&Session> {
        match self.session.get() {
            Some(session) => Ok(session),
            None => {
                Ok(self.adopt(sync::start_session(&self.dir, self.caller.clone(), self.console.clone())?))
            }
        }
    }

    pub fn adopt(&self, session: Session) -> &Session {
        session.defer_writes();
        self.session.get_or_init(|| session)
    }

    /// The command met a damaged index, and has recorded nothing, so its answer may be wrong and can be redone.
    pub fn is_answer_suspect(&self) -> bool {
        self.session.get().is_some_and(|session| session.found_index_damage() && !session.has_written())
    }

    /// Closes the ledger, and returns whether this command wrote to it.
    pub fn close(&mut self) -> bool {
        self.published.take();
        self.session.take().is_some_and(|session| session.has_written())
    }

    /// Brings STATUS.md up to date, for a command that changes nothing afterwards.
    pub fn publish_status(&self, freshness: Freshness) -> Result<&Status> {
        if let Some(status) = self.published.get() {
            return Ok(status);
        }
        let status = status::publish(self.session_offline()?, freshness)?;
        Ok(self.published.get_or_init(|| status))
    }

    /// The command prints the alarms itself, so they are not repeated after it.
    pub fn shows_alarms(&self) {
        self.has_shown_alarms.set(true);
    }

    /// The command prints the remote's status itself.
    pub fn shows_remote(&self) {
        self.has_shown_remote.set(true);
    }

    /// A warning that the last fetch failed, so the output may be out of date.
    pub fn staleness(&self) -> Option<String> {
        let view = counterfoil_ledger::sharing::remote_status(self.session.get()?).ok()??;
        (view.stale && !self.has_shown_remote.get())
            .then(|| format!("this may be out of date. {}", view.summary()))
    }

    /// What to record as seen once the command's output is written.
    pub fn take_deferred(&self) -> DeferredWrites {
        self.session.get().map(Session::take_deferred).unwrap_or_default()
    }

    /// Prints the answer, records that it was seen, and returns the exit status.
    pub fn answer(&mut self, result: Result<Reply>, as_json: bool) -> u8 {
        let (is_answer, deferred) = (result.is_ok(), self.take_deferred());
        let mut exit = print::result(result, as_json);
        if let Some(session) =
            self.session.get().filter(|_| is_answer && !deferred.is_empty() && print::is_written())
        {
            if let Err(error) = session.run_deferred(deferred) {
                let message = format!("it was shown, and cannot be recorded as read: {error}");
                exit = print::result(Err(error.with_message(message)), false);
            }
            self.published.take();
        }
        self.finish();
        exit
    }

    /// Refreshes STATUS.md, and shows the operator the alarms that they have not seen.
    pub fn finish(&self) {
        let Some(session) = self.session.get() else { return };
        let Some(status) = self.publish_status(Freshness::Recent).or_log("update STATUS.md") else { return };
        // A script that reads the alarms has shown them to nobody.
        if !status::is_for_operator(session) || (self.has_shown_alarms.get() && !self.console.is_terminal()) {
            return;
        }
        let is_truncated = status.alarms.total > status.alarms.items.len();
        let unseen = status::unseen_alarms(session, &status.alarms.items);
        let record_if = |is_shown: bool| {
            if is_shown {
                session.run_deferred(session.take_deferred()).or_log("record the alarms as seen");
            }
        };
        if self.has_shown_alarms.get() {
            return record_if(print::is_written());
        }
        let mentioned = &unseen[..unseen.len().min(MENTIONED)];
        let mut text: String =
            mentioned.iter().map(|alarm| format!("alarm: {}\n", view::alarm_line(alarm))).collect();
        if status.alarms.total > mentioned.len()
            && (is_truncated || !unseen.is_empty() || self.console.is_terminal())
        {
            text += &format!("{} active: foil status\n", view::count(status.alarms.total, "alarm"));
        }
        record_if(print::try_stderr(&text).is_ok());
    }
}
