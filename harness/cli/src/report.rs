//! `unkind report`.

use unkind::{
    Error, Result,
    report::{Comparison, Saved, Summary},
};

use crate::{Exit, arguments::Report, print_stderr, print_stdout, run::open_results_directory};

pub fn saved(arguments: &Report) -> Result<Exit> {
    let saved = Saved::read(&arguments.directories)?;
    let (results, baseline) = (saved.results(), Saved::read(arguments.baseline.as_slice())?);
    let comparison = arguments.baseline.as_ref().map(|_| Comparison::new(&results, &baseline.results()));
    let output_directory = match (&arguments.out, arguments.directories.as_slice()) {
        (None, [input]) if input.is_dir() => Some(input),
        (output_directory, _) => output_directory.as_ref(),
    };
    match output_directory {
        Some(directory) if arguments.out.is_none() || saved.is_read_from(directory) => {
            if arguments.directories.len() > 1 {
                return Err(Error::invalid(format!("--out {} is one of the inputs to merge", directory.display()))
                    .with_hint("choose a new directory"));
            }
            saved.render_into(directory, comparison.as_ref())?
        }
        // What is missing stays so in the merged results.
        Some(directory) => saved.copy_to(
            &open_results_directory(directory, results.len() + saved.missing.len(), None)?,
            comparison.as_ref(),
        )?,
        None => {}
    }
    let summary = Summary::new(&results, comparison.as_ref()).add_gaps(&saved.missing);
    print_stdout(summary.plain());
    summary.get_gaps().iter().for_each(|gap| print_stderr(format!("error: {gap}")));
    Ok(if comparison.as_ref().is_some_and(Comparison::has_regressed) {
        Exit::Failed
    } else {
        Exit::of(&results, !summary.get_gaps().is_empty())
    })
}
