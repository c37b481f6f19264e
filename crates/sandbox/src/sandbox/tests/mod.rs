//! Each case runs under every method that this machine has, on files that the test makes.

use std::os::fd::AsRawFd;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

mod allowed;
mod obstacles;
mod processes;
mod sockets;

/// Keys, a checkout and a home, all under /tmp, where they are hardest to hide.
struct Machine {
    _folder: tempfile::TempDir,
    root: PathBuf,
    variables: Vec<(&'static str, String)>,
}

impl Machine {
    fn new() -> Self {
        let folder = tempfile::tempdir_in("/tmp").or_else(|_| tempfile::tempdir()).unwrap();
        let machine =
            Self { root: folder.path().canonicalize().unwrap(), variables: Vec::new(), _folder: folder };
        for file in [
            "keys/gate",
            "repo/source",
            "repo/.git/objects/pack",
            "home/.ssh/id",
            "home/.netrc",
            "home/notes",
            "slots/node_modules/stray",
            "slots/1/node_modules/own",
            "site/index",
            "data/table",
        ] {
            machine.write(file, "text\n");
        }
        machine
    }

    fn write(&self, file: &str, text: &str) {
        let file = self.root.join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, text).unwrap();
        fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn policy(&self) -> SandboxPolicy {
        SandboxPolicy {
            secret: self.root.join("keys"),
            hidden: vec![self.root.join("repo"), self.root.join("not-there")],
            readable: vec![self.root.join("repo/.git/objects"), self.root.join("data")],
            writable: vec![self.root.join("slots/1")],
            ..SandboxPolicy::default()
        }
    }

    fn user(&self) -> UserEnv {
        UserEnv([("HOME".into(), self.root.join("home").into())].into())
    }

    /// A method is skipped only if a probe that shares no code with it finds that the machine lacks it.
    fn sandboxes(&self, policy: &SandboxPolicy) -> Vec<Sandbox> {
        let works = |script: &str| self.job(script).run().unwrap().success();
        let landlock = has_landlock(landlock::ABI::V2);
        let present = |method: &&Method| match method {
            Method::Bubblewrap => works("bwrap --ro-bind / / --unshare-pid --proc /proc --dev /dev true"),
            Method::LandlockWithMounts => landlock && works("unshare -m true || unshare -Urm true"),
            _ => has_landlock(landlock::ABI::V3),
        };
        let detect = |method: &Method| {
            let sandbox = Sandbox::detect_among(&[*method], policy.clone(), &self.user()).unwrap();
            assert_eq!(sandbox.method, Ok(*method));
            sandbox
        };
        let sandboxes: Vec<_> = METHODS.iter().filter(present).map(detect).collect();
        assert!(!sandboxes.is_empty(), "this machine has neither bubblewrap nor Landlock");
        sandboxes
    }

    /// Passes a variable to jobs. `@` is the root.
    fn set(&mut self, name: &'static str, value: &str) {
        self.variables.push((name, value.replace('@', self.root.to_str().unwrap())));
    }

    /// A file that is not executable.
    fn write_plain(&self, file: &str, text: &str) {
        self.write(file, text);
        fs::set_permissions(self.root.join(file), fs::Permissions::from_mode(0o600)).unwrap();
    }

    fn job(&self, script: &str) -> Job {
        // As a variable, the folder would be opened.
        let script = format!("W={}; {script}", self.root.display());
        let job = Job::new("sh", self.root.join("slots/1")).args(["-c", &script]).merge_stderr();
        job.env("PATH", "/usr/bin:/bin").envs(self.variables.iter().cloned())
    }

    #[track_caller]
    fn check(&self, sandbox: &Sandbox, allowed: &[&str], refused: &[&str]) {
        for (scripts, expected) in [(allowed, true), (refused, false)] {
            for script in scripts {
                let job = self.job(&format!("echo started; {script}"));
                let outcome = sandbox.run_watched(&job, &mut |_| {}).unwrap();
                let output = String::from_utf8_lossy(&outcome.stdout);
                let as_expected = output.starts_with("started") && outcome.success() == expected;
                assert!(as_expected && outcome.exit != Some(127), "{:?}: {script}: {output}", sandbox.method);
            }
        }
    }

    #[track_caller]
    fn check_all(&self, policy: &SandboxPolicy, allowed: &[&str], refused: &[&str]) {
        for sandbox in self.sandboxes(policy) {
            self.check(&sandbox, allowed, refused);
        }
    }
}

fn has_landlock(abi: landlock::ABI) -> bool {
    use landlock::{Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, Scope};
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let ruleset = strict.handle_access(AccessFs::from_all(abi));
    ruleset.and_then(|it| if abi < landlock::ABI::V6 { Ok(it) } else { it.scope(Scope::Signal) }).is_ok()
}

/// The other tests try whatever the machine has. Where this one passes, they have tried everything.
#[test]
#[ignore = "needs bwrap, user namespaces and Linux 6.12"]
fn this_machine_has_every_kind_of_sandbox() {
    let machine = Machine::new();
    assert_eq!(machine.sandboxes(&machine.policy()).len(), METHODS.len());
    assert!(has_landlock(landlock::ABI::V6));
}

#[test]
fn keys_are_unreadable_by_any_route() {
    let machine = Machine::new();
    symlink(machine.root.join("keys"), machine.root.join("shortcut")).unwrap();
    let through_us = format!("cat /proc/{}/root$W/keys/gate", std::process::id());
    let refused = [
        "cat $W/keys/gate",
        "cat $W/shortcut/gate",
        "ln -sf $W/keys/gate soft; cat soft",
        "ln $W/keys/gate hard && cat hard",
        "umount $W/keys; cat $W/keys/gate",
        "echo x >$W/keys/planted",
        &through_us,
    ];
    for write_anywhere in [false, true] {
        machine.check_all(
            &SandboxPolicy { write_anywhere, ..machine.policy() },
            &["cat $W/data/table"],
            &refused,
        );
    }
    assert_eq!(fs::read_dir(machine.root.join("keys")).unwrap().count(), 1, "the canary is cleared away");
}

#[test]
fn a_checkout_is_hidden_except_for_its_objects() {
    let machine = Machine::new();
    let refused = ["cat $W/repo/source", "echo x >$W/repo/new", "echo x >$W/repo/.git/objects/pack"];
    for write_anywhere in [false, true] {
        machine.check_all(
            &SandboxPolicy { write_anywhere, ..machine.policy() },
            &["cat $W/repo/.git/objects/pack"],
            &refused,
        );
    }
}

#[test]
fn only_writable_folders_can_be_changed() {
    let machine = Machine::new();
    let allowed = [
        "mkdir -p a/b && echo x >a/b/c && mv a/b/c d && ln d a/e && rm -r a d",
        "echo x >/dev/null && echo x >/dev/stderr && head -c1 /dev/urandom && : <>/dev/ptmx",
        "ls /usr /etc && cat /proc/self/status",
    ];
    let refused =
        ["echo x >$W/home/notes", "rm $W/site/index", "echo x >$W/data/table", "touch /usr/planted"];
    machine.check_all(&machine.policy(), &allowed, &refused);
}

#[test]
fn packages_in_a_parent_folder_are_hidden_and_its_own_are_not() {
    let machine = Machine::new();
    machine.check_all(&machine.policy(), &["cat node_modules/own"], &["cat ../node_modules/stray"]);
}

#[test]
fn a_job_that_may_write_anywhere_can_publish() {
    let machine = Machine::new();
    for sandbox in machine.sandboxes(&SandboxPolicy { write_anywhere: true, ..machine.policy() }) {
        machine.check(&sandbox, &["echo new >$W/site/page"], &[]);
        fs::remove_file(machine.root.join("site/page")).unwrap();
        if sandbox.method != Ok(Method::LandlockAlone) {
            machine.check(&sandbox, &["echo new >$W/beside-the-checkout"], &[]);
            fs::remove_file(machine.root.join("beside-the-checkout")).unwrap();
        }
    }
}

#[test]
fn tmp_is_private_wherever_mounts_can_make_it_so() {
    let machine = Machine::new();
    let file = format!("/tmp/{}.out", machine.root.file_name().unwrap().display());
    let script = format!("echo x >{file} && cat {file}");
    for sandbox in machine.sandboxes(&machine.policy()) {
        match sandbox.method {
            Ok(Method::LandlockAlone) => machine.check(&sandbox, &[], &[&script]),
            _ => machine.check(&sandbox, &[&script], &[]),
        }
        assert!(!Path::new(&file).exists());
    }
}

#[test]
fn a_tool_in_the_checkout_is_skipped_for_the_next_on_path() {
    let machine = Machine::new();
    machine.write("repo/.venv/bin/true", "#!/bin/sh\nexit 9\n");
    let path = format!("{}/repo/.venv/bin:/usr/bin:/bin", machine.root.display());
    for sandbox in machine.sandboxes(&machine.policy()) {
        let job = machine.job("env true && ! echo $PATH | grep venv").env("PATH", &path);
        assert!(sandbox.run_watched(&job, &mut |_| {}).unwrap().success());
        let missing = sandbox.run_watched(&Job::new("no-such-program", "/"), &mut |_| {});
        assert!(matches!(missing, Err(Error::MissingProgram { .. })));
    }
}

#[test]
fn other_processes_and_inherited_descriptors_are_out_of_reach() {
    let machine = Machine::new();
    let key = fs::File::open(machine.root.join("keys/gate")).unwrap();
    let leaked = rustix::io::dup(&key).unwrap();
    let us = std::process::id();
    let mut refused =
        vec![format!("cat /proc/{us}/environ"), format!("test -e /dev/fd/{}", leaked.as_raw_fd())];
    if has_landlock(landlock::ABI::V6) {
        refused.push(format!("test {us} -gt 9 && kill -0 {us}"));
    }
    let allowed = ["cat /proc/$$/environ", "sleep 9 & kill $!", "grep 'CapEff:.0*$' /proc/self/status"];
    machine.check_all(&machine.policy(), &allowed, &refused.iter().map(String::as_str).collect::<Vec<_>>());
}

/// Runs one test of this program inside a sandbox, and returns whether it passed there.
fn passes_inside(sandbox: &Sandbox, machine: &Machine, test: &str, variable: (&str, &str)) -> bool {
    let job = Job::new(env::current_exe().unwrap(), machine.root.join("slots/1")).arg(test);
    let outcome = sandbox.run_watched(&job.envs([variable]), &mut |_| {}).unwrap();
    assert!(String::from_utf8_lossy(&outcome.stdout).contains("running 1 test"), "{outcome:?}");
    outcome.success()
}

#[test]
fn a_sandbox_works_inside_another() {
    if let Some(secret) = env::var_os("INNER_KEYS") {
        let inner =
            Sandbox::detect(SandboxPolicy { secret: secret.into(), ..SandboxPolicy::default() }).unwrap();
        return assert_eq!(inner.why_unavailable(), None);
    }
    let machine = Machine::new();
    let keys = machine.root.join("slots/1/inner-keys");
    for sandbox in machine.sandboxes(&machine.policy()).iter().filter(|_| has_landlock(landlock::ABI::V3)) {
        let variable = ("INNER_KEYS", keys.to_str().unwrap());
        assert!(passes_inside(sandbox, &machine, "works_inside_another", variable));
    }
}

#[test]
fn the_canary_fails_a_sandbox_that_confines_nothing() {
    let machine = Machine::new();
    let open = Sandbox::detect_among(&[], machine.policy(), &machine.user()).unwrap();
    assert_eq!(open.kind(), SandboxKind::None);
    assert!(open.why_unavailable().unwrap().contains("FOIL_SANDBOX"));
    let failure = open.test_canary(&machine.root.join("keys/gate")).unwrap_err();
    assert_eq!(failure, "a file beside the keys could be read");
}

#[test]
fn a_kind_that_cannot_start_is_skipped_with_its_reason() {
    let machine = Machine::new();
    let sandbox = Sandbox::detect_among(&[Method::Seatbelt], machine.policy(), &machine.user()).unwrap();
    assert!(
        sandbox.why_unavailable().unwrap().starts_with("seatbelt: `/usr/bin/sandbox-exec` was not found")
    );
}

#[test]
fn the_choice_of_kind_can_be_limited_but_not_misspelt() {
    let allowed = |choice: &str| Method::allowed(Some(choice.as_ref()));
    assert_eq!(allowed("landlock").unwrap(), [Method::LandlockWithMounts, Method::LandlockAlone]);
    assert_eq!(allowed("none").unwrap(), []);
    assert!(matches!(allowed("bwrap"), Err(Error::UnknownKind(_))));
}

#[test]
fn nothing_in_the_key_folder_can_be_opened() {
    let machine = Machine::new();
    let policy = SandboxPolicy { readable: vec![machine.root.join("keys/gate")], ..machine.policy() };
    assert!(matches!(Sandbox::detect_among(METHODS, policy, &machine.user()), Err(Error::InsideSecret(_))));
}
