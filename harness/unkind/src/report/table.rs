//! A table of text, which each kind of report draws in its own way.

/// A table with a title.
pub(crate) struct Table {
    pub title: &'static str,
    pub head: &'static [&'static str],
    pub rows: Vec<Vec<String>>,
    pub note: Option<String>,
}

pub(super) fn seconds(value: impl Into<Option<f64>>) -> String {
    value.into().map_or("-".into(), |value| format!("{value:.1} s"))
}

/// Markdown would otherwise take the user's text for markup.
pub(super) fn escaped(text: &str) -> String {
    let escape = |character: char| match character {
        '\n' => " ".into(),
        '<' | '>' | '&' | '|' | '`' | '*' | '_' | '[' | ']' | '\\' | '~' | '$' => format!("&#{};", character as u32),
        _ => character.to_string(),
    };
    text.chars().map(escape).collect()
}

impl Table {
    pub(super) fn plain(&self) -> String {
        let head: Vec<String> = self.head.iter().map(|&cell| cell.into()).collect();
        let rows = || std::iter::once(&head).chain(&self.rows);
        let widths: Vec<usize> =
            (0..head.len()).map(|column| rows().map(|row| row[column].chars().count()).max().unwrap_or(0)).collect();
        let line = |row: &Vec<String>| {
            let cells: Vec<String> = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).collect();
            format!("{}\n", cells.join("  ").trim_end())
        };
        rows().map(line).chain(self.note.as_ref().map(|note| format!("{note}\n"))).collect()
    }

    pub(super) fn markdown(&self) -> String {
        let line = |row: &Vec<String>| {
            format!("| {} |\n", row.iter().map(|cell| escaped(cell)).collect::<Vec<_>>().join(" | "))
        };
        let (head, rule, rows) =
            (self.head.join(" | "), "---|".repeat(self.head.len()), self.rows.iter().map(line).collect::<String>());
        format!("### {}\n\n| {head} |\n|{rule}\n{rows}\n{}\n", self.title, self.note.as_deref().unwrap_or_default())
    }
}
