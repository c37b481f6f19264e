//! Stdio for the MCP server, which records what was read once a call's response is written.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use rmcp::RoleServer;
use rmcp::model::{JsonRpcMessage, RequestId};
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{Stdin, Stdout};

use crate::print;
use crate::stdio::check_writable;

type Record = Box<dyn FnOnce() + Send>;

/// What is to be recorded for each answer that has yet to be written.
#[derive(Clone, Default)]
pub struct Pending {
    records: Arc<Mutex<HashMap<RequestId, Record>>>,
    sending: Arc<tokio::sync::Mutex<()>>,
}

impl Pending {
    pub fn add(&self, id: RequestId, record: Record) {
        self.records.lock().unwrap_or_else(PoisonError::into_inner).insert(id, record);
    }

    /// A client that has an answer may call again at once, and must find its reads recorded.
    pub async fn settled(&self) {
        drop(self.sending.lock().await);
    }
}

pub struct Stdio {
    inner: AsyncRwTransport<RoleServer, Stdin, Stdout>,
    pending: Pending,
}

impl Stdio {
    pub fn new(pending: Pending) -> Self {
        Self { inner: AsyncRwTransport::new_server(tokio::io::stdin(), tokio::io::stdout()), pending }
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        item: TxJsonRpcMessage<RoleServer>,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let record = match &item {
            JsonRpcMessage::Response(response) => {
                self.pending.records.lock().unwrap_or_else(PoisonError::into_inner).remove(&response.id)
            }
            _ => None,
        };
        let (sending, sent) = (self.pending.sending.clone(), self.inner.send(item));
        async move {
            let _sending = sending.lock().await;
            sent.await
                .and_then(|()| check_writable(io::stdout()))
                .inspect_err(|error| print::note_written(Err(error.kind().into())))?;
            if let Some(record) = record {
                tokio::task::spawn_blocking(record).await?;
            }
            Ok(())
        }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        self.inner.receive().await
    }

    async fn close(&mut self) -> io::Result<()> {
        self.pending.settled().await;
        self.inner.close().await
    }
}
