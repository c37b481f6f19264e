//! Keeps Java, Maven and Gradle working once the home folder has moved.

use std::fs;

use roxmltree::{Document, Node};

use super::home::Home;
use super::scrub;
use crate::Error;
use crate::user_env::{UserEnv, Variables};

/// The elements of Maven's settings that configure where packages come from. Credentials and properties are not among them.
#[rustfmt::skip]
const KEPT: &[&str] = &[
    "activation", "active", "activeByDefault", "activeProfile", "activeProfiles", "blocked", "enabled", "host", "id",
    "layout", "mirror", "mirrorOf", "mirrors", "nonProxyHosts", "pluginGroup", "pluginGroups", "pluginRepositories",
    "pluginRepository", "port", "profile", "profiles", "protocol", "proxies", "proxy", "releases", "repositories",
    "repository", "settings", "snapshots", "url",
];

pub(super) fn configure(user: &UserEnv, home: &Home, variables: &mut Variables) -> Result<(), Error> {
    // The JVM takes its home from the passwd entry and not from HOME, and ignores TMPDIR.
    let options = [("user.home", home.folder("")?), ("java.io.tmpdir", home.temporary()?)];
    let options = options.map(|(name, folder)| format!("-D{name}=\"{}\"", folder.display()));
    variables.insert("JAVA_TOOL_OPTIONS".into(), options.join(" ").into());
    let settings = user.in_home(".m2/settings.xml").and_then(|file| fs::read_to_string(file).ok());
    let settings = settings.as_deref().and_then(|text| Document::parse(text).ok());
    home.set(".m2/settings.xml", settings.map(|document| filtered(document.root_element())).as_deref())
}

fn filtered(element: Node) -> String {
    let name = element.tag_name().name();
    if !KEPT.contains(&name) {
        return String::new();
    }
    let content = element.children().map(|child| match child.text().filter(|_| child.is_text()) {
        Some(text) => scrub::without_userinfo(text.trim()).replace('&', "&amp;").replace('<', "&lt;"),
        None => filtered(child),
    });
    format!("<{name}>{}</{name}>", content.collect::<String>())
}
