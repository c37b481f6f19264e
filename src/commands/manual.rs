//! `foil completions` and `foil manual`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use clap_complete::Shell;

use super::prelude::*;
use crate::manual::{self, man, reference};

#[derive(clap::Args)]
pub struct Completions {
    /// The shell to generate it for
    shell: Shell,
}

#[derive(Serialize, JsonSchema)]
pub struct Script {
    shell: String,
    script: String,
}

impl Completions {
    pub fn run(&self, _: &Context) -> Result<Reply<Script>> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut manual::commands(), "foil", &mut script);
        let script = String::from_utf8_lossy(&script);
        Ok(Reply::data(Script { shell: self.shell.to_string(), script: script.to_string() }, script))
    }
}

#[derive(clap::Args)]
pub struct Manual {
    /// Write a man page for each command into DIR instead
    #[arg(long, value_name = "DIR")]
    man: Option<PathBuf>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Pages {
    Reference { markdown: String },
    Man { files: Vec<String> },
}

impl Manual {
    pub fn run(&self, context: &Context) -> Result<Reply<Pages>> {
        let Some(dir) = &self.man else {
            let page = reference::markdown();
            return Ok(Reply::data(Pages::Reference { markdown: page.clone() }, page));
        };
        let files = write_pages(&context.dir.join(dir)).map_err(|error| {
            Error::caused_by(
                ErrorCode::UnwritableFile,
                format!("cannot write man pages in {}", dir.display()),
                error,
            )
        })?;
        let text = format!("wrote {} in {}", count(files.len(), "man page"), dir.display());
        Ok(Reply::new(Pages::Man { files }, text))
    }
}

fn write_pages(dir: &Path) -> io::Result<Vec<String>> {
    fs::create_dir_all(dir)?;
    man::pages()?.into_iter().map(|(name, page)| fs::write(dir.join(&name), page).map(|()| name)).collect()
}
