//! Hosts and engine presets as command-line values.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use counterfoil_hosts::{HOSTS, Host, Preset};

pub fn host_parser() -> impl TypedValueParser<Value = &'static Host> {
    PossibleValuesParser::new(HOSTS.iter().map(|host| host.name))
        .try_map(|name| counterfoil_hosts::find(&name).ok_or("unknown host"))
}

pub fn preset_parser() -> impl TypedValueParser<Value = Preset> {
    PossibleValuesParser::new(Preset::all().map(Preset::name))
        .try_map(|name| Preset::find(&name).ok_or("unknown preset"))
}
