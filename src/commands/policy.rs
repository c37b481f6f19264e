//! `foil policy`.

use counterfoil_core::members;
use counterfoil_model::error::Result;
use counterfoil_model::policy::{self, SETTINGS};
use counterfoil_model::text::one_line;
use serde_json::{Map, json};

use crate::context::Context;
use crate::reply::Reply;

#[derive(clap::Subcommand)]
pub enum Policy {
    /// List every setting with its value
    Show,
    /// Change a setting. The value `default` puts it back
    Set {
        /// A setting that foil policy show lists
        key: String,
        /// Its new value
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
}

impl Policy {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let session = context.session()?;
        if let Self::Set { key, value } = self {
            let (key, value) = members::set_policy(session, policy::Setting::find(key)?, value)?;
            return Ok(Reply::new(
                json!({ "key": key, "value": value }),
                format!("{key} = {}", one_line(&value, 500)),
            ));
        }
        let (policy, mut values, mut text) = (session.team()?.policy, Map::new(), String::new());
        for setting in SETTINGS {
            let (key, value) = (setting.key, policy.text(setting));
            text += &format!("{:40}  # {}\n", format!("{key} = {}", one_line(value, 500)), setting.about);
            values.insert(key.into(), value.into());
        }
        for (key, value) in policy.unknown() {
            let line = format!("{} = {}", one_line(key, 60), one_line(value, 500));
            text += &format!("{line:40}  # unknown to this version, and without effect here\n");
            values.insert(key.clone(), value.as_str().into());
        }
        let lists = [
            (policy::CACHE, policy.cache()),
            (policy::ENV, policy.env()),
            (policy::READABLE, policy.readable()),
            (policy::PROTECT, policy.protect()),
            (policy::ALWAYS_IN_SCOPE, policy.always_in_scope()),
        ]
        .map(|(setting, list)| (setting.key.to_owned(), json!(list)));
        Ok(Reply::new(json!({ "policy": values, "lists": Map::from_iter(lists) }), text))
    }
}
