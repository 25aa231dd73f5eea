//! The `unkind` command.

mod arguments;
mod catalogue;
mod housekeeping;
mod init;
mod overrides;
mod qualify;
mod report;
mod run;
mod watch;

use std::{io::Write, process::ExitCode};

use clap::{CommandFactory, Parser};
use unkind::{ErrorKind, Result, Scenario, escape_control_characters};

use arguments::{Arguments, Command, FileKind};

/// How the command ended.
#[derive(Clone, Copy)]
enum Exit {
    AsExpected = 0,
    Failed = 1,
    BadInput = 2,
    CouldNotTell = 3,
    Interrupted = 130,
}

impl Exit {
    fn of(results: &[&unkind::report::RunResult], is_incomplete: bool) -> Self {
        use unkind::report::Verdict;
        let has = |verdict| results.iter().any(|result| result.verdict == verdict);
        if has(Verdict::Failed) {
            Self::Failed
        } else if has(Verdict::Error) || is_incomplete {
            Self::CouldNotTell
        } else {
            Self::AsExpected
        }
    }
}

/// Prints a result, with terminal escapes and CI workflow commands neutralized.
fn print_stdout(text: impl AsRef<str>) {
    print_verbatim(&escape_control_characters(text.as_ref()));
}

/// Prints a document that is compiled into unkind. A closed pipe, as after `head`, is no error.
fn print_verbatim(text: &str) {
    let _ = writeln!(std::io::stdout(), "{}", text.trim_end());
}

/// Prints something that is not the result.
fn print_stderr(text: impl AsRef<str>) {
    let _ = writeln!(std::io::stderr(), "{}", escape_control_characters(text.as_ref()));
}

fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        // A usage error quotes the arguments, which can be any text.
        Err(error) if error.use_stderr() => {
            print_stderr(error.to_string().trim_end());
            return ExitCode::from(Exit::BadInput as u8);
        }
        Err(help) => help.exit(),
    };
    let exit = dispatch(arguments.command).unwrap_or_else(|error| {
        print_stderr(format!("error: {error}"));
        match error.kind() {
            ErrorKind::Failed => Exit::Failed,
            ErrorKind::Invalid => Exit::BadInput,
            ErrorKind::Inconclusive => Exit::CouldNotTell,
        }
    });
    ExitCode::from(exit as u8)
}

fn dispatch(command: Command) -> Result<Exit> {
    match command {
        Command::List { tag, markdown: true, .. } => catalogue::table(&tag)?,
        Command::List { tag, json, .. } => catalogue::list(&tag, json)?,
        Command::Qualify(arguments) => return block_on(qualify::system(arguments)),
        Command::Report(arguments) => return report::saved(&arguments),
        Command::Show { name } => catalogue::show(&name)?,
        Command::Check { files } => catalogue::check(&files)?,
        Command::Init { path, out } => init::create_system_file(&path, &out)?,
        Command::Schema { kind } => {
            let schema = match kind {
                FileKind::Scenario => Scenario::schema(),
                FileKind::Steps => Scenario::build_steps_schema(),
                FileKind::System => unkind::system::System::build_schema(),
            };
            print_verbatim(&format!("{schema:#}"));
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "unkind", &mut script);
            print_verbatim(&String::from_utf8_lossy(&script));
        }
        Command::Run(arguments) => return block_on(run::scenarios(arguments)),
        Command::Cluster(command) => return interruptible(housekeeping::cluster(command)),
        Command::Image(command) => return interruptible(housekeeping::image(command)),
        Command::Doctor => return block_on(housekeeping::doctor()),
        Command::Clean { images } => return interruptible(housekeeping::clean(images)),
    }
    Ok(Exit::AsExpected)
}

fn block_on(work: impl Future<Output = Result<Exit>>) -> Result<Exit> {
    tokio::runtime::Runtime::new().map_err(unkind::Error::inconclusive)?.block_on(work)
}

/// Dropping the work removes whatever it had made.
fn interruptible(work: impl Future<Output = Result<()>>) -> Result<Exit> {
    block_on(async {
        match unkind::interruption().run_until_cancelled(work).await {
            Some(outcome) => outcome.map(|()| Exit::AsExpected),
            None => Ok(Exit::Interrupted),
        }
    })
}
