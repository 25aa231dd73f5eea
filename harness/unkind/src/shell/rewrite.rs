//! The grammar level of bash, and the rewrites that no shell option provides. Line numbers are preserved.
//!
//! - Each producer of a pipeline is wrapped so that its SIGPIPE counts as success.
//! - `! pipeline` as a statement is made subject to errexit.
//! - Substitutions, `eval` and the script get a command that makes the prelude check their last statuses.
//!
//! The inserted text uses only builtins, so that a function still works after `export -f` or `declare -f`.

use super::scanner::{Scanned, Scanner, is_arithmetic};

const LIST_TERMINATORS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];
const CASE_TERMINATORS: [&str; 3] = [";;&", ";;", ";&"];
/// A command that preserves `$?`. It triggers the prelude's DEBUG trap, which checks the previous pipeline.
const KEEP_STATUS: &str = "(exit ${?-})";

/// Returns the rewritten `script`, or the number of the line that was not understood.
pub(super) fn rewrite_script(script: &str) -> Result<String, usize> {
    let mut scanner = Scanner::new(script);
    match scanner.scan_list(false) {
        Some(()) if scanner.is_finished() => Ok(format!("{}\n\n{KEEP_STATUS}", scanner.output)),
        _ => Err(scanner.output.lines().count().max(1)),
    }
}

/// Inserted text spells the parameter `${?-}`, which this function and the prelude tell from the user's.
fn reads_last_status(script: &str) -> bool {
    script.contains("$?") || script.contains("${?}")
}

impl<'a> Scanner<'a> {
    /// Scans commands up to a token that ends a list. `is_condition` is true after `if`, `elif`, `while` and `until`.
    pub(super) fn scan_list(&mut self, is_condition: bool) -> Scanned {
        self.scan_nested(|scanner| {
            loop {
                scanner.skip_newlines()?;
                if scanner.is_at_list_end() {
                    return Some(());
                }
                let length_before = scanner.remaining.len();
                scanner.scan_and_or_list(is_condition)?;
                if !scanner.is_at_list_end() {
                    scanner.consume_any(&[";", "&"]);
                }
                (scanner.remaining.len() < length_before).then_some(())?;
            }
        })
    }

    /// Scans the commands of a command substitution or a process substitution.
    pub(super) fn scan_substituted_list(&mut self) -> Scanned {
        // `$(<file)` has no command.
        let has_command = !self.remaining.trim_start().starts_with(['<', ')']);
        let start = self.output.len();
        self.scan_list(false)?;
        // bash would `exec` a substitution's only command, and so skip the prelude's EXIT trap.
        if has_command {
            let no_op =
                if reads_last_status(&self.output[start..]) { format!(" {KEEP_STATUS} && :; ") } else { ":; ".into() };
            self.output.insert_str(start, &no_op);
        }
        Some(())
    }

    fn is_at_list_end(&self) -> bool {
        self.remaining.is_empty()
            || self.remaining.starts_with(')')
            || CASE_TERMINATORS.iter().any(|terminator| self.remaining.starts_with(terminator))
            || LIST_TERMINATORS.contains(&self.peek_token())
    }

    fn scan_and_or_list(&mut self, is_condition: bool) -> Scanned {
        loop {
            let start = self.output.len();
            let is_negated = self.scan_pipeline()?;
            if !self.consume_any(&["&&", "||"]) {
                if is_negated && !is_condition {
                    self.output.insert_str(start, "{ ");
                    self.output.push_str(" || false; } ");
                }
                return Some(());
            }
            self.skip_newlines()?;
        }
    }

    /// Scans a pipeline, and returns whether it has a `!`.
    fn scan_pipeline(&mut self) -> Option<bool> {
        let mut is_negated = false;
        loop {
            if self.consume_keyword("!") {
                is_negated = true;
            } else if self.consume_keyword("time") {
                self.consume_keyword("-p");
            } else {
                break;
            }
        }
        loop {
            let start = self.output.len();
            let command_name = self.scan_command()?;
            if self.remaining.starts_with("||") || !self.remaining.starts_with('|') {
                return Some(is_negated);
            }
            self.wrap_producer(start, command_name);
            self.consume_any(&["|&", "|"]);
            self.skip_newlines()?;
        }
    }

    /// Wraps `output[start..]`. The inner subshell receives the SIGPIPE of a builtin. The outer one maps the status in
    /// an EXIT trap, because `||` would disable errexit in the producer.
    fn wrap_producer(&mut self, start: usize, command_name: &str) {
        // These print state that the wrapper would reset.
        let prints_statuses = ["echo", "printf"].contains(&command_name) && self.output[start..].contains("PIPESTATUS");
        if prints_statuses || ["jobs", "trap"].contains(&command_name) {
            return;
        }
        // 141 is SIGPIPE. curl ignores that signal, and exits with 23 after any failed write. The write end of a pipe
        // polls as readable once it has no reader.
        let curl_case = if command_name == "curl" { " 23) ! read -t 0 <&1 || exit 0; exit 23;;" } else { "" };
        let trap = format!("trap 'case ${{?-}} in 141) exit 0;;{curl_case} esac' EXIT");
        // Only a `;` preserves `$?`, but bash 5.2 drops one that follows a here-document in a command substitution.
        let prefix = match reads_last_status(&self.output[start..]) {
            true => format!(" ( _unkind_status=${{?-}}; {trap}; (exit $_unkind_status) && :; ( "),
            false => format!(" ( {trap} && ( "),
        };
        self.output.insert_str(start, &prefix);
        self.output.push_str(" ) ) ");
    }

    /// Scans a command with its redirections and trailing blanks. Returns its name, or "" for a compound command.
    fn scan_command(&mut self) -> Option<&'a str> {
        match self.peek_token() {
            "" if is_arithmetic(self.remaining) => {
                self.expect_prefix("(").and_then(|()| self.scan_until(")", false))?
            }
            "" if self.consume_any(&["("]) => self.scan_list(false).and_then(|()| self.expect_prefix(")"))?,
            "{" | "if" | "while" | "until" => self.scan_keyword_lists()?,
            "for" | "select" => self.scan_for_loop()?,
            "case" => self.scan_case()?,
            "[[" => self.scan_conditional_expression()?,
            "function" => {
                self.consume_keyword("function");
                self.skip_blanks();
                self.scan_word()?;
                return self.scan_function_body();
            }
            _ => return self.scan_simple_command(),
        }
        self.skip_blanks();
        while self.scan_redirection()? {
            self.skip_blanks();
        }
        Some("")
    }

    fn scan_simple_command(&mut self) -> Option<&'a str> {
        let mut words = Vec::new();
        loop {
            self.skip_blanks();
            if self.scan_redirection()? {
                continue;
            }
            let is_coprocess = matches!(words[..], ["coproc"] | ["coproc", _]);
            if is_coprocess && (self.remaining.starts_with('(') || ["{", "while"].contains(&self.peek_token())) {
                return self.scan_command();
            }
            if self.remaining.starts_with('(') && words.len() == 1 {
                return self.scan_function_body();
            }
            match if self.remaining.starts_with('#') { "" } else { self.scan_word()? } {
                "" => break,
                word => words.push(word),
            }
        }
        let command_name = words.into_iter().find(|word| !word.contains('=')).unwrap_or_default();
        if command_name == "eval" {
            // The evaluated text is not rewritten, so the DEBUG trap must see the statuses of its last pipeline.
            self.output.push_str(&format!(r" $'\n{KEEP_STATUS}' "));
        }
        Some(command_name)
    }

    /// Scans what follows a function's name.
    fn scan_function_body(&mut self) -> Option<&'a str> {
        self.skip_blanks();
        if self.remaining.strip_prefix('(').is_some_and(|text| text.trim_start().starts_with(')')) {
            self.copy_bytes(self.remaining.find(')')? + 1);
        }
        self.skip_newlines()?;
        self.scan_command()
    }

    /// Scans lists that are delimited by reserved words, up to the word that closes the compound command.
    fn scan_keyword_lists(&mut self) -> Scanned {
        loop {
            let keyword = self.peek_token();
            self.copy_bytes(keyword.len());
            match keyword {
                "fi" | "done" | "}" => return Some(()),
                "if" | "elif" | "while" | "until" => self.scan_list(true)?,
                "{" | "then" | "else" | "do" => self.scan_list(false)?,
                _ => return None,
            }
        }
    }

    fn scan_for_loop(&mut self) -> Scanned {
        self.scan_word()?;
        self.skip_blanks();
        if self.consume_any(&["("]) {
            self.scan_until(")", false)?;
        } else {
            self.scan_word()?;
        }
        self.skip_newlines()?;
        if self.peek_token() == "in" {
            self.scan_simple_command()?;
        }
        self.consume_any(&[";"]);
        self.skip_newlines()?;
        self.scan_keyword_lists()
    }

    fn scan_case(&mut self) -> Scanned {
        self.consume_keyword("case");
        self.skip_blanks();
        self.scan_word()?;
        self.skip_newlines()?;
        self.expect_prefix("in")?;
        loop {
            self.skip_newlines()?;
            if self.consume_keyword("esac") {
                return Some(());
            }
            self.consume_any(&["("]);
            self.scan_until(")", false)?;
            self.scan_list(false)?;
            self.consume_any(&CASE_TERMINATORS);
        }
    }

    fn scan_conditional_expression(&mut self) -> Scanned {
        while !self.consume_keyword("]]") {
            if self.scan_word()?.is_empty() {
                self.scan_word_part()?;
            }
        }
        Some(())
    }
}
