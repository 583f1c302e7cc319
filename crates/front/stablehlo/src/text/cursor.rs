//! Tokens, and the shapes of syntax that recur.

use super::Parser;
use crate::{Error, MAX_NESTING, Result};

fn in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$')
}

impl<'t> Parser<'t> {
    pub(super) fn rest(&self) -> &'t [u8] {
        &self.text.as_bytes()[self.offset..]
    }

    pub(super) fn peek(&self) -> Option<u8> {
        self.rest().first().copied()
    }

    /// The number of bytes from `skip` on that pass `test`.
    pub(super) fn run_length(&self, skip: usize, test: impl Fn(u8) -> bool) -> usize {
        let rest = &self.rest()[skip..];
        rest.iter().position(|&byte| !test(byte)).unwrap_or(rest.len())
    }

    /// Consumes `length` bytes, and the space and comments after them.
    pub(super) fn advance(&mut self, length: usize) -> &'t str {
        let token = &self.text[self.offset..][..length];
        self.offset += length;
        loop {
            match self.rest() {
                [b' ' | b'\n' | b'\r' | b'\t', ..] => self.offset += 1,
                // A no-break space, as in what is copied from a web page.
                [0xc2, 0xa0, ..] => self.offset += 2,
                [b'/', b'/', ..] => self.offset += self.run_length(0, |byte| !matches!(byte, b'\n' | b'\r')),
                [b'/', b'*', rest @ ..] => {
                    let end = rest.windows(2).position(|pair| pair == b"*/");
                    let Some(length) = end else { return token };
                    self.offset += length + 4;
                }
                _ => return token,
            }
        }
    }

    pub(super) fn expected(&self, what: &str) -> Error {
        let word = self.run_length(0, in_word).min(40);
        let found = match self.text[self.offset..].chars().next() {
            None => "the end of the file".into(),
            Some(next) if word == 0 => format!("`{}`", next.escape_debug()).replace("\\\"", "\""),
            Some(_) => format!("`{}`", &self.text[self.offset..][..word]),
        };
        invalid!("expected {what}, found {found}").at(self.offset)
    }

    pub(super) fn at(&self, token: &str) -> bool {
        self.rest().starts_with(token.as_bytes())
    }

    /// Consumes punctuation or a whole word, if it is next.
    pub(super) fn eat(&mut self, token: &str) -> bool {
        let is_word = token.bytes().next_back().is_some_and(in_word);
        let found =
            self.at(token) && !(is_word && self.rest().get(token.len()).copied().is_some_and(in_word));
        if found {
            self.advance(token.len());
        }
        found
    }

    pub(super) fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    /// Consumes `name =`.
    pub(super) fn key(&mut self, name: &str) -> Result<()> {
        self.expect(name)?;
        self.expect("=")
    }

    pub(super) fn at_word(&self) -> bool {
        self.peek().is_some_and(|byte| byte.is_ascii_alphabetic() || byte == b'_')
    }

    pub(super) fn peek_word(&self) -> &'t str {
        &self.text[self.offset..][..self.run_length(0, in_word)]
    }

    pub(super) fn word(&mut self, what: &str) -> Result<&'t str> {
        if self.at_word() { Ok(self.advance(self.run_length(0, in_word))) } else { Err(self.expected(what)) }
    }

    /// The name after a `%`, `#`, `!`, `^` or `@`.
    pub(super) fn sigil_name(&mut self, sigil: u8) -> Result<&'t str> {
        let in_name = |byte| in_word(byte) || byte == b'-';
        let length = if self.peek() == Some(sigil) { self.run_length(1, in_name) } else { 0 };
        if length == 0 {
            return Err(self.expected(&format!("a name that starts with `{}`", sigil as char)));
        }
        Ok(&self.advance(1 + length)[1..])
    }

    pub(super) fn symbol(&mut self) -> Result<Vec<u8>> {
        if self.at("@\"") {
            self.offset += 1;
            return self.string();
        }
        Ok(self.sigil_name(b'@')?.into())
    }

    /// What is between quotes, with its escapes as they are.
    pub(super) fn raw_string(&mut self) -> Result<&'t str> {
        if !self.at("\"") {
            return Err(self.expected("a string"));
        }
        let rest = &self.text[self.offset + 1..];
        let is_escaped =
            |at: usize| rest[..at].bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1;
        let end = rest.match_indices('"').map(|(at, _)| at).find(|&at| !is_escaped(at));
        let body = end.map(|end| &rest[..end]).filter(|body| !body.contains('\n'));
        let body = body.ok_or_else(|| invalid!("the string does not end on its line").at(self.offset))?;
        self.advance(body.len() + 2);
        Ok(body)
    }

    pub(super) fn string(&mut self) -> Result<Vec<u8>> {
        let start = self.offset;
        let mut rest = self.raw_string()?.as_bytes();
        let mut bytes = Vec::with_capacity(rest.len());
        while let [first, after @ ..] = rest {
            let (byte, length) = match (first, after) {
                (b'\\', [b'n', ..]) => (b'\n', 2),
                (b'\\', [b't', ..]) => (b'\t', 2),
                (b'\\', [escaped @ (b'\\' | b'"'), ..]) => (*escaped, 2),
                (b'\\', _) => {
                    let decoded = after.get(..2).and_then(|digits| hex::decode(digits).ok());
                    (decoded.ok_or_else(|| invalid!("the string has an unknown escape").at(start))?[0], 3)
                }
                _ => (*first, 1),
            };
            bytes.push(byte);
            rest = &rest[length..];
        }
        Ok(bytes)
    }

    pub(super) fn utf8_string(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.string()?).into_owned())
    }

    /// The text of a number in any notation.
    pub(super) fn number(&mut self) -> Result<&'t str> {
        let rest = self.rest();
        let mut length = usize::from(matches!(rest, [b'-' | b'+', ..]));
        let digits = |from: usize| self.run_length(from, |byte| byte.is_ascii_digit());
        if rest[length..].starts_with(b"0x") {
            return Ok(
                self.advance(length + 2 + self.run_length(length + 2, |byte| byte.is_ascii_hexdigit()))
            );
        }
        if digits(length) == 0 {
            return Err(self.expected("a number"));
        }
        length += digits(length);
        if rest.get(length) == Some(&b'.') {
            length += 1 + digits(length + 1);
        }
        length += match rest[length..] {
            [b'e' | b'E', b'0'..=b'9', ..] => 1 + digits(length + 1),
            [b'e' | b'E', b'-' | b'+', b'0'..=b'9', ..] => 2 + digits(length + 2),
            _ => 0,
        };
        Ok(self.advance(length))
    }

    pub(super) fn integer<T: std::str::FromStr>(&mut self) -> Result<T> {
        let start = self.offset;
        let text = self.number()?;
        text.parse()
            .map_err(|_| invalid!("`{text}` is not an integer in the range that is allowed here").at(start))
    }

    /// Items with commas between them, up to and including `close`.
    pub(super) fn list_until<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") && !self.at(close) {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    pub(super) fn list<T>(
        &mut self,
        open: &str,
        close: &str,
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.expect(open)?;
        self.list_until(close, item)
    }

    /// One or more items with commas between them.
    pub(super) fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Skips a bracket of any kind, what it holds, and its partner.
    pub(super) fn skip_group(&mut self) -> Result<()> {
        let (start, mut open) = (self.offset, 0usize);
        loop {
            match self.rest() {
                [] => return Err(invalid!("this bracket is not closed").at(start)),
                [b'"', ..] => drop(self.raw_string()?),
                [b'-', b'>', ..] => drop(self.advance(2)),
                [byte, ..] => {
                    open = (open + usize::from(b"<([{".contains(byte)))
                        .saturating_sub(b">)]}".contains(byte).into());
                    self.advance(self.text.ceil_char_boundary(self.offset + 1) - self.offset);
                }
            }
            if open == 0 {
                return Ok(());
            }
        }
    }

    /// Guards a rule that may recurse.
    pub(super) fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        ensure!(self.depth < MAX_NESTING, "the program nests more than {MAX_NESTING} deep");
        self.depth += 1;
        let result = rule(self);
        self.depth -= 1;
        result
    }

    /// Applies `rule` at another place in the file, and comes back.
    pub(super) fn detour<T>(
        &mut self,
        offset: usize,
        rule: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let back = std::mem::replace(&mut self.offset, offset);
        let result = rule(self).map_err(|error| error.at(self.offset));
        self.offset = back;
        result
    }
}
