//! `foil mcp`: an agent's commands as tools, over stdio. Each call runs the same code as the CLI.
//!
//! The server counts as an agent's host, so nothing in it can act as the operator.

mod tools;
mod transport;

use std::path::PathBuf;

use clap::Parser;
use counterfoil_ledger::session::DeferredWrites;
use counterfoil_local::Caller;
use counterfoil_model::error::{Cause, Error, ErrorCode, Result};
use counterfoil_model::text::terminal;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

use self::tools::{Line, TOOLS};
use self::transport::{Pending, Stdio};
use crate::context::Context;
use crate::reply::Reply;
use crate::{print, reply};

#[derive(Clone)]
struct Server {
    dir: PathBuf,
    caller: Caller,
    pending: Pending,
}

#[derive(clap::Args)]
pub struct Mcp;

impl Mcp {
    pub fn run(&self, context: &Context) -> Result<Reply<()>> {
        serve(context).map(|()| Reply::empty())
    }
}

fn serve(context: &Context) -> Result<()> {
    let caller = Caller { host: Some("foil mcp"), idempotency_key: None, ..context.caller.clone() };
    let pending = Pending::default();
    let server = Server { dir: context.dir.clone(), caller, pending: pending.clone() };
    let failed = |error: Cause| Error::caused_by(ErrorCode::McpFailed, "the MCP server stopped", error);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .map_err(|error| failed(error.into()))?;
    let served = runtime.block_on(async {
        match server.serve(Stdio::new(pending)).await {
            Ok(running) => running.waiting().await.map(drop).map_err(|error| failed(error.into())),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(failed(error.into())),
        }
    });
    // A `wait` whose client has gone would keep the process alive.
    runtime.shutdown_background();
    served
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("counterfoil", env!("CARGO_PKG_VERSION")))
            .with_instructions("The team's signed ledger. Only what it records has happened. A hint \"foil X\" means tool X.")
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = TOOLS.iter().map(|tool| {
            let listed = Tool::new(tool.name, tool.about, tool.schema());
            if tool.is_read_only {
                listed.with_annotations(ToolAnnotations::new().read_only(true))
            } else {
                listed
            }
        });
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        request: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = TOOLS.iter().find(|tool| tool.name == call.name);
        let tool =
            tool.ok_or_else(|| ErrorData::invalid_params(format!("there is no tool {}", call.name), None))?;
        let (server, line) = (self.clone(), tool.line(&call.arguments.unwrap_or_default()));
        self.pending.settled().await;
        let ran = tokio::task::spawn_blocking(move || line.and_then(|line| server.run(line, &request))).await;
        let content = |text: String| vec![ContentBlock::text(terminal(text.trim_end()))];
        Ok(match ran.map_err(|error| ErrorData::internal_error(error.to_string(), None))? {
            Ok(text) => CallToolResult::success(content(text)),
            Err(text) => CallToolResult::error(content(text)),
        }
        .into())
    }
}

impl Server {
    fn record(&self, deferred: DeferredWrites) {
        let context = Context::without_terminal(self.dir.clone(), self.caller.clone(), Vec::new());
        if let Err(error) = context.session_offline().and_then(|session| session.run_deferred(deferred)) {
            print::stderr(&reply::error_text(&error));
        }
        context.finish();
    }

    /// The command's text, as an error unless it exited 0 or only ran out of time to wait.
    fn run(
        &self,
        Line { args, stdin }: Line,
        request: &RequestContext<RoleServer>,
    ) -> Result<String, String> {
        let cli = crate::Cli::try_parse_from(["foil".to_owned()].iter().chain(&args))
            .map_err(|error| error.render().to_string())?;
        let mut context =
            Context::without_terminal(self.dir.clone(), self.caller.clone(), stdin.into_bytes());
        let result = crate::run(&cli.command, &mut context);
        let deferred = context.take_deferred();
        context.finish();
        let reply = result.map_err(|error| reply::error_text(&error))?;
        // Nobody reads the answer to a call that was cancelled.
        if !deferred.is_empty() && !request.ct.is_cancelled() {
            let server = self.clone();
            self.pending.add(request.id.clone(), Box::new(move || server.record(deferred)));
        }
        let warnings: String = reply.warnings.iter().map(|warning| format!("warning: {warning}\n")).collect();
        let is_fine = reply.exit == 0 || reply.is_timeout;
        if is_fine { Ok(warnings + &reply.text) } else { Err(warnings + &reply.text) }
    }
}
