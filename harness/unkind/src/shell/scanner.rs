//! The lexical level of bash: words, quotes, substitutions and here-documents. Consumed text is copied to `output`.

const METACHARACTERS: [char; 10] = [' ', '\t', '\n', ';', '&', '|', '(', ')', '<', '>'];
const MAX_DEPTH: usize = 100;

/// `None` if the text at the scanner's position is not understood.
pub(super) type Scanned = Option<()>;

/// A here-document whose body starts after the next newline.
struct HereDocument {
    delimiter: String,
    is_quoted: bool,
    strips_tabs: bool,
}

pub(super) struct Scanner<'a> {
    pub remaining: &'a str,
    pub output: String,
    here_documents: Vec<HereDocument>,
    depth: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { remaining: text, output: String::new(), here_documents: Vec::new(), depth: 0 }
    }

    pub fn is_finished(&self) -> bool {
        self.remaining.is_empty() && self.here_documents.is_empty()
    }

    /// Calls `scan` one level deeper. The depth is limited so that no input overflows the stack.
    pub fn scan_nested(&mut self, scan: impl FnOnce(&mut Self) -> Scanned) -> Scanned {
        self.depth += 1;
        let result = if self.depth > MAX_DEPTH { None } else { scan(self) };
        self.depth -= 1;
        result
    }

    pub fn copy_bytes(&mut self, byte_count: usize) {
        let (consumed, remaining) = self.remaining.split_at(byte_count);
        self.output.push_str(consumed);
        self.remaining = remaining;
    }

    fn copy_character(&mut self) -> Scanned {
        self.copy_bytes(self.remaining.chars().next()?.len_utf8());
        Some(())
    }

    /// Consumes the first of `prefixes` that the remaining text starts with.
    pub fn consume_any(&mut self, prefixes: &[&str]) -> bool {
        let prefix = prefixes.iter().find(|prefix| self.remaining.starts_with(**prefix));
        prefix.map(|prefix| self.copy_bytes(prefix.len())).is_some()
    }

    pub fn expect_prefix(&mut self, prefix: &str) -> Scanned {
        self.consume_any(&[prefix]).then_some(())
    }

    /// Returns the text up to the next metacharacter, for comparison with reserved words.
    pub fn peek_token(&self) -> &'a str {
        self.remaining.split(METACHARACTERS).next().unwrap_or_default()
    }

    pub fn consume_keyword(&mut self, keyword: &str) -> bool {
        self.skip_blanks();
        self.peek_token() == keyword && self.consume_any(&[keyword])
    }

    pub fn skip_blanks(&mut self) {
        while self.consume_any(&[" ", "\t", "\\\n"]) {}
    }

    fn skip_comment(&mut self) {
        if self.remaining.starts_with('#') {
            self.copy_bytes(self.remaining.find('\n').unwrap_or(self.remaining.len()));
        }
    }

    /// Skips blanks, comments, newlines and the here-documents that follow those.
    pub fn skip_newlines(&mut self) -> Scanned {
        loop {
            self.skip_blanks();
            self.skip_comment();
            if !self.consume_any(&["\n"]) {
                return Some(());
            }
            for document in std::mem::take(&mut self.here_documents) {
                self.scan_here_document(&document)?;
            }
        }
    }

    fn scan_here_document(&mut self, document: &HereDocument) -> Scanned {
        let mut body_length = 0;
        for line in self.remaining.split_inclusive('\n') {
            let text = if document.strips_tabs { line.trim_start_matches('\t') } else { line };
            if text.strip_suffix('\n').unwrap_or(text) == document.delimiter {
                if document.is_quoted {
                    self.copy_bytes(body_length);
                } else {
                    self.scan_embedded(body_length, |body| {
                        while !body.remaining.is_empty() {
                            body.scan_expansion()?;
                        }
                        Some(())
                    });
                }
                self.copy_bytes(line.len());
                return Some(());
            }
            body_length += line.len();
        }
        None
    }

    /// Scans the next `byte_count` bytes, which bash parses only at run time. They are copied if `scan` fails.
    fn scan_embedded(&mut self, byte_count: usize, scan: impl FnOnce(&mut Self) -> Scanned) {
        let (text, remaining) = self.remaining.split_at(byte_count);
        let mut inner = Self { depth: self.depth, ..Self::new(text) };
        let is_scanned = scan(&mut inner).is_some() && inner.is_finished();
        self.output.push_str(if is_scanned { &inner.output } else { text });
        self.remaining = remaining;
    }

    /// Scans a redirection, and returns whether there was one.
    pub fn scan_redirection(&mut self) -> Option<bool> {
        let token = self.peek_token();
        let is_descriptor = token.bytes().all(|byte| byte.is_ascii_digit()) || token.starts_with('{');
        let operator = &self.remaining[token.len()..];
        let is_redirection = operator.starts_with(['<', '>']) && !operator[1..].starts_with('(');
        if !(is_descriptor && is_redirection || self.remaining.starts_with("&>")) {
            return Some(false);
        }
        self.copy_bytes(token.len());
        let is_here_document = operator.starts_with("<<") && !operator.starts_with("<<<");
        self.consume_any(&["<<<", "<<-", "&>>", "<<", ">>", "<&", ">&", "<>", ">|", "&>", "<", ">"]);
        self.skip_blanks();
        let word = self.scan_word()?;
        if is_here_document {
            let (is_quoted, strips_tabs) = (word.contains(['\'', '"', '\\']), operator.starts_with("<<-"));
            self.here_documents.push(HereDocument { delimiter: shlex::split(word)?.concat(), is_quoted, strips_tabs });
        }
        Some(true)
    }

    /// Scans a word and returns its original text, which is empty at an operator.
    pub fn scan_word(&mut self) -> Option<&'a str> {
        let start = self.remaining;
        loop {
            let word = &start[..start.len() - self.remaining.len()];
            if self.consume_any(&["<(", ">("]) {
                self.scan_substitution()?;
            } else if word.ends_with(['=', '?', '*', '+', '@', '!']) && self.consume_any(&["("]) {
                // An array assignment or an extended glob.
                self.scan_until(")", word.ends_with('='))?;
            } else if self.remaining.is_empty() || self.remaining.starts_with(METACHARACTERS) {
                return Some(word);
            } else {
                self.scan_word_part()?;
            }
        }
    }

    /// Scans one quoted string, expansion or character.
    pub fn scan_word_part(&mut self) -> Scanned {
        if self.consume_any(&["'"]) {
            self.copy_bytes(self.remaining.find('\'')? + 1);
        } else if self.consume_any(&["$'"]) {
            self.copy_bytes(find_unescaped(self.remaining, b'\'')? + 1);
        } else if self.consume_any(&["\""]) {
            while !self.consume_any(&["\""]) {
                self.scan_expansion()?;
            }
        } else {
            self.scan_expansion()?;
        }
        Some(())
    }

    /// Scans one expansion or character, as between double quotes.
    fn scan_expansion(&mut self) -> Scanned {
        if self.consume_any(&["\\"]) {
            self.copy_character().or(Some(()))
        } else if self.consume_any(&["$$"]) {
            Some(())
        } else if self.consume_any(&["${"]) {
            self.scan_until("}", false)
        } else if self.remaining.strip_prefix('$').is_some_and(is_arithmetic) {
            self.copy_bytes(2);
            self.scan_until(")", false)
        } else if self.consume_any(&["$("]) {
            self.scan_substitution()
        } else if self.consume_any(&["`"]) {
            let length = find_unescaped(self.remaining, b'`')?;
            // bash removes one level of backslashes before it parses the text.
            let has_escapes =
                ["\\\\", "\\`", "\\$", "\\\""].iter().any(|escape| self.remaining[..length].contains(escape));
            self.scan_embedded(length, |inner| if has_escapes { None } else { inner.scan_substituted_list() });
            self.expect_prefix("`")
        } else {
            self.copy_character()
        }
    }

    /// Scans text that is not a command list, up to and including `terminator`.
    pub fn scan_until(&mut self, terminator: &str, has_comments: bool) -> Scanned {
        self.scan_nested(|scanner| {
            while !scanner.consume_any(&[terminator]) {
                if terminator == ")" && scanner.consume_any(&["("]) {
                    scanner.scan_until(")", false)?;
                } else if has_comments && scanner.remaining.starts_with('#') && scanner.output.ends_with(METACHARACTERS)
                {
                    scanner.skip_comment();
                } else {
                    scanner.scan_word_part()?;
                }
            }
            Some(())
        })
    }

    fn scan_substitution(&mut self) -> Scanned {
        let outer_documents = std::mem::take(&mut self.here_documents);
        self.scan_substituted_list()?;
        self.here_documents.splice(..0, outer_documents);
        self.expect_prefix(")")
    }
}

fn find_unescaped(text: &str, delimiter: u8) -> Option<usize> {
    let mut is_escaped = false;
    text.bytes().position(|byte| {
        let is_match = byte == delimiter && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        is_match
    })
}

/// Returns whether `text` starts with `((...))`, as opposed to nested subshells such as `((a) | b)`.
pub(super) fn is_arithmetic(text: &str) -> bool {
    let Some(inner) = text.strip_prefix("((") else { return false };
    let mut depth = 1;
    let end = inner.bytes().position(|byte| {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        depth == 0
    });
    end.is_some_and(|end| inner[end + 1..].starts_with(')'))
}
