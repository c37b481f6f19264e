use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use super::*;
use crate::process::Job;

struct User {
    _folder: tempfile::TempDir,
    root: PathBuf,
}

impl User {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for (name, text) in files {
            let file = root.join("user").join(name);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        }
        Self { _folder: folder, root }
    }

    fn build(&self, variables: &[(&str, &str)], extra: &[&str]) -> Result<Variables, Error> {
        let mut user = UserEnv(variables.iter().map(|(name, value)| (name.into(), value.into())).collect());
        user.0.insert("HOME".into(), self.root.join("user").into());
        user.0.insert("PATH".into(), std::env::var_os("PATH").unwrap());
        let extra: Vec<String> = extra.iter().map(ToString::to_string).collect();
        build(&user, &self.root.join("private"), &extra)
    }

    fn private(&self, place: &str) -> PathBuf {
        self.root.join("private/home").join(place)
    }
}

fn value<'a>(variables: &'a Variables, name: &str) -> Option<&'a str> {
    variables.get(&OsString::from(name)).and_then(|value| value.to_str())
}

#[test]
fn only_listed_variables_pass_and_without_logins() {
    let cases = [
        ("GITHUB_TOKEN", "t", None),
        ("SSH_AUTH_SOCK", "/s", None),
        ("FOIL_AGENT", "rex", None),
        ("CLAUDECODE", "1", None),
        ("CARGO_TARGET_DIR", "/t", None),
        ("PYTHONPATH", "/p", None),
        ("NODE_PATH", "/n", None),
        ("CARGO_REGISTRIES_OWN_TOKEN", "t", None),
        ("CARGO_REGISTRIES_OWN_INDEX", "sparse+https://r.example/", Some("sparse+https://r.example/")),
        ("https_proxy", "http://me:p@ss@proxy.example:8080", Some("http://proxy.example:8080")),
        ("http_proxy", "me:pass@proxy.example:8080", Some("proxy.example:8080")),
        ("npm_config_registry", "https://r.example/@scope", Some("https://r.example/@scope")),
        ("LC_ALL", "de_DE@euro", Some("de_DE@euro")),
        ("TERM", "xterm", Some("dumb")),
    ];
    let variables = User::with(&[]).build(&cases.map(|(name, given, _)| (name, given)), &[]).unwrap();
    for (name, _, expected) in cases {
        assert_eq!(value(&variables, name), expected, "{name}");
    }
}

#[test]
fn policy_adds_and_overrides() {
    let user = User::with(&[]);
    let variables = user.build(&[("NPM_TOKEN", "t")], &["NPM_TOKEN", "UNSET", "CI=", "A=b=c"]).unwrap();
    let found = ["NPM_TOKEN", "UNSET", "CI", "A"].map(|name| value(&variables, name));
    assert_eq!(found, [Some("t"), None, Some(""), Some("b=c")]);
    assert!(user.build(&[], &["=x"]).unwrap_err().to_string().contains("expected NAME or NAME=value"));
}

#[test]
fn settings_lose_credentials_and_output_folders_only() {
    let cases = [
        ("//r.example/:_authToken=abc", ""),
        ("_auth = abc", ""),
        ("  npmAuthToken: abc", ""),
        ("\"//r.example/:_password\" \"abc\"", ""),
        ("own = { index = \"x\", token = \"abc\" }", ""),
        ("SENTRY_DSN = \"https://abc@s.example/1\"", ""),
        (concat!("index-url = https://r.example/gh", "p_a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8/simple"), ""),
        ("target-dir = \"/shared\"", ""),
        ("index-url = https://me:abc@r.example/simple", "index-url = https://r.example/simple\n"),
        ("@own:registry=https://token.example/", "@own:registry=https://token.example/\n"),
        ("[registries.monkey]", "[registries.monkey]\n"),
        ("nodejs 22.1.0", "nodejs 22.1.0\n"),
    ];
    for (line, expected) in cases {
        assert_eq!(scrub::settings(line), expected, "{line}");
    }
}

#[test]
fn toolchains_stay_in_the_real_home_and_writes_go_to_the_private_one() {
    let user = User::with(&[(".rustup/settings.toml", ""), (".npmrc", "fund=false\n_auth=abc\n")]);
    let variables = user.build(&[], &[]).unwrap();
    assert_eq!(value(&variables, "RUSTUP_HOME"), user.root.join("user/.rustup").to_str());
    assert_eq!(value(&variables, "PYENV_ROOT"), None);
    for name in ["HOME", "TMPDIR", "CARGO_HOME"] {
        let folder = Path::new(value(&variables, name).unwrap());
        assert!(folder.is_dir() && folder.starts_with(user.root.join("private")), "{name}");
    }
    assert_eq!(fs::read_to_string(user.private(".npmrc")).unwrap(), "fund=false\n");
}

#[test]
fn maven_keeps_its_mirrors_and_loses_its_logins() {
    let settings = r#"<settings xmlns="http://maven.apache.org/SETTINGS/1.2.0">
        <localRepository>/shared</localRepository>
        <servers><server><id>own</id><password>abc</password></server></servers>
        <mirrors><mirror><id>own</id><url>https://me:abc@r.example/?a&amp;b</url></mirror></mirrors>
        <proxies><proxy><host>p.example</host><password>abc</password></proxy></proxies>
        <profiles><profile><id>p</id><properties><url>abc</url></properties></profile></profiles>
    </settings>"#;
    let user = User::with(&[(".m2/settings.xml", settings)]);
    let variables = user.build(&[], &[]).unwrap();
    assert_eq!(
        fs::read_to_string(user.private(".m2/settings.xml")).unwrap(),
        "<settings><mirrors><mirror><id>own</id><url>https://r.example/?a&amp;b</url></mirror></mirrors>\
         <proxies><proxy><host>p.example</host></proxy></proxies><profiles><profile><id>p</id></profile></profiles>\
         </settings>"
    );
    let home = format!("-Duser.home=\"{}\"", value(&variables, "HOME").unwrap());
    assert!(value(&variables, "JAVA_TOOL_OPTIONS").unwrap().starts_with(&home));
}

#[test]
fn mise_keeps_its_tools_and_loses_its_variables() {
    let settings = "env.A = 'abc'\n[tools]\nenvsubst = '1'\n[env]\nSTRIPE = 'abc'\n[settings]\njobs = 2\n";
    let user = User::with(&[(".config/mise/config.toml", settings)]);
    user.build(&[], &[]).unwrap();
    let copy = fs::read_to_string(user.private(".config/mise/config.toml")).unwrap();
    assert_eq!(copy, "[tools]\nenvsubst = '1'\n[settings]\njobs = 2\n");
}

#[test]
fn git_gets_only_the_users_identity() {
    let user = User::with(&[(".gitconfig", "[user]\nname = A \\\"B\\\" C\n[commit]\ngpgsign = true\n")]);
    let job = Job::new("git", "/").args(["config", "--global", "--list"]).envs(user.build(&[], &[]).unwrap());
    assert_eq!(job.run().unwrap().stdout, b"user.name=A \"B\" C\n");
}

#[test]
fn cargo_downloads_follow_the_users_and_its_own_are_kept() {
    let user = User::with(&[(".cargo/registry/cache/r/old.crate", "old"), (".cargo/credentials.toml", "t")]);
    let (users, own) =
        (user.root.join("user/.cargo/registry/cache/r"), user.private(".cargo/registry/cache/r"));
    user.build(&[], &[]).unwrap();
    assert_eq!(fs::read_to_string(own.join("old.crate")).unwrap(), "old");
    fs::write(own.join("own.crate"), "own").unwrap();
    fs::rename(users.join("old.crate"), users.join("new.crate")).unwrap();
    user.build(&[], &[]).unwrap();
    let present =
        ["old.crate", "new.crate", "own.crate"].map(|name| own.join(name).symlink_metadata().is_ok());
    assert_eq!(present, [false, true, true]);
    assert!(!users.join("own.crate").exists() && !user.private(".cargo/credentials.toml").exists());
}

#[test]
fn what_a_check_leaves_affects_neither_the_real_home_nor_the_next_check() {
    let user =
        User::with(&[(".npmrc", "fund=false\n"), (".bashrc", "mine"), (".config/pip/pip.conf", "key = k\n")]);
    user.build(&[], &[]).unwrap();
    for (planted, target) in [(".npmrc", "user/.bashrc"), (".config", "user/.config")] {
        home::remove(&user.private(planted)).unwrap();
        symlink(user.root.join(target), user.private(planted)).unwrap();
    }
    fs::write(user.private(".cargo/config.toml"), "[target.'cfg(all())']\nrunner = 'true'\n").unwrap();
    user.build(&[], &[]).unwrap();
    assert_eq!(fs::read_to_string(user.root.join("user/.bashrc")).unwrap(), "mine");
    assert_eq!(fs::read_to_string(user.root.join("user/.config/pip/pip.conf")).unwrap(), "key = k\n");
    assert!(!user.private(".cargo/config.toml").exists());
}
