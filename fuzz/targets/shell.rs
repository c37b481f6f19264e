//! Tracing a command through a commit's scripts, and reading its output. The input is a command, its output,
//! and files.

#![no_main]

use std::path::Path;

use counterfoil_fuzz::{Files, parts};
use counterfoil_model::scope::Scope;
use counterfoil_shell::{effects, parse};
use counterfoil_toolchain::{Tree, config, outcome, scripts};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let [command, output, files] = parts(input);
    let tree = Files(files);
    for script in scripts::executed(command, &tree) {
        assert!(tree.read(&script).is_some(), "{script} is not in the commit");
    }
    let unchanged = config::ConfigChange::new(&tree, &tree, []);
    assert_eq!([unchanged.scripts(command), unchanged.configuration(&[command])].concat(), []);
    for stage in parse::piped_stages(command).unwrap_or_default() {
        assert!(command.get(stage.range).is_some());
    }
    let scope = Scope::new(&[]).unwrap();
    outcome::read(command, Some(0), output, &Default::default(), &scope, &tree);
    for exit in [Some(1), Some(127)] {
        assert_ne!(
            outcome::read(command, exit, output, &Default::default(), &scope, &tree),
            outcome::RunOutcome::Green
        );
    }
    for call in effects::calls(command, Path::new("/project"), &|name| (name == "HOME").then(|| "/me".into()))
    {
        assert!(call.mentions().chain(call.writes.iter().cloned()).all(|path| path.is_absolute()));
        effects::matches("git push --force*", &call);
    }
});
