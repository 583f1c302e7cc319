//! The tokens that HLO spells otherwise than MLIR does.

use crate::Result;
use crate::text::Parser;

/// The name of an instruction, a computation or an opcode, without its optional `%`.
pub fn name<'t>(parser: &mut Parser<'t>) -> Result<&'t str> {
    let sigil = usize::from(parser.at("%"));
    match parser.run_length(sigil, |byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte)) {
        0 => Err(parser.expected("a name")),
        length => Ok(&parser.advance(sigil + length)[sigil..]),
    }
}

/// `name=`
pub fn key<'t>(parser: &mut Parser<'t>) -> Result<&'t str> {
    let name = name(parser)?;
    parser.expect("=").map(|()| name)
}

/// The text of a value of any kind. It ends at a comma, a space or a comment outside brackets and quotes.
pub fn value<'t>(parser: &mut Parser<'t>) -> Result<&'t str> {
    let (rest, mut length, mut depth, mut is_quoted) = (parser.rest(), 0, 0usize, false);
    while let Some(&byte) = rest.get(length) {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'\\' if is_quoted => length += 1,
            _ if is_quoted => {}
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' if depth > 0 => depth -= 1,
            _ if depth == 0 && (!byte.is_ascii_graphic() || b",/)]}".contains(&byte)) => break,
            _ => {}
        }
        length += 1;
    }
    ensure!(depth == 0 && !is_quoted, "a bracket or a quote in this value is not closed");
    Ok(parser.advance(length))
}

/// A string with C's escapes.
pub fn string(parser: &mut Parser) -> Result<Vec<u8>> {
    let start = parser.offset;
    let mut rest = parser.raw_string()?.as_bytes();
    let code = |digits: &[u8], radix| u8::from_str_radix(str::from_utf8(digits).ok()?, radix).ok();
    let mut bytes = Vec::with_capacity(rest.len());
    while let [first, after @ ..] = rest {
        let (byte, length) = match (first, after) {
            (b'\\', [b'n', ..]) => (Some(b'\n'), 2),
            (b'\\', [b'r', ..]) => (Some(b'\r'), 2),
            (b'\\', [b't', ..]) => (Some(b'\t'), 2),
            (b'\\', [escaped @ (b'\\' | b'"' | b'\''), ..]) => (Some(*escaped), 2),
            (b'\\', [b'x', _, _, ..]) => (code(&after[1..3], 16), 4),
            (b'\\', _) => (after.get(..3).and_then(|digits| code(digits, 8)), 4),
            _ => (Some(*first), 1),
        };
        bytes.push(byte.ok_or_else(|| invalid!("the string has an unknown escape").at(start))?);
        rest = &rest[length..];
    }
    Ok(bytes)
}

/// `{1,2,3}`
pub fn integers<T: std::str::FromStr>(parser: &mut Parser) -> Result<Vec<T>> {
    parser.list("{", "}", Parser::integer)
}

/// `{key=value key=value}`. `field` reads each value.
pub fn record<'t>(
    parser: &mut Parser<'t>,
    mut field: impl FnMut(&mut Parser<'t>, &'t str) -> Result<()>,
) -> Result<()> {
    parser.expect("{")?;
    while !parser.eat("}") {
        let key = key(parser)?;
        field(parser, key)?;
        parser.eat(",");
    }
    Ok(())
}
