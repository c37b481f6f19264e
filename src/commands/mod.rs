//! The commands. Each is an arguments struct, and a function that turns it into a [`Reply`].
//!
//! Each also has its group and examples in `src/manual/examples.txt`, and its JSON described in `schemas/`.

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
mod inbox;
mod init;
mod land;
mod log;
mod manual;
mod notary;
mod order;
mod policy;
pub mod prime;
mod prove;
mod read;
mod remote;
mod run;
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

use counterfoil_model::error::{ErrorCode, Result};

use crate::context::Context;
use crate::reply::Reply;

#[derive(clap::Subcommand)]
// Only the command that runs is built. A doc comment on a struct of arguments would then replace its help.
#[command(defer = true)]
pub enum Command {
    /// Say whether a change is proven by its tests; needs no set-up
    Prove(prove::Prove),
    /// Watch false claims being caught, in a scratch repository
    Drill(drill::Drill),
    /// Start a ledger in this repository
    Init(init::Init),
    /// Show alarms and the work in flight
    Status(status::Status),
    /// Serve a live, read-only page of alarms, work and agents
    Board(board::Board),

    /// File work orders from Markdown
    Order(order::Order),
    /// File an order and claim it, in one line
    Start(start::Start),
    /// List the orders that can be claimed now
    Ready(claim::Ready),
    /// Take an order on
    Claim(claim::Claim),
    /// Show what the gate would find in the working tree; records nothing
    Check(submit::Check),
    /// Hand a commit to the gate, which alone says that an order is done
    Submit(submit::Submit),
    /// Give a verdict on submitted orders that have none
    Gate(submit::Gate),
    /// Pass or fail the commit that you were asked to review
    Review(land::Review),
    /// Bring verified work onto the target branch
    Land(land::Land),
    /// Run the checks of landed orders on the target's tip
    Recheck(land::Recheck),
    /// Stop work on an order, and say why
    Halt(step::Noted),
    /// Hand an order to another agent
    Route(step::Route),
    /// Put an order back until a blocker is cleared
    Requeue(step::Requeue),
    /// Turn down an order or a message
    Refuse(step::Noted),
    /// End an order, or withdraw a request
    Cancel(step::Noted),
    /// Free an order from its claim
    Release(step::Plain),
    /// Reopen a halted or blocked order
    Resume(step::Plain),
    /// Replace an order's text
    Amend(order::Amend),

    /// Send a signed message
    Send(send::Send),
    /// List the messages, orders, reviews and requests that wait for you
    Inbox(inbox::Inbox),
    /// Print a message or an order from the ledger, and record that you read it
    Read(read::Read),
    /// Close a message
    Done(read::Done),
    /// Sleep until there is something for you, or until an item moves
    Wait(wait::Wait),
    /// Bring in a hand-kept mailbox, marked unverified
    Import(send::Import),

    /// Ask the operator for an approval, or an order's author for more scope
    Ask(ask::Ask),
    /// Approve a request, or a halted order's one step
    Approve(answer::Answer),
    /// Deny a request, or return a halted order to its worker
    Deny(answer::Answer),
    /// Exit 0 only if the ledger holds an unused approval
    Approved(ask::Approved),
    /// Acknowledge an alarm
    Ack(status::Ack),
    /// Push alarms to a command or a webhook
    Watch(watch::Watch),

    /// Sign a service's replies, and grade agents' reports by those signatures
    #[command(subcommand)]
    Notary(notary::Notary),
    /// Send engines to find and call a service, and grade them by their proofs
    Trial(trial::Trial),
    /// Compare what a site's manifests tell agents with what it answers
    Drift(drift::Drift),
    /// Add, assign, list and test the programs that agents run on
    #[command(subcommand)]
    Engine(engine::Engine),
    /// Have agents' engines do the ready orders and reviews, unattended
    Run(run::Run),

    /// Find made-up reports and untested work in agents' transcripts; needs no set-up
    Audit(audit::Audit),
    /// Install hooks and the MCP server for Claude Code, Codex or Gemini CLI
    Setup(setup::Setup),
    /// Answer one event of a host, given as JSON on stdin
    Hook {
        /// The agent's host: claude, codex or gemini
        host: String,
        /// Also prove a turn's change as it ends, within this time
        #[arg(long, value_name = "DURATION", num_args = 0..=1, require_equals = true)]
        #[arg(default_missing_value = counterfoil_hooks::DEFAULT_BUDGET)]
        prove: Option<String>,
    },
    /// Print what an agent needs to know when its session starts
    Prime,
    /// Serve an agent's commands as MCP tools over stdio
    Mcp,
    /// Print a script that completes commands and flags in your shell
    Completions(manual::Completions),
    /// Print the reference to every command, or write man pages
    Manual(manual::Manual),
    /// Print the JSON Schema of a command's --json output
    Schema(manual::Schema),

    /// Show an order, message, request or alarm
    Show(show::Show),
    /// List events
    Log(log::Log),
    /// Add, list, bind, rotate and revoke members
    #[command(subcommand)]
    Agent(agent::Agent),
    /// Show or set the team's settings
    #[command(subcommand)]
    Policy(policy::Policy),
    /// Share the ledger through a git remote
    #[command(subcommand)]
    Remote(remote::Remote),
    /// Take a copy of a team's ledger from a git remote, and make a key
    Join(remote::Join),
    /// Fetch the ledger, and push the events that are queued
    Sync,
    /// Replay the whole ledger and check every signature, or check a pull request
    Verify(verify::Verify),
    /// Fetch what a shared ledger has lost, undo a rewind, and account for invalid commits
    Repair,
    /// Copy the ledger, submitted work and the keys to a new private folder
    Backup(backup::Backup),
    /// Put back from a backup what is lost, and keep all that is newer
    Restore(backup::Restore),
    /// Check that this machine can do what the team relies on
    Doctor(health::Doctor),
    /// Take Counterfoil out of this repository
    Uninstall(init::Uninstall),
}

impl Command {
    /// Its stdout belongs to its host, so `--json` adds nothing to it.
    pub fn speaks_a_protocol(&self) -> bool {
        matches!(self, Self::Hook { .. } | Self::Mcp)
    }

    pub fn run(&self, context: &Context) -> Result<Reply> {
        match self.carry_out(context) {
            Err(error) if error.code == ErrorCode::StillQueued && matches!(self, Self::Show(_)) => {
                Ok(crate::view::still_queued(&error))
            }
            result => result.map_err(|error| crate::full_disk::suspect(error, &context.dir)),
        }
    }

    fn carry_out(&self, context: &Context) -> Result<Reply> {
        match self {
            Self::Prove(args) => args.run(context),
            Self::Drill(args) => args.run(context),
            Self::Init(args) => args.run(context),
            Self::Status(args) => args.run(context),
            Self::Board(args) => args.run(context),
            Self::Order(args) => args.run(context),
            Self::Start(args) => args.run(context),
            Self::Ready(args) => args.run(context),
            Self::Claim(args) => args.run(context),
            Self::Check(args) => args.run(context),
            Self::Submit(args) => args.run(context),
            Self::Gate(args) => args.run(context),
            Self::Review(args) => args.run(context),
            Self::Land(args) => args.run(context),
            Self::Recheck(args) => args.run(context),
            Self::Halt(args) => args.halt(context),
            Self::Route(args) => args.run(context),
            Self::Requeue(args) => args.run(context),
            Self::Refuse(args) => args.refuse(context),
            Self::Cancel(args) => args.cancel(context),
            Self::Release(args) => args.release(context),
            Self::Resume(args) => args.resume(context),
            Self::Amend(args) => args.run(context),
            Self::Send(args) => args.run(context),
            Self::Inbox(args) => args.run(context),
            Self::Read(args) => args.run(context),
            Self::Done(args) => args.run(context),
            Self::Wait(args) => args.run(context),
            Self::Import(args) => args.run(context),
            Self::Ask(args) => args.run(context),
            Self::Approve(args) => args.run(context, true),
            Self::Deny(args) => args.run(context, false),
            Self::Approved(args) => args.run(context),
            Self::Ack(args) => args.run(context),
            Self::Watch(args) => args.run(context),
            Self::Notary(args) => args.run(context),
            Self::Trial(args) => args.run(context),
            Self::Drift(args) => args.run(context),
            Self::Engine(args) => args.run(context),
            Self::Run(args) => args.run(context),
            Self::Audit(args) => args.run(context),
            Self::Setup(args) => args.run(context),
            Self::Hook { host, prove } => {
                crate::hook::run(host, prove.as_deref(), Some(&context.dir), context.caller.clone());
                Ok(Reply::default())
            }
            Self::Prime => prime::run(context),
            Self::Mcp => crate::mcp::serve(context).map(|()| Reply::default()),
            Self::Completions(args) => Ok(args.run()),
            Self::Manual(args) => args.run(context),
            Self::Schema(args) => args.run(),
            Self::Show(args) => args.run(context),
            Self::Log(args) => args.run(context),
            Self::Agent(args) => args.run(context),
            Self::Policy(args) => args.run(context),
            Self::Remote(args) => args.run(context),
            Self::Join(args) => args.run(context),
            Self::Sync => remote::sync(context),
            Self::Verify(args) => args.run(context),
            Self::Repair => health::repair(context),
            Self::Backup(args) => args.run(context),
            Self::Restore(args) => args.run(context),
            Self::Doctor(args) => health::doctor(args, context),
            Self::Uninstall(args) => args.run(context),
        }
    }
}
