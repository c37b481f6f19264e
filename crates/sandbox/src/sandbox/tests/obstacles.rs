//! A failure is blamed on the sandbox only if the sandbox is its likely cause.

use super::*;

fn obstacle(machine: &Machine, sandbox: &Sandbox, script: &str) -> Option<Obstacle> {
    let job = machine.job(script);
    sandbox.obstacle(&job, &sandbox.run_watched(&job, &mut |_| {}).unwrap())
}

#[test]
fn a_hidden_path_that_a_failed_job_names_is_the_likely_cause() {
    let mut machine = Machine::new();
    machine.write("home/my data/table", "text\n");
    machine.write("home/.cache/tool", "text\n");
    machine.write("slots/1/home/.cache/tool", "text\n");
    machine.set("HOME", "@/slots/1/home");
    let hidden = |path: &Path, has_credentials| Some(Obstacle::Hidden { path: path.into(), has_credentials });
    let cases = [
        ("cat $W/site/index", hidden(&machine.root.join("site/index"), false)),
        ("cat $W/home/notes", hidden("~/notes".as_ref(), false)),
        ("cat ~/notes", hidden("~/notes".as_ref(), false)),
        ("test -s $HOME/notes", hidden("~/notes".as_ref(), false)),
        ("cat \"$W/home/my data/table\"", hidden("~/my data/table".as_ref(), false)),
        ("cat $W/home/.ssh/id", hidden("~/.ssh/id".as_ref(), true)),
        ("echo $W/home/notes", None),
        ("cat $W/home/missing", None),
        ("echo $W/data/table /usr/bin/env /tmp /dev/null $W/home; false", None),
        ("echo ~/.cache/tool; false", None),
        ("cat $W/keys/gate $W/repo/source", None),
    ];
    for sandbox in machine.sandboxes(&machine.policy()) {
        for (script, expected) in &cases {
            // Under Landlock alone, a hidden file is refused in /tmp rather than missing.
            let found = obstacle(&machine, &sandbox, script).filter(|found| *found != Obstacle::SharedTmp);
            assert_eq!(found, *expected, "{:?}: {script}", sandbox.method);
        }
    }
}

#[test]
fn a_refused_tmp_or_socket_is_named_only_where_the_sandbox_refuses_it() {
    let machine = Machine::new();
    let file = format!("/tmp/{}.out", machine.root.file_name().unwrap().display());
    for mut sandbox in machine.sandboxes(&machine.policy()) {
        let is_alone = sandbox.method == Ok(Method::LandlockAlone);
        let tmp = obstacle(&machine, &sandbox, &format!("echo x >{file}; false"));
        assert_eq!(tmp, is_alone.then_some(Obstacle::SharedTmp));
        sandbox.abi = crate::linux::Abi(4);
        let socket = obstacle(&machine, &sandbox, "echo 'listen EACCES: permission denied a.sock'; false");
        assert_eq!(socket, is_alone.then_some(Obstacle::Sockets));
        assert_eq!(obstacle(&machine, &sandbox, "echo 'test_socket failed'; false"), None);
    }
}

#[test]
fn a_linked_script_that_cannot_load_its_neighbours_points_at_their_folder() {
    let mut machine = Machine::new();
    machine.write("home/tool/main.py", "#!/bin/sh\necho \"File $0: $*\"; false\n");
    fs::create_dir(machine.root.join("home/bin")).unwrap();
    symlink(machine.root.join("home/tool/main.py"), machine.root.join("home/bin/tool")).unwrap();
    machine.set("PATH", "@/home/bin:/usr/bin:/bin");
    for sandbox in machine.sandboxes(&machine.policy()) {
        let folder = Obstacle::Hidden { path: "~/tool".into(), has_credentials: false };
        assert_eq!(obstacle(&machine, &sandbox, "tool No module named helper"), Some(folder));
        assert_eq!(obstacle(&machine, &sandbox, "tool 2 tests failed"), None);
    }
}

#[test]
fn a_denied_new_entry_next_to_the_keys_is_explained() {
    let machine = Machine::new();
    for sandbox in machine.sandboxes(&SandboxPolicy { write_anywhere: true, ..machine.policy() }) {
        let expected = (sandbox.method == Ok(Method::LandlockAlone)).then_some(Obstacle::NewEntry);
        assert_eq!(obstacle(&machine, &sandbox, "mkdir $W/new && rmdir $W/new; false"), expected);
    }
}
