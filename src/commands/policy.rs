//! `foil policy`.

use std::collections::BTreeMap;

use counterfoil_core::members;
use counterfoil_model::policy::{self, SETTINGS};

use super::prelude::*;

commands! {
    Policy:

    /// List every setting with its value
    Show(Show) => run,
    /// Change a setting. The value `default` resets it
    Set(Set) => run,
}

#[derive(clap::Args)]
pub struct Set {
    /// A setting that foil policy show lists
    key: String,
    /// Its new value
    #[arg(allow_hyphen_values = true)]
    value: String,
}

#[derive(Serialize, JsonSchema)]
pub struct NewValue {
    key: String,
    value: String,
}

impl Set {
    fn run(&self, context: &Context) -> Result<Reply<NewValue>> {
        let session = context.session()?;
        let (key, value) = members::set_policy(session, policy::Setting::find(&self.key)?, &self.value)?;
        let text = format!("{key} = {}", one_line(&value, 500));
        Ok(Reply::new(NewValue { key, value }, text))
    }
}

#[derive(clap::Args)]
pub struct Show;

#[derive(Serialize, JsonSchema)]
pub struct Settings {
    /// Every setting, as it is typed
    policy: BTreeMap<String, String>,
    /// The settings that are lists, split
    lists: BTreeMap<&'static str, Vec<String>>,
}

impl Show {
    fn run(&self, context: &Context) -> Result<Reply<Settings>> {
        let (policy, mut values, mut text) =
            (context.session()?.team()?.policy, BTreeMap::new(), String::new());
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
        .map(|(setting, list)| (setting.key, list));
        Ok(Reply::new(Settings { policy: values, lists: lists.into() }, text))
    }
}
