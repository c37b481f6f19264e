//! What one command starts, from the conventions of common interpreters, wrappers and task runners.

use crate::{among, file_name};

/// The options of a shell that take the next word.
const SHELL_OPTIONS: &str = "-o -eo -uo -euo -euxo -exo -O";
/// The options of nyc and c8 that take the next word.
const COVERAGE_OPTIONS: &str = "-r --reporter -n --include -x --exclude -e --extension -i --require --lines --branches --functions --statements";

pub enum Launch<'a> {
    /// Another command line, as in `timeout 5 …`.
    Command(&'a [String]),
    ShellText(&'a str),
    /// A shell script and its arguments.
    ShellScript(&'a [String]),
    Script(&'a str),
    PythonModule(&'a str),
    PackageScript(&'a str),
    /// The package scripts whose names match these patterns, as in `run-s lint test:*`.
    PackageScripts(Vec<&'a str>),
    /// The scripts that a package manager's own command runs.
    Lifecycle(&'static [&'static str]),
    Make(Targets<'a>),
    Just(Targets<'a>),
    Nothing,
}

pub struct Targets<'a> {
    pub file: Option<&'a str>,
    pub names: Vec<&'a str>,
    /// A failing recipe is ignored, or none is run.
    pub ignores_failure: bool,
}

/// What `program` starts, and the folder that it first changes to.
pub fn of<'a>(program: &str, args: &'a [String]) -> (Launch<'a>, Option<&'a str>) {
    let name = unversioned(program);
    let launch = match name {
        "npm" | "pnpm" | "yarn" | "bun" => {
            return (package_manager(name, args), value(args, "--prefix --cwd --dir -C"));
        }
        "make" | "gmake" => return (Launch::Make(targets(args)), value(args, "-C --directory")),
        "just" => Launch::Just(targets(args)),
        "run-s" | "run-p" | "npm-run-all" => {
            let tasks = args.iter().filter(|arg| !arg.starts_with('-'));
            Launch::PackageScripts(tasks.filter_map(|task| task.split_whitespace().next()).collect())
        }
        _ if among(file_name(program), "nyc c8") => Launch::Command(operands(args, COVERAGE_OPTIONS)),
        "istanbul" => subcommand(args, "cover test").map_or(Launch::Nothing, Launch::Command),
        _ if is_shell(name) => shell(args),
        "python" | "pypy" => python(args),
        "node" | "nodejs" | "tsx" | "ts-node" => {
            script(args, "-r --require --import --loader", "-e --eval -p --print --test -c --check")
        }
        "ruby" | "perl" => script(args, "-I -r", "-e -E -c -ne -pe -lne -ane -S"),
        "php" | "lua" | "Rscript" | "pwsh" => script(args, "-d", "-r -e -l -c -Command"),
        "awk" | "gawk" => value(args, "-f").map_or(Launch::Nothing, Launch::Script),
        "deno" | "go" => subcommand(args, "run").and_then(<[_]>::first).map_or(Launch::Nothing, |file| {
            if file.ends_with(".go") || name == "deno" { Launch::Script(file) } else { Launch::Nothing }
        }),
        "uv" | "poetry" | "pipenv" | "pdm" | "hatch" | "bundle" | "coverage" => project_runner(args),
        "timeout" => Launch::Command(operands(args, "-k -s").get(1..).unwrap_or_default()),
        "env" => {
            return (Launch::Command(operands(args, "-u -C")), value(args.get(..2).unwrap_or(&[]), "-C"));
        }
        "command" if args.first().is_some_and(|flag| among(flag, "-v -V")) => Launch::Nothing,
        "command" | "exec" | "time" | "nice" | "nohup" | "stdbuf" | "xargs" | "xvfb-run" | "npx" | "bunx"
        | "cross-env" => Launch::Command(operands(args, "-n -I -P --package")),
        _ => Launch::Nothing,
    };
    (launch, None)
}

fn unversioned(program: &str) -> &str {
    file_name(program).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

pub fn is_shell(program: &str) -> bool {
    among(unversioned(program), "sh bash dash zsh ksh ash")
}

fn is_interpreter(program: &str) -> bool {
    is_shell(program) || among(unversioned(program), "python pypy node nodejs ruby perl php lua")
}

/// Whether this is an interpreter that takes its program from its input, or from `xargs`.
pub(crate) fn reads_its_program(program: &str, args: &[String]) -> bool {
    let (options, rest) = split_options(args, SHELL_OPTIONS);
    let has = |names| options.iter().any(|option| among(option, names));
    let has_no_file = rest.first().is_none_or(|file| among(file, "- /dev/stdin"));
    is_interpreter(program)
        && !has("-n --version -V --help --test")
        && (has_no_file || is_shell(program) && has("-s"))
}

/// Whether an unknown program seems to start another.
pub(crate) fn may_wrap(program: &str, args: &[String]) -> bool {
    let name = file_name(program);
    let is_known =
        !matches!(of(program, args).0, Launch::Nothing) || among(name, "echo printf command which type");
    !is_known
        && (among(name, "sudo doas flock setsid parallel") || args.iter().any(|arg| is_interpreter(arg)))
}

/// Skips leading options. Those in `with_value` take the next word with them.
pub fn operands<'a>(mut args: &'a [String], with_value: &str) -> &'a [String] {
    while let Some(option) = args.first().filter(|arg| arg.starts_with('-') && arg.len() > 1) {
        args = args.get(1 + usize::from(among(option, with_value))..).unwrap_or_default();
    }
    args
}

/// The leading options, and what follows them.
pub(crate) fn split_options<'a>(args: &'a [String], with_value: &str) -> (&'a [String], &'a [String]) {
    args.split_at(args.len() - operands(args, with_value).len())
}

pub fn value<'a>(args: &'a [String], options: &str) -> Option<&'a str> {
    args.iter().enumerate().find_map(|(at, arg)| match arg.split_once('=') {
        Some((option, value)) => among(option, options).then_some(value),
        None => args.get(at + 1).map(String::as_str).filter(|_| among(arg, options)),
    })
}

fn subcommand<'a>(args: &'a [String], names: &str) -> Option<&'a [String]> {
    let (name, rest) = operands(args, "").split_first()?;
    among(name, names)
        .then(|| operands(rest, "--with --python -p --group --extra --project --package --source --report"))
}

fn project_runner(args: &[String]) -> Launch<'_> {
    match subcommand(args, "run exec") {
        Some([file, ..]) if file.ends_with(".py") => Launch::Script(file),
        Some(command) => Launch::Command(command),
        None => Launch::Nothing,
    }
}

fn shell(args: &[String]) -> Launch<'_> {
    let (options, rest) = split_options(args, SHELL_OPTIONS);
    let has =
        |letter| options.iter().any(|o| o.starts_with('-') && !o.starts_with("--") && o.contains(letter));
    match rest.first() {
        Some(text) if has('c') => Launch::ShellText(text),
        // With -n the script is only parsed, so it is data.
        Some(_) if !has('n') => Launch::ShellScript(rest),
        _ => Launch::Nothing,
    }
}

fn python(args: &[String]) -> Launch<'_> {
    match split_options(args, "-W -X") {
        ([.., last], [module, ..]) if last == "-m" => Launch::PythonModule(module),
        _ => script(args, "-W -X", "-c"),
    }
}

/// An interpreter's first operand, unless an option in `no_script` makes it code or data.
fn script<'a>(args: &'a [String], with_value: &str, no_script: &str) -> Launch<'a> {
    let (options, rest) = split_options(args, with_value);
    let is_script = |file: &&String| *file != "-" && !options.iter().any(|it| among(it, no_script));
    rest.first().filter(is_script).map_or(Launch::Nothing, |file| Launch::Script(file))
}

fn package_manager<'a>(name: &str, args: &'a [String]) -> Launch<'a> {
    const WITH_VALUE: &str = "--prefix --cwd --dir -C -w --workspace --filter";
    let Some((action, rest)) = operands(args, WITH_VALUE).split_first() else { return Launch::Nothing };
    let rest = operands(rest, WITH_VALUE);
    let is_file = |script: &str| name == "bun" && script.contains('.');
    let run = |it: &'a String| if is_file(it) { Launch::Script(it) } else { Launch::PackageScript(it) };
    match action.as_str() {
        "test" if name == "bun" => Launch::Nothing,
        "test" | "t" => Launch::PackageScript("test"),
        "run" | "run-script" => rest.first().map_or(Launch::Nothing, run),
        "pack" => Launch::Lifecycle(&["pack", "prepare"]),
        "publish" => Launch::Lifecycle(&["prepublishOnly", "pack", "prepare", "publish"]),
        "exec" | "x" | "dlx" => Launch::Command(rest),
        _ if name != "npm" || action == "start" => run(action),
        _ => Launch::Nothing,
    }
}

fn targets(args: &[String]) -> Targets<'_> {
    const FILE: &str = "-f --file --makefile --justfile";
    let mut names = Vec::new();
    let mut rest = args;
    while let Some((name, after)) = operands(rest, &format!("{FILE} -C --directory")).split_first() {
        if !name.contains('=') && name.parse::<u32>().is_err() {
            names.push(name.as_str());
        }
        rest = after;
    }
    let ignores_failure = args.iter().any(|arg| among(arg, "-i --ignore-errors -n --dry-run -t --touch"));
    Targets { file: value(args, FILE), names, ignores_failure }
}
