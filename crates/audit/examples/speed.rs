//! Times the audit beside `jq -c .`, and a repeat hook call beside an empty process: `speed TRANSCRIPT…`.
//!
//! Each measurement is a fresh process, which this program plays itself. Peak memory needs Linux.

use std::error::Error;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs};

use counterfoil_audit::{Evidence, Watch, WatchInput, audit};
use counterfoil_sandbox::process::Job;

type Fallible<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Fallible {
    let paths: Vec<PathBuf> = env::args_os().skip(1).map(PathBuf::from).collect();
    match (env::var("SPEED_ROLE").as_deref(), paths.as_slice()) {
        (Ok("empty"), _) => {}
        (Ok("audit"), _) => {
            std::hint::black_box(serde_json::to_vec(&audit(&paths, Evidence::default()))?);
            let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
            print!(
                "{}",
                status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or("unknown").trim()
            );
        }
        (Ok("hook"), [transcript, state]) => {
            let mut watch = Watch::from_bytes(&fs::read(state).unwrap_or_default());
            watch.stop(
                WatchInput { transcript, evidence: Evidence::default(), max_wait: Duration::ZERO },
                None,
            )?;
            fs::remove_file(state).ok();
            fs::write(state, watch.to_bytes())?;
        }
        (_, []) => return Err("give one or more transcripts".into()),
        _ => measure(&paths)?,
    }
    Ok(())
}

/// The least time of several runs, in milliseconds, and what the last one printed.
fn time(job: &Job, runs: u32) -> Fallible<(f64, String)> {
    let (mut least, mut printed) = (Duration::MAX, String::new());
    for _ in 0..runs {
        let start = Instant::now();
        let (outcome, elapsed) = (job.run()?, start.elapsed());
        if !outcome.success() {
            return Err(String::from_utf8_lossy(&outcome.stderr).into());
        }
        (least, printed) = (least.min(elapsed), String::from_utf8(outcome.stdout)?);
    }
    Ok((least.as_secs_f64() * 1000.0, printed))
}

fn measure(paths: &[PathBuf]) -> Fallible {
    let (program, scratch) = (env::current_exe()?, tempfile::tempdir()?);
    let own = |role: &str| Job::new(&program, ".").env("SPEED_ROLE", role);
    let compare = |label: &str, paths: &[PathBuf]| -> Fallible {
        let jq = Job::new("/bin/sh", ".").env("PATH", env::var_os("PATH").unwrap_or_default());
        let words = ["-c", "exec jq -c . \"$@\" >/dev/null", "sh"].map(OsString::from);
        let (slow, _) = time(&jq.args(words).args(paths), 3)?;
        let (fast, memory) = time(&own("audit").args(paths), 15)?;
        println!(
            "{label}: jq {slow:.0} ms, audit {fast:.1} ms, {:.1} times as fast; peak {memory}",
            slow / fast
        );
        Ok(())
    };
    compare(&format!("{} files", paths.len()), paths)?;

    let size = |path: &&PathBuf| path.metadata().map_or(0, |metadata| metadata.len());
    let large = scratch.path().join("large.jsonl");
    repeat(paths.iter().max_by_key(size).ok_or("no transcript")?, &large)?;
    compare("the largest, repeated to 50 MB", std::slice::from_ref(&large))?;

    let hook = own("hook").args([large, scratch.path().join("state")]);
    let (first, _) = time(&hook, 1)?;
    let ((repeat, _), (empty, _)) = (time(&hook, 50)?, time(&own("empty"), 50)?);
    println!(
        "hook on that: first {first:.0} ms, repeat {repeat:.2} ms, {:.1} times an empty process",
        repeat / empty
    );
    Ok(())
}

fn repeat(source: &Path, target: &Path) -> Fallible {
    let (bytes, mut file) = (fs::read(source)?, fs::File::create(target)?);
    for _ in 0..50_000_000_usize.div_ceil(bytes.len().max(1)) {
        file.write_all(&bytes)?;
    }
    Ok(())
}
