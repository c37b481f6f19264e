//! `foil send` and `foil import`.

use std::path::PathBuf;

use counterfoil_core::mail;
use counterfoil_core::mail::NewMessage;

use super::prelude::*;
use crate::view::mail::MessageHeader;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("content").required(true).multiple(true))]
pub struct Send {
    /// The recipient
    to: String,
    /// A file that contains the text, or - for stdin
    #[arg(group = "content", conflicts_with = "message")]
    file: Option<PathBuf>,
    /// The text
    #[arg(short, long, value_name = "TEXT", group = "content", allow_hyphen_values = true)]
    message: Option<String>,
    /// The subject [default: the first line]
    #[arg(short, long, value_name = "S", allow_hyphen_values = true)]
    subject: Option<String>,
    /// A file to attach, as it is now. The text and attachments may total 16 MiB
    #[arg(long, value_name = "PATH", group = "content")]
    attach: Vec<PathBuf>,
    /// The message that this answers and closes, or the order that it is about
    #[arg(long, value_name = "ID")]
    reply_to: Option<String>,
    /// For information only: it needs no reply
    #[arg(long)]
    fyi: bool,
}

impl Send {
    pub fn run(&self, context: &Context) -> Result<Reply<MessageHeader>> {
        let session = context.session()?;
        let with_hint = |error: Error| match error.code {
            ErrorCode::UnreadableFile => error.hint("nothing was sent; to give the text itself, use -m TEXT"),
            ErrorCode::NotText => {
                error.hint("nothing was sent; save it as UTF-8, or send it as it is with --attach")
            }
            _ => error,
        };
        let from_file =
            self.file.as_ref().map(|file| input::text(context, file).map_err(with_hint)).transpose()?;
        let new = NewMessage {
            to: &self.to,
            subject: self.subject.as_deref(),
            body: from_file.as_deref().or(self.message.as_deref()).unwrap_or(""),
            attachments: &self.attach,
            reply_to: self.reply_to.as_deref(),
            fyi: self.fyi,
        };
        let message = recorded!(mail::send(session, &new)?);
        let text = format!(
            "sent to {}. Relay this line if they are not waiting:\n{}",
            message.content.to,
            message.pointer()
        );
        Ok(Reply { text, ..view::mail::header(&message) })
    }
}

#[derive(clap::Args)]
pub struct Import {
    /// A folder with inbox/<agent>/*.md, or with message-to-<name>-<topic>-<date>.md
    dir: PathBuf,
    #[command(flatten)]
    listing: Listing,
}

#[derive(Serialize, JsonSchema)]
pub struct Imported {
    imported: usize,
    open: usize,
    /// How many had been imported before
    known: usize,
    /// How many were looked at
    files: usize,
    skipped: Vec<Skipped>,
    skipped_total: usize,
    ids: Vec<Id>,
}

#[derive(Serialize, JsonSchema)]
struct Skipped {
    path: String,
    cause: String,
}

impl Import {
    pub fn run(&self, context: &Context) -> Result<Reply<Imported>> {
        let import = mail::import(context.session()?, &self.dir)?;
        let (new, open) = (import.imported.len(), import.imported.iter().filter(|(_, open)| *open).count());
        let mut text = format!(
            "imported {}, unverified: {open} open; {} imported before; {} looked at\n",
            count(new, "message"),
            import.known,
            count(import.files, "file"),
        );
        let limit = self.listing.limit();
        let listed = || import.skipped.iter().take(limit);
        for (path, cause) in listed() {
            text += &format!("  left behind: {}: {}\n", view::brief(path), one_line(cause, 160));
        }
        let is_empty = new + import.known + import.skipped.len() == 0;
        if is_empty {
            text += "hint: messages are inbox/<agent>/*.md, or message-to-<name>-<topic>-<date>.md\n";
        } else if !import.skipped.is_empty() {
            text += &format!(
                "hint: {} left behind; fix each cause (for a name: foil agent add NAME) and import again\n",
                import.skipped.len()
            );
        }
        let skipped = Vec::from_iter(
            listed().map(|(path, cause)| Skipped { path: path.clone(), cause: one_line(cause, 160) }),
        );
        let exit = if is_empty { 3 } else { u8::from(!skipped.is_empty()) };
        let ids = import.imported.into_iter().take(limit).map(|(id, _)| id).collect();
        let (known, files, skipped_total) = (import.known, import.files, import.skipped.len());
        Ok(Reply::new(Imported { imported: new, open, known, files, skipped, skipped_total, ids }, text)
            .exit(exit))
    }
}
