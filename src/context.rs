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

use crate::reply::Reply;
use crate::terminal::Terminal;
use crate::{reply, view};

/// New alarms that are spelt out after a command. The rest are counted.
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
    has_shown_view: Cell<bool>,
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
            has_shown_view: Cell::new(false),
        }
    }

    /// For a command that a server runs, whose own streams are taken.
    pub fn without_terminal(dir: PathBuf, caller: Caller, stdin: Vec<u8>) -> Self {
        Self { console: Rc::new(Silent), stdin: OnceCell::from(Ok(stdin)), ..Self::new(dir, caller, false) }
    }

    /// The ledger, opened on first use and brought level with its remote.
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

    /// Lets go of the ledger, and says whether this command wrote to it.
    pub fn close(&mut self) -> bool {
        self.published.take();
        self.session.take().is_some_and(|session| session.has_written())
    }

    /// Brings STATUS.md up to date, for a command that changes nothing afterwards.
    pub fn publish_status(&self, look: Freshness) -> Result<&Status> {
        if let Some(status) = self.published.get() {
            return Ok(status);
        }
        let status = status::publish(self.session_offline()?, look)?;
        Ok(self.published.get_or_init(|| status))
    }

    /// The command's own answer is about alarms, so they need no mention after it.
    pub fn shows_alarms(&self) {
        self.has_shown_alarms.set(true);
    }

    /// The command's own answer says how this machine stands to the remote.
    pub fn shows_view(&self) {
        self.has_shown_view.set(true);
    }

    /// An answer that rests on an old view of the remote has to say so.
    pub fn staleness(&self) -> Option<String> {
        let view = counterfoil_ledger::sharing::remote_status(self.session.get()?).ok()??;
        (view.stale && !self.has_shown_view.get())
            .then(|| format!("this may be out of date. {}", view.summary()))
    }

    /// What counts as seen once the command's answer is written.
    pub fn take_receipts(&self) -> DeferredWrites {
        self.session.get().map(Session::take_deferred).unwrap_or_default()
    }

    /// Prints the answer, records that it was seen, and returns the exit status.
    pub fn answer(&mut self, result: Result<Reply>, as_json: bool) -> u8 {
        let (is_answer, receipts) = (result.is_ok(), self.take_receipts());
        let mut exit = reply::print(result, as_json);
        if let Some(session) =
            self.session.get().filter(|_| is_answer && !receipts.is_empty() && reply::is_written())
        {
            if let Err(error) = session.run_deferred(receipts) {
                let message = format!("it was shown, and cannot be recorded as read: {error}");
                exit = reply::print(Err(error.with_message(message)), false);
            }
            self.published.take();
        }
        self.finish();
        exit
    }

    /// Refreshes STATUS.md, and tells the operator of alarms that they have not seen.
    pub fn finish(&self) {
        let Some(session) = self.session.get() else { return };
        let Ok(status) = self.publish_status(Freshness::Recent) else { return };
        // A script that reads the alarms has shown them to nobody.
        if !status::is_for_operator(session) || (self.has_shown_alarms.get() && !self.console.is_terminal()) {
            return;
        }
        let is_cut = status.alarms.total > status.alarms.items.len();
        let untold = status::unseen_alarms(session, &status.alarms.items);
        let record_if =
            |is_shown: bool| drop(is_shown.then(|| session.run_deferred(session.take_deferred())));
        if self.has_shown_alarms.get() {
            return record_if(reply::is_written());
        }
        let mentioned = &untold[..untold.len().min(MENTIONED)];
        let mut text: String =
            mentioned.iter().map(|alarm| format!("alarm: {}\n", view::alarm_line(alarm))).collect();
        if status.alarms.total > mentioned.len()
            && (is_cut || !untold.is_empty() || self.console.is_terminal())
        {
            text += &format!("{} standing: foil status\n", view::count(status.alarms.total, "alarm"));
        }
        record_if(reply::try_complain(&text).is_ok());
    }
}
