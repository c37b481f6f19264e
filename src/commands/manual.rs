//! `foil completions`, `foil manual` and `foil schema`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use clap_complete::Shell;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::text::one_line;
use serde_json::json;

use crate::context::Context;
use crate::manual::{self, man, reference, schema};
use crate::reply::Reply;
use crate::view;

#[derive(clap::Args)]
pub struct Completions {
    /// The shell that is to read it
    shell: Shell,
}

impl Completions {
    pub fn run(&self) -> Reply {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut manual::commands(), "foil", &mut script);
        let script = String::from_utf8_lossy(&script);
        Reply::data(json!({ "shell": self.shell.to_string(), "script": script }), script)
    }
}

#[derive(clap::Args)]
pub struct Manual {
    /// Write a man page for each command into DIR instead
    #[arg(long, value_name = "DIR")]
    man: Option<PathBuf>,
}

impl Manual {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let Some(dir) = &self.man else {
            let page = reference::markdown();
            return Ok(Reply::data(json!({ "markdown": page }), page));
        };
        let files = write_pages(&context.dir.join(dir)).map_err(|error| {
            Error::new(
                ErrorCode::UnwritableFile,
                format!("cannot write man pages in {}: {error}", dir.display()),
            )
        })?;
        let text = format!("wrote {} in {}", view::count(files.len(), "man page"), dir.display());
        Ok(Reply::new(json!({ "files": files }), text))
    }
}

fn write_pages(dir: &Path) -> io::Result<Vec<String>> {
    fs::create_dir_all(dir)?;
    man::pages()?.into_iter().map(|(name, page)| fs::write(dir.join(&name), page).map(|()| name)).collect()
}

#[derive(clap::Args)]
pub struct Schema {
    /// A command, such as `agent add`, or `error` [default: list them]
    #[arg(value_name = "COMMAND")]
    words: Vec<String>,
}

impl Schema {
    pub fn run(&self) -> Result<Reply> {
        let command = self.words.join(" ");
        if command.is_empty() {
            let names = schema::names();
            return Ok(Reply::data(json!({ "items": names, "total": names.len() }), names.join("\n")));
        }
        let schema = schema::of(&command).ok_or_else(|| {
            Error::new(ErrorCode::NoSchema, format!("there is no schema for \"{}\"", one_line(&command, 80)))
                .hint("foil schema lists those that there are")
        })?;
        let text = format!("{schema:#}");
        Ok(Reply::data(schema, text))
    }
}
