//! The commands. Each is a struct of arguments, with a method that returns a [`Reply`] of its output type.
//!
//! A command is registered below, and has its help group and examples in `src/manual/examples.txt`.

/// Defines a clap subcommand enum from lines of `Name(Args) => method`, with its dispatch and its schemas.
/// For a nested group, the method is `dispatch`.
macro_rules! commands {
    ($group:ident: $($(#[$attribute:meta])* $name:ident($args:ty) => $method:ident,)+) => {
        #[derive(clap::Subcommand)]
        // Only the command that runs is built. A doc comment on a struct of arguments would then replace its help.
        #[command(defer = true)]
        #[allow(clippy::large_enum_variant)]
        pub enum $group {
            $($(#[$attribute])* $name($args),)+
        }

        impl $group {
            pub fn dispatch(&self, context: &Context) -> Result<Reply> {
                Ok(match self {
                    $(Self::$name(args) => $crate::commands::erase(args.$method(context)?, context),)+
                })
            }

            /// The schema of the command that `words` names.
            pub fn schema(words: &[&str]) -> Option<schemars::Schema> {
                let (first, rest) = words.split_first()?;
                $(if first.replace('-', "") == stringify!($name).to_lowercase() {
                    return commands!(@schema $args, $method, rest);
                })+
                None
            }
        }
    };
    (@schema $args:ty, dispatch, $rest:ident) => { <$args>::schema($rest) };
    (@schema $args:ty, $method:ident, $rest:ident) => {
        $crate::commands::output_schema(<$args>::$method).filter(|_| $rest.is_empty())
    };
}

mod agent;
mod answer;
mod ask;
mod audit;
mod backup;
mod board;
mod claim;
mod drift;
mod drill;
mod engine;
mod health;
pub mod hook;
mod inbox;
mod init;
mod land;
mod log;
mod manual;
mod notary;
mod order;
mod policy;
mod prelude;
mod prime;
mod prove;
mod read;
mod remote;
mod run;
mod schema;
mod send;
mod setup;
mod show;
mod start;
mod status;
mod step;
mod submit;
mod trial;
mod verify;
mod wait;
mod watch;

use serde_json::{Value, json};

use self::prelude::*;

commands! {
    Command:

    /// Check whether a change is proven by its tests
    Prove(prove::Prove) => run,
    /// Watch false claims being caught, in a scratch repository
    Drill(drill::Drill) => run,
    /// Start a ledger in this repository
    Init(init::Init) => run,
    /// Show alarms and the work in flight
    Status(status::Status) => run,
    /// Serve a live, read-only page of alarms, work and agents
    Board(board::Board) => run,

    /// File work orders from Markdown
    Order(order::Order) => run,
    /// File an order and claim it, in one command
    Start(start::Start) => run,
    /// List the orders that can be claimed now
    Ready(claim::Ready) => run,
    /// Claim an order
    Claim(claim::Claim) => run,
    /// Show what the gate would find in the working tree, without recording it
    Check(submit::Check) => run,
    /// Submit a commit to the gate, which decides whether the order is done
    Submit(submit::Submit) => run,
    /// Evaluate the submitted orders that have no verdict yet
    Gate(submit::Gate) => run,
    /// Pass or fail the commit that you were asked to review
    Review(land::Review) => run,
    /// Merge verified work into the target branch
    Land(land::Land) => run,
    /// Run the checks of landed orders on the target's tip
    Recheck(land::Recheck) => run,
    /// Stop work on an order, and say why
    Halt(step::WithReason) => halt,
    /// Hand an order to another agent
    Route(step::Route) => run,
    /// Put an order back until a blocker is cleared
    Requeue(step::Requeue) => run,
    /// Decline an order or a message
    Refuse(step::WithReason) => refuse,
    /// Cancel an order, or withdraw a request
    Cancel(step::WithReason) => cancel,
    /// Release the claim on an order
    Release(step::OrderId) => release,
    /// Reopen a halted or blocked order
    Resume(step::OrderId) => resume,
    /// Replace an order's text
    Amend(order::Amend) => run,

    /// Send a signed message
    Send(send::Send) => run,
    /// List the messages, orders, reviews and requests waiting for you
    Inbox(inbox::Inbox) => run,
    /// Print a message or an order from the ledger, and record that you read it
    Read(read::Read) => run,
    /// Close a message
    Done(read::Done) => run,
    /// Wait until there is something for you, or until an item changes state
    Wait(wait::Wait) => run,
    /// Import a folder of Markdown messages, marked unverified
    Import(send::Import) => run,

    /// Ask the operator for an approval, or an order's author for more scope
    Ask(ask::Ask) => run,
    /// Approve a request, or the step that halted an order
    Approve(answer::Answer) => approve,
    /// Deny a request, or return a halted order to its worker
    Deny(answer::Answer) => deny,
    /// Exit 0 only if the ledger has an unused approval
    Approved(ask::Approved) => run,
    /// Acknowledge an alarm
    Ack(status::Ack) => run,
    /// Push alarms to a command or a webhook
    Watch(watch::Watch) => run,

    /// Sign a service's replies, and grade agents' reports by those signatures
    #[command(subcommand)]
    Notary(notary::Notary) => dispatch,
    /// Send engines to find and call a service, and grade them by their proofs
    Trial(trial::Trial) => run,
    /// Compare the routes in a site's manifests with the routes that it serves
    Drift(drift::Drift) => run,
    /// Add, assign, list and test the programs that agents run on
    #[command(subcommand)]
    Engine(engine::Engine) => dispatch,
    /// Run agents unattended on ready orders and reviews
    Run(run::Run) => run,

    /// Find made-up reports and untested work in agents' transcripts
    Audit(audit::Audit) => run,
    /// Install hooks and the MCP server for Claude Code, Codex or Gemini CLI
    Setup(setup::Setup) => run,
    /// Handle one hook event from an agent's host, given as JSON on stdin
    Hook(hook::Hook) => run,
    /// Print what an agent needs to know when its session starts
    Prime(prime::Prime) => run,
    /// Serve an agent's commands as MCP tools over stdio
    Mcp(crate::mcp::Mcp) => run,
    /// Print a script that completes commands and flags in your shell
    Completions(manual::Completions) => run,
    /// Print the command reference, or write man pages
    Manual(manual::Manual) => run,
    /// Print the JSON Schema of a command's --json output
    Schema(schema::Schema) => run,

    /// Show an order, message, request or alarm
    Show(show::Show) => run,
    /// List events
    Log(log::Log) => run,
    /// Add, list, bind, rotate and revoke members
    #[command(subcommand)]
    Agent(agent::Agent) => dispatch,
    /// Show or set the team's settings
    #[command(subcommand)]
    Policy(policy::Policy) => dispatch,
    /// Share the ledger through a git remote
    #[command(subcommand)]
    Remote(remote::Remote) => dispatch,
    /// Clone a team's ledger from a git remote, and create a key
    Join(remote::Join) => run,
    /// Fetch the ledger, and push queued events
    Sync(remote::Sync) => run,
    /// Replay the whole ledger and check every signature, or check a pull request
    Verify(verify::Verify) => run,
    /// Fetch what a shared ledger has lost, undo a rewind, and record invalid commits
    Repair(health::Repair) => run,
    /// Copy the ledger, submitted work and the keys to a new private folder
    Backup(backup::Backup) => run,
    /// Restore lost data from a backup, keeping anything newer
    Restore(backup::Restore) => run,
    /// Check that git, the keys, the sandbox and the hooks work on this machine
    Doctor(health::Doctor) => run,
    /// Remove Counterfoil from this repository
    Uninstall(init::Uninstall) => run,
}

impl Command {
    /// Its stdout belongs to its host, so `--json` adds nothing to it.
    pub fn speaks_a_protocol(&self) -> bool {
        matches!(self, Self::Hook(_) | Self::Mcp(_))
    }
}

fn erase<T: Serialize>(reply: Reply<T>, context: &Context) -> Reply {
    reply.map(|output| if context.json { json!(output) } else { Value::Null })
}

fn output_schema<A, T: JsonSchema>(_: fn(&A, &Context) -> Result<Reply<T>>) -> Option<schemars::Schema> {
    crate::schema::of::<T>()
}
