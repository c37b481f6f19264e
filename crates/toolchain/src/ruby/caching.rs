//! The manifests, commands and logins of Bundler and RSpec.

use crate::caching::Caching;

pub(super) static CACHING: Caching = Caching {
    manifests: "Gemfile Gemfile.lock *.gemspec .ruby-version",
    runners: &["bundle exec rspec"],
    options: "-e",
    compilers: "",
    installers: "bundle gem",
    logins: "~/.bundle/config BUNDLE_*__*",
};
