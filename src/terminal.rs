//! The person at the terminal, if there is one: questions for them, and progress while checks run.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::time::{Duration, Instant};

use counterfoil_local::{Console, Progress};
use counterfoil_model::duration::rough;
use counterfoil_model::log::OrLog;
use counterfoil_model::text::{one_line, scrub, strip_ansi};
use indicatif::{ProgressBar, ProgressStyle};

use crate::{colour, print};

/// With no terminal, a step is first mentioned after this long, and then at ever longer pauses.
const QUIET: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Terminal {
    step: RefCell<Option<Step>>,
}

struct Step {
    what: String,
    started: Instant,
    next_mention: Duration,
    last_line: String,
    spinner: Option<ProgressBar>,
}

impl Console for Terminal {
    fn is_terminal(&self) -> bool {
        io::stdin().is_terminal() || io::stdout().is_terminal() || io::stderr().is_terminal()
    }

    fn passphrase(&self, prompt: &str) -> Option<String> {
        rpassword::prompt_password(prompt).ok()
    }

    /// Stdin could be a pipe from the very agent that wants the answer, so it is never asked.
    fn confirm(&self, question: &str) -> Option<bool> {
        let mut tty = File::options().read(true).write(true).open("/dev/tty").ok()?;
        tty.write_all(question.as_bytes()).ok()?;
        let mut answer = String::new();
        BufReader::new(tty).read_line(&mut answer).ok()?;
        Some(answer.trim().eq_ignore_ascii_case("yes"))
    }

    fn notify(&self, text: &str) {
        let tty = File::options().write(true).open("/dev/tty");
        tty.and_then(|mut tty| tty.write_all(text.as_bytes())).or_log("write to the terminal");
    }

    fn progress(&self, progress: Progress) {
        let mut step = self.step.borrow_mut();
        match (progress, step.as_mut()) {
            (Progress::Started { what }, _) => *step = Some(Step::new(what)),
            (Progress::Output(output), Some(step)) => step.show(output),
            (Progress::Output(_), None) => {}
            (Progress::Finished, _) => *step = None,
        }
    }

    fn advance(&self, done: usize, all: usize) {
        let Some(step) = &mut *self.step.borrow_mut() else { return };
        let Some(bar) = &step.spinner else { return step.show(format!("{done} of {all}").as_bytes()) };
        if bar.length().is_none() {
            let style =
                ProgressStyle::with_template("{elapsed:>3} {prefix} {wide_bar} {human_pos}/{human_len}");
            bar.set_style(style.unwrap_or(ProgressStyle::default_bar()));
            bar.set_length(all as u64);
        }
        bar.set_position(done as u64);
    }
}

impl Step {
    fn new(what: &str) -> Self {
        let what = one_line(what, 140);
        let spinner = colour::supports_escapes(&io::stderr()).then(|| {
            let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {prefix}  {wide_msg}");
            let spinner =
                ProgressBar::new_spinner().with_style(style.unwrap_or(ProgressStyle::default_spinner()));
            spinner.enable_steady_tick(Duration::from_millis(120));
            spinner.with_prefix(what.clone())
        });
        Self { what, started: Instant::now(), next_mention: QUIET, last_line: String::new(), spinner }
    }

    fn show(&mut self, output: &[u8]) {
        let end = strip_ansi(&String::from_utf8_lossy(&output[output.len().saturating_sub(2000)..]));
        if let Some(line) = end.rsplit(['\n', '\r']).find(|line| !line.trim().is_empty()) {
            self.last_line = one_line(&scrub(line), 100);
        }
        let elapsed = self.started.elapsed();
        match &self.spinner {
            Some(spinner) => spinner.set_message(self.last_line.clone()),
            None if elapsed >= self.next_mention => {
                self.next_mention = elapsed + (elapsed * 2).min(LONGEST_PAUSE);
                print::stderr(
                    format!("running {} ({})  {}", self.what, rough(elapsed), self.last_line).trim_end(),
                );
            }
            None => {}
        }
    }
}

impl Drop for Step {
    fn drop(&mut self) {
        self.spinner.as_ref().inspect(|spinner| spinner.finish_and_clear());
    }
}
