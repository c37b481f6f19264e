//! Logins to AWS and Google Cloud. They give access to far more than a model, so an engine gets one only when its
//! CLI is set to use that cloud, and then only the narrowest one.

use std::collections::BTreeSet;
use std::path::Path;

use super::settings::{LoginStore, SettingsReader, UnreadableSettings, read_json, read_text};

const AWS_ENDPOINT: &str = "AWS_REGION AWS_DEFAULT_REGION AWS_CA_BUNDLE AWS_ENDPOINT_URL* AWS_USE_*";
const AWS_LOGIN: &str = "AWS_PROFILE AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_ROLE_* \
                         AWS_WEB_IDENTITY_TOKEN_FILE AWS_CONTAINER_* AWS_EC2_METADATA_*";

/// One profile, with those that it builds on, goes into the private folder's `.aws`.
pub(crate) fn add_aws_login(
    reader: &mut SettingsReader,
    profile: Option<&str>,
) -> Result<(), UnreadableSettings> {
    reader.pass(AWS_ENDPOINT);
    if reader.variable("AWS_BEARER_TOKEN_BEDROCK").is_some() {
        reader.pass("AWS_BEARER_TOKEN_BEDROCK");
        return Ok(());
    }
    reader.pass(AWS_LOGIN);
    let (folder, profile) = (reader.home.join(".aws"), profile.or(reader.variable("AWS_PROFILE")));
    let read = |variable, name| read_text(&reader.path(variable).unwrap_or_else(|| folder.join(name)));
    let config = read("AWS_CONFIG_FILE", "config")?;
    let credentials = match (profile, reader.variable("AWS_ACCESS_KEY_ID")) {
        (None, Some(_)) => String::new(),
        _ => read("AWS_SHARED_CREDENTIALS_FILE", "credentials")?,
    };
    let [config, credentials] = only_profile([&config, &credentials], profile.unwrap_or("default"));
    for entry in std::fs::read_dir(folder.join("sso/cache")).into_iter().flatten().flatten() {
        let session = read_json(&entry.path()).unwrap_or_default();
        if values(&config, "sso_start_url").any(|url| session["startUrl"] == url) {
            let copy = Path::new(".aws/sso/cache").join(entry.file_name());
            reader.settings.logins.push((copy, LoginStore::File(entry.path())));
        }
    }
    reader.settings.readable.extend(values(&config, "web_identity_token_file").map(Into::into));
    reader.add_file(".aws/config", config);
    reader.add_file(".aws/credentials", credentials);
    Ok(())
}

/// Application default credentials, which no refresh rewrites.
pub(crate) fn add_google_cloud_login(reader: &mut SettingsReader) {
    const FILE: &str = "GOOGLE_APPLICATION_CREDENTIALS";
    reader
        .pass("GCLOUD_PROJECT GOOGLE_CLOUD_PROJECT* GOOGLE_CLOUD_QUOTA_PROJECT GOOGLE_CLOUD_UNIVERSE_DOMAIN");
    let gcloud = reader.path("CLOUDSDK_CONFIG").unwrap_or_else(|| reader.home.join(".config/gcloud"));
    let default = Some(gcloud.join("application_default_credentials.json")).filter(|file| file.is_file());
    let file = reader.path(FILE).or(default);
    reader.settings.variables.extend(file.map(|file| (FILE.into(), file.to_string_lossy().into_owned())));
}

/// The sections of AWS's two files that one profile needs, as they were written.
fn only_profile(files: [&str; 2], profile: &str) -> [String; 2] {
    let mut wanted = BTreeSet::from([profile.to_owned()]);
    loop {
        let kept = files.map(|text| sections(text, &wanted));
        let (both, known) = (kept.concat(), wanted.len());
        for (key, kind) in
            [("source_profile", ""), ("sso_session", "sso-session "), ("services", "services ")]
        {
            wanted.extend(values(&both, key).map(|name| format!("{kind}{name}")));
        }
        if wanted.len() == known {
            return kept;
        }
    }
}

fn sections(text: &str, wanted: &BTreeSet<String>) -> String {
    let mut is_wanted = false;
    let kept = text.lines().filter(|line| {
        if let Some((header, _)) = line.trim().strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            let name = header.trim().strip_prefix("profile ").unwrap_or(header);
            is_wanted = wanted.contains(name.trim().trim_matches('"'));
        }
        is_wanted
    });
    kept.flat_map(|line| [line, "\n"]).collect()
}

fn values<'a>(text: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    let settings = text.lines().filter_map(|line| line.split_once('='));
    settings.filter(move |(name, _)| name.trim() == key).map(|(_, value)| value.trim())
}
