//! The table that describes one host.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::engine::EngineSpec;
use crate::hook::HookProtocol;
use crate::settings::SettingsLayout;
use crate::tool::ToolKind;
use crate::transcript::{Project, TranscriptFormat};

/// An agent CLI.
#[derive(Debug)]
pub struct Host {
    /// As typed on the command line.
    pub name: &'static str,
    /// The product's name, for messages.
    pub title: &'static str,
    /// Variables that it sets for the commands that its agent runs.
    pub(crate) markers: &'static [&'static str],
    /// Its settings folder, relative to a project or to the user's home.
    pub folder: &'static str,
    /// The variable that moves the user's settings folder.
    pub(crate) home_variable: &'static str,
    /// Whether that variable names the parent of the folder, rather than the folder itself.
    pub(crate) home_variable_is_parent: bool,
    /// Its built-in tools. Unlisted ones are [`ToolKind::Other`].
    pub(crate) tools: &'static [(ToolKind, &'static [&'static str])],
    pub settings: SettingsLayout,
    pub hooks: HookProtocol,
    /// Without one, hooks check only the reply that they are given.
    pub transcripts: Option<TranscriptFormat>,
    /// Without one, the host is not an engine preset.
    pub(crate) engine: Option<EngineSpec>,
}

impl Host {
    pub fn user_folder(&self) -> PathBuf {
        match std::env::var_os(self.home_variable).filter(|path| !path.is_empty()).map(PathBuf::from) {
            Some(parent) if self.home_variable_is_parent => parent.join(self.folder),
            Some(folder) => folder,
            None => std::env::home_dir().unwrap_or_else(|| "/".into()).join(self.folder),
        }
    }

    /// The settings folder of a project or, with None, of the user.
    pub fn settings_folder(&self, project: Option<&Path>) -> PathBuf {
        project.map_or_else(|| self.user_folder(), |root| root.join(self.folder))
    }

    /// The transcripts in `user_folder` of the sessions that started in `project` (an absolute path) or below it.
    pub fn find_transcripts(&self, user_folder: &Path, project: &Path) -> Vec<PathBuf> {
        let find = |format: &TranscriptFormat| (format.find)(user_folder, &Project::new(project));
        self.transcripts.iter().flat_map(find).collect()
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}
