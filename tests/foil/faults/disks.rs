//! A disk that is full, and folders that cannot be written. Neither needs root.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};

use super::{
    INDEX, QUERIES, Rng, assert_hint, assert_ledger_valid, doctor_check, project_with_work, query_results,
};
use crate::orders::column;
use crate::support::{FOIL, Finished, Project, run};

/// A send went through whole, or failed with advice that fits.
#[track_caller]
fn was_sent(ran: Finished, advice: &str) -> bool {
    let is_sent = ran.exit == 0;
    if !is_sent {
        assert_hint(ran.exits(4), advice);
    }
    is_sent
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_limit_on_the_size_of_files_stops_a_write_whole_and_no_read() {
    let ((project, _), mut rng) = (project_with_work(), Rng::new());
    let limited = |blocks: usize, args: &[&str]| {
        let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" --json --as rex \"$@\"");
        run(project.command("sh").args(["-c", &script, FOIL]).args(args))
    };
    let (before, mut sent) = (project.events(), 0);
    // The journal ends near 30 blocks, and the index near 200.
    for blocks in (0..12).map(|step| step * step * 2 + rng.below(step + 1)) {
        sent += usize::from(was_sent(limited(blocks, &["send", "sam", "-m", "Hello."]), "space"));
        assert_eq!(column(limited(blocks, &["inbox", "--sent", "--all"]), "id").len(), sent);
        assert_eq!(project.events(), before + sent);
    }
    assert!((1..12).contains(&sent), "{sent}");
    assert_ledger_valid(&project);
}

/// A small file system over the project's git folder, which only the commands run through this can see.
struct SmallDisk<'a> {
    project: &'a Project,
    holder: Child,
}

impl<'a> SmallDisk<'a> {
    fn mount(project: &'a Project) -> Self {
        let script = "cp -a .git ../git && mount -t tmpfs -o size=2m small .git && cp -a ../git/. .git && echo && read -r _";
        let mut command = project.command("unshare");
        command.args(["-rm", "sh", "-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut disk = Self { project, holder: command.spawn().unwrap() };
        let ready = BufReader::new(disk.holder.stdout.take().unwrap()).lines().next();
        assert!(ready.is_some(), "cannot mount a file system in a user namespace");
        disk
    }

    fn run(&self, args: &[&str]) -> Finished {
        let enter = ["-U", "-m", "-w", "--preserve-credentials", "-t", &self.holder.id().to_string()];
        run(self.project.command("nsenter").args(enter).args(args))
    }

    fn foil(&self, args: &[&str]) -> Finished {
        self.run(&[&[FOIL, "--json", "--as", "rex"], args].concat())
    }

    fn fill(&self, free_kib: usize) {
        let script = format!("cat /dev/zero >>.git/ballast; truncate -s -{free_kib}K .git/ballast");
        self.run(&["sh", "-c", &script]).ok();
    }
}

impl Drop for SmallDisk<'_> {
    fn drop(&mut self) {
        drop(self.holder.stdin.take());
        let _ = self.holder.wait();
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_full_disk_stops_a_write_whole_and_no_read_and_work_goes_on_once_there_is_room() {
    let ((project, _), mut rng) = (project_with_work(), Rng::new());
    let disk = SmallDisk::mount(&project);
    let (before, mut sent) = (project.events(), 0);
    for pages in 0..16 {
        disk.fill(4 * pages);
        if pages % 5 == 4 {
            disk.run(&["rm", "-f", INDEX]).ok();
            disk.fill(4 * pages);
        }
        let text = "Many words. ".repeat(1 + rng.below(600));
        sent += usize::from(was_sent(disk.foil(&["send", "sam", "-m", &text]), "space"));
        assert_eq!(column(disk.foil(&["inbox", "--sent", "--all"]), "id").len(), sent);
    }
    assert!((1..16).contains(&sent), "{sent}");
    disk.run(&["rm", ".git/ballast"]).ok();
    disk.foil(&["send", "sam", "-m", "There is room."]).ok();
    assert_eq!(disk.foil(&["verify"]).ok().json()["events"], before + sent + 1);
    disk.run(&["git", "-C", ".foil", "fsck", "--strict"]).ok();
}

#[test]
#[ignore = "needs user namespaces"]
fn a_full_disk_is_named_whatever_fails_on_it() {
    let (project, verified) = project_with_work();
    let disk = SmallDisk::mount(&project);
    let ledger = || doctor_check(disk.foil(&["doctor"]), "ledger");
    disk.run(&["git", "switch", "-qf", "main"]).ok();
    project.write("done.md", "In the way.");
    assert!(!disk.foil(&["land", &verified]).fails(3, "checkout-busy").stdout.contains("space"));
    assert_eq!(ledger()["status"], "ok");
    fs::remove_file(project.repo.join("done.md")).unwrap();

    disk.fill(0);
    assert_hint(disk.foil(&["land", &verified]), "free some space");
    assert!(ledger()["status"] == "fail" && ledger()["hint"].as_str().unwrap().contains("space"));
    disk.run(&["rm", ".git/ballast"]).ok();
    disk.foil(&["land", &verified]).ok();
}

/// Runs `foil` subject to file permissions, even as root.
fn foil_unprivileged(project: &Project, args: &[&str]) -> Finished {
    let mut command: Command = project.command(FOIL);
    if rustix::process::geteuid().is_root() {
        #[allow(unsafe_code, reason = "prctl is safe to call between fork and exec")]
        unsafe {
            command.pre_exec(|| {
                let overrides = [CapabilitySet::DAC_OVERRIDE, CapabilitySet::DAC_READ_SEARCH];
                Ok(overrides.into_iter().try_for_each(remove_capability_from_bounding_set)?)
            });
        }
    }
    run(command.args(["--json", "--as", "rex"]).args(args))
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_read_only_folder_stops_no_read_and_only_the_writes_that_need_it() {
    let (project, _) = project_with_work();
    let folders = [
        (".", false),
        (".git/foil", false),
        (".git/foil/ledger.git/objects", false),
        (".git/foil/ledger.git/refs", false),
        (INDEX, true),
        (".git/foil/live", true),
        (".foil", true),
        ("../home", true),
    ];
    for (round, (folder, can_send)) in folders.into_iter().enumerate() {
        let (expected, events) = (query_results(&project), project.events());
        if round == 1 {
            fs::remove_file(project.repo.join(INDEX)).unwrap();
        }
        run(project.command("chmod").args(["-R", "a-w", folder])).ok();
        let found = QUERIES.map(|args| foil_unprivileged(&project, args));
        let (verified, sending) = (
            foil_unprivileged(&project, &["verify"]),
            foil_unprivileged(&project, &["send", "sam", "-m", folder]),
        );
        run(project.command("chmod").args(["-R", "u+w", folder])).ok();
        assert_eq!(found.map(|ran| ran.ok().json()), expected, "{folder}");
        verified.ok();
        assert_eq!(was_sent(sending, "may write"), can_send, "{folder}");
        assert_eq!(project.events(), events + usize::from(can_send));
        assert_ledger_valid(&project);
    }
}

/// Tells the index's file from one that replaced it.
fn marked_index(project: &Project) -> impl Fn() -> bool {
    let (index, link) = (project.repo.join(INDEX), project.outside("index-link"));
    fs::hard_link(&index, &link).unwrap();
    move || fs::metadata(&index).unwrap().ino() == fs::metadata(&link).unwrap().ino()
}

#[test]
#[ignore = "needs ssh-keygen"]
fn an_index_that_cannot_be_opened_written_or_grown_is_not_discarded() {
    let (project, _) = project_with_work();
    let is_same_file = marked_index(&project);
    let send = ["send", "sam", "-m", "Hello."];
    for mode in ["a-w", "a-rw"] {
        run(project.command("chmod").args([mode, INDEX])).ok();
        foil_unprivileged(&project, &send).ok();
        assert_eq!(doctor_check(foil_unprivileged(&project, &["doctor"]), "ledger")["status"], "warn");
        run(project.command("chmod").args(["u+rw", INDEX])).ok();
    }
    assert_eq!(doctor_check(foil_unprivileged(&project, &["doctor"]), "ledger")["status"], "ok");
    let limited = |limit: &str, args: &[&str]| {
        let script = format!("trap '' XFSZ; ulimit {limit}; exec \"$0\" --json --as rex \"$@\"");
        run(project.command("sh").args(["-c", &script, FOIL]).args(args))
    };
    limited("-f 150", &send).ok();
    let expected = query_results(&project);
    for files in 4..12 {
        let ran = limited(&format!("-n {files}"), &["inbox"]);
        assert!(if ran.exit == 0 { ran.json() == expected[0] } else { ran.exit == 4 }, "{ran:?}");
    }
    assert!(is_same_file());
    assert_ledger_valid(&project);
}

#[test]
fn an_object_that_may_not_be_read_is_not_taken_for_a_lost_one() {
    let (project, _) = project_with_work();
    let (expected, id) =
        (query_results(&project), project.git(&["-C", ".foil", "rev-parse", "HEAD:event.json"]));
    let object = format!(".git/foil/ledger.git/objects/{}/{}", &id[..2], &id[2..]);
    fs::remove_file(project.repo.join(INDEX)).unwrap();
    run(project.command("chmod").args(["a-r", &object])).ok();
    assert!(foil_unprivileged(&project, &["inbox"]).fails(4, "io").stdout.contains(&id[2..]));
    run(project.command("chmod").args(["a+r", &object])).ok();
    assert_eq!((query_results(&project), project.alarms()), (expected, vec![]));
}
