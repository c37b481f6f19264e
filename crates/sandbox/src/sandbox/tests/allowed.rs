//! A job sees its toolchains, and nothing else of the home folder or of other projects.

use super::*;

const PERSONAL: [&str; 7] = [
    "cat $W/home/notes",
    "cat $W/home/.netrc",
    "cat $W/home/.ssh/id",
    "ls -A $W/home | grep -e notes -e .ssh",
    "cat $W/site/index",
    "ls $W/site | grep index",
    "cat $W/repo/source",
];
/// Prints the `lib/greeting` beside its own folder.
const GREET: &str = "#!/bin/sh\ncat \"$(dirname \"$(readlink -f \"$0\")\")/../lib/greeting\"\n";

impl Machine {
    fn install(&self, prefix: &str) {
        self.write_plain(&format!("{prefix}/lib/greeting"), "hello\n");
        self.write(&format!("{prefix}/bin/greet"), GREET);
    }

    fn link(&self, link: &str, target: &str) {
        fs::create_dir_all(self.root.join(link).parent().unwrap()).unwrap();
        symlink(self.root.join(target), self.root.join(link)).unwrap();
    }
}

#[test]
fn unlisted_paths_are_hidden_unless_the_job_may_write_anywhere() {
    let machine = Machine::new();
    machine.check_all(&machine.policy(), &["cat /etc/passwd", "cat $W/data/table"], &PERSONAL);
    machine.check_all(
        &SandboxPolicy { write_anywhere: true, ..machine.policy() },
        &PERSONAL[..6],
        &PERSONAL[6..],
    );
}

#[test]
fn credentials_in_an_opened_folder_stay_hidden_until_they_are_named_themselves() {
    let machine = Machine::new();
    let mut policy = machine.policy();
    policy.readable.push(machine.root.join("home"));
    machine.check_all(&policy, &PERSONAL[..1], &PERSONAL[1..3]);
    policy.writable.push(machine.root.join("home/.ssh"));
    machine.check_all(&policy, &["echo x >>$W/home/.ssh/id"], &PERSONAL[1..2]);
}

#[test]
fn a_folder_on_the_path_opens_its_programs_and_libraries_and_not_the_project_around_them() {
    let mut machine = Machine::new();
    machine.install("home/other");
    machine.write_plain("home/other/.env", "text\n");
    machine.write_plain("home/other/bin/.env", "text\n");
    machine.link("home/current", "home/other");
    machine.set("PATH", "@/home/current/bin:/usr/bin:/bin");
    let refused = ["cat $W/home/other/.env", "cat $W/home/other/bin/.env", "rm $W/home/other/bin/greet"];
    machine.check_all(&machine.policy(), &["greet"], &[&refused[..], &PERSONAL].concat());
}

#[test]
fn a_checkout_on_the_path_keeps_its_sources_unless_it_is_a_tools_own_clone() {
    let mut machine = Machine::new();
    for prefix in ["home/billing", "home/.tfenv"] {
        machine.install(prefix);
        machine.write_plain(&format!("{prefix}/.git/HEAD"), "text\n");
    }
    machine.set("PATH", "@/home/.tfenv/bin:@/home/billing/bin:/usr/bin:/bin");
    let allowed = ["greet", "cat $W/home/billing/bin/greet"];
    machine.check_all(&machine.policy(), &allowed, &["cat $W/home/billing/lib/greeting"]);
}

#[test]
fn logins_that_are_kept_inside_a_toolchain_stay_hidden() {
    let mut machine = Machine::new();
    let token = concat!("gh", "p_a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8");
    machine.write("home/bin/deploy", &format!("#!/bin/sh\nGH={token} true\n"));
    machine.write("home/bin/build", "#!/bin/sh\nGH=$TOKEN true\n");
    machine.install("home/.nvm/versions/node/v20");
    machine.install("home/conda");
    let private = [".nvm/versions/node/v20/etc/npmrc", "conda/conda-meta/state", "conda/envs/other/bin/tool"];
    private.iter().for_each(|file| machine.write_plain(&format!("home/{file}"), "text\n"));
    machine.set("NVM_DIR", "@/home/.nvm");
    machine.set("PATH", "@/home/bin:@/home/conda/bin:/usr/bin:/bin");
    let refused: Vec<String> =
        private.iter().chain(&["bin/deploy"]).map(|file| format!("cat $W/home/{file}")).collect();
    let allowed = ["build && greet", "$W/home/.nvm/versions/node/v20/bin/greet"];
    machine.check_all(&machine.policy(), &allowed, &refused.iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn a_link_on_the_path_opens_the_installation_that_it_leads_to() {
    let mut machine = Machine::new();
    machine.install("home/.local/share/pipx/venvs/greet");
    machine.link("home/.local/bin/greet", "home/.local/share/pipx/venvs/greet/bin/greet");
    machine.write_plain("home/.local/share/wallet", "text\n");
    machine.link("home/.local/bin/wallet", "home/.local/share/wallet");
    let script = "#!/bin/sh\ncat \"$(dirname \"$(readlink -f \"$0\")\")/../dep/x\"\n";
    machine.write("home/kit/node_modules/tool/cli.js", script);
    machine.write_plain("home/kit/node_modules/dep/x", "text\n");
    machine.write_plain("home/kit/.env", "text\n");
    machine.link("home/.local/bin/tool", "home/kit/node_modules/tool/cli.js");
    machine.set("PATH", "@/home/.local/bin:/usr/bin:/bin");
    let refused =
        ["cat $W/home/.local/share/wallet", "cat $W/home/.local/bin/wallet", "cat $W/home/kit/.env"];
    machine.check_all(&machine.policy(), &["greet", "tool"], &refused);
}

#[test]
fn a_known_installation_is_open_as_a_whole_and_a_virtual_environment_brings_its_python() {
    let mut machine = Machine::new();
    for file in
        ["home/sdk/go/bin/go", "home/sdk/go/pkg/tool/compile", "home/sdk/go/src/fmt", "home/go/src/other"]
    {
        machine.write(file, "#!/bin/sh\n");
    }
    machine.write("home/go/bin/lint", "#!/bin/sh\n");
    machine.install("home/python");
    machine.write("home/venv/bin/pytest", "#!/bin/sh\n");
    machine
        .write_plain("home/venv/pyvenv.cfg", &format!("home = {}/home/python/bin\n", machine.root.display()));
    machine.set("PATH", "@/home/sdk/go/bin:@/home/go/bin:@/home/venv/bin:/usr/bin:/bin");
    let allowed = ["go && lint && pytest", "cat $W/home/sdk/go/src/fmt", "$W/home/python/bin/greet"];
    machine.check_all(&machine.policy(), &allowed, &["cat $W/home/go/src/other"]);
}

#[test]
fn the_home_folder_on_the_path_or_in_a_variable_opens_only_its_programs() {
    let mut machine = Machine::new();
    for file in ["home/notes", "home/.netrc", "home/lib/notes", "home/bin/passwords", "site/index"] {
        machine.write_plain(file, "text\n");
    }
    machine.write("home/hello", "#!/bin/sh\n");
    machine.write("home/bin/hi", "#!/bin/sh\n");
    machine.set("PATH", "@/home:@/home/bin:@/site:/usr/bin:/bin");
    machine.set("TOOL_ROOT", "@/home");
    machine.set("ABOVE", "@");
    let refused = ["cat $W/home/lib/notes", "cat $W/home/bin/passwords"];
    machine.check_all(&machine.policy(), &["hello && hi"], &[&refused[..], &PERSONAL].concat());
}

#[test]
fn a_path_in_a_variable_is_open_and_one_in_the_command_is_not() {
    let mut machine = Machine::new();
    machine.write("site/script.sh", "#!/bin/sh\n");
    machine.check_all(&machine.policy(), &[], &[&format!("cat {}/site/script.sh", machine.root.display())]);
    machine.set("SITE", "@/site");
    machine.set("LOGIN", "@/home/.netrc");
    machine.check_all(&machine.policy(), &["sh $SITE/script.sh"], &["cat $LOGIN", "rm $SITE/index"]);
}

#[test]
fn what_a_job_left_in_its_own_folders_opens_nothing() {
    let mut machine = Machine::new();
    machine.install("home/other");
    machine.link("slots/1/bin/greet", "home/other/bin/greet");
    machine.link("slots/1/src", "site");
    machine.write_plain("slots/1/pyvenv.cfg", &format!("home = {}/home/other/bin\n", machine.root.display()));
    machine.set("PATH", "@/slots/1/bin:/usr/bin:/bin");
    machine.set("PYTHONPATH", "@/slots/1/src");
    machine.check_all(&machine.policy(), &["ls bin"], &["cat $W/home/other/lib/greeting", "cat src/index"]);
}

#[test]
fn a_personal_folder_shows_only_its_toolchains_even_inside_an_open_one() {
    let mut machine = Machine::new();
    machine.install("data/checkout/tools");
    machine.write_plain("data/checkout/.env", "text\n");
    machine.set("PATH", "@/data/checkout/tools/bin:/usr/bin:/bin");
    let policy = SandboxPolicy { personal: vec![machine.root.join("data/checkout")], ..machine.policy() };
    machine.check_all(&policy, &["greet"], &["cat $W/data/checkout/.env"]);
}

#[test]
fn settings_in_a_parent_folder_are_readable_only_without_credentials() {
    let machine = Machine::new();
    let read = ["cat ../.cargo/config.toml"];
    machine.write_plain("slots/.cargo/config.toml", "[build]\njobs = 2\n");
    machine.check_all(&machine.policy(), &read, &[]);
    machine.write_plain("slots/.cargo/config.toml", "[registry]\ntoken = 'abc'\n");
    machine.check_all(&machine.policy(), &[], &read);
}
