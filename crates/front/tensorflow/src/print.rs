//! The host's half of `tf.print`, which writes tensors as TensorFlow does.
//!
//! The call's operands are whether to print at all, and then each tensor's buffer and its `i64` shape. Its
//! attributes are the text before each tensor by its number, the text at the `end`, the `stream`, and how many
//! elements at each end of an axis `summarize` it.

use std::io::{self, Write};

use wootz_ir::{Attribute, CustomCall, ElementType, HostError, Literal, TensorType, row_major_strides};

/// The target of the custom call.
pub const PRINT: &str = "tensorflow.print";

#[derive(Clone, Copy)]
pub(crate) enum Stream {
    Output,
    Error,
}

impl Stream {
    pub(crate) fn named(name: &str) -> Option<Self> {
        match name {
            "stdout" => Some(Self::Output),
            "stderr" | "log(info)" | "log(warning)" | "log(error)" => Some(Self::Error),
            _ => None,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Output => "stdout",
            Self::Error => "stderr",
        }
    }
}

/// Performs one [`PRINT`] call.
pub fn print(call: &CustomCall, types: &[TensorType], operands: &[&[u8]]) -> Result<(), HostError> {
    if operands.first().is_some_and(|is_alive| *is_alive == [0]) {
        return Ok(());
    }
    let (stream, text) = text(call, types, operands).ok_or("the call is not one that `tf.print` makes")?;
    match stream {
        Stream::Output => io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush())?,
        Stream::Error => io::stderr().write_all(text.as_bytes())?,
    }
    Ok(())
}

fn text(call: &CustomCall, types: &[TensorType], operands: &[&[u8]]) -> Option<(Stream, String)> {
    let attribute = |name: &str| match call.attributes.get(name)? {
        Attribute::Bytes(bytes) => str::from_utf8(bytes).ok(),
        _ => None,
    };
    let Attribute::Literal(ends) = call.attributes.get("summarize")? else { return None };
    let ends = usize::try_from(*ends.as_slice::<i64>()?.first()?).unwrap_or(usize::MAX / 2);
    let mut text = String::new();
    for number in 0..operands.len() / 2 {
        let operand =
            |index: usize| Literal::from_bytes(types.get(index)?.clone(), operands.get(index)?).ok();
        let (buffer, shape) = (operand(2 * number + 1)?, operand(2 * number + 2)?);
        let sizes = shape.as_slice::<i64>().unwrap_or_default().iter().zip(&buffer.ty().dims);
        let sizes = sizes.map(|(&size, &bound)| bound.min(size as usize));
        let axes = Vec::from_iter(sizes.zip(row_major_strides(&buffer.ty().dims)));
        text += attribute(&number.to_string())?;
        (axes.len() == buffer.ty().rank())
            .then(|| Summary { buffer: &buffer, axes: &axes, ends }.write(0, 0, &mut text))?;
    }
    Some((Stream::named(attribute("stream")?)?, text + attribute("end")?))
}

struct Summary<'a> {
    buffer: &'a Literal,
    /// The size and the stride of each.
    axes: &'a [(usize, usize)],
    ends: usize,
}

impl Summary<'_> {
    /// The part that starts at `position` and has the axes from `axis` on.
    fn write(&self, axis: usize, position: usize, text: &mut String) {
        let Some(&(size, stride)) = self.axes.get(axis) else {
            return text.push_str(&element(self.buffer, position));
        };
        let inner = self.axes.len() - axis - 1;
        let gap = if inner == 0 { " ".into() } else { "\n".repeat(inner) + &" ".repeat(axis + 1) };
        let (head, tail) = (size.min(self.ends), self.ends.max(size.saturating_sub(self.ends)));
        let indices =
            (0..head).map(Some).chain((size > 2 * self.ends).then_some(None)).chain((tail..size).map(Some));
        text.push('[');
        for (count, index) in indices.enumerate() {
            text.push_str(if count > 0 { &gap } else { "" });
            match index {
                Some(index) => self.write(axis + 1, position + index * stride, text),
                None => text.push_str("..."),
            }
        }
        text.push(']');
    }
}

fn element(buffer: &Literal, position: usize) -> String {
    let element = buffer.ty().element;
    match (buffer.integer_at(position), buffer.float_at(position)) {
        (Some(integer), _) => integer.to_string(),
        (_, Some(float)) => number(float, element),
        _ => {
            let bits = buffer.bits_at(position);
            let part = |bits| {
                number(Literal::from_bits(element.real(), bits).float_at(0).unwrap_or(0.0), element.real())
            };
            format!("({},{})", part(bits), part(bits >> element.real().bits()))
        }
    }
}

/// With as many digits as the type is sure of, unless it takes more to tell the number from its neighbours.
fn number(x: f64, element: ElementType) -> String {
    let (usual, most) = if element == ElementType::F64 { (15, 17) } else { (6, 9) };
    let short = with_digits(x, usual);
    let is_exact =
        if element == ElementType::F64 { short.parse() == Ok(x) } else { short.parse() == Ok(x as f32) };
    if is_exact { short } else { with_digits(x, most) }
}

/// C's `%g`.
fn with_digits(x: f64, digits: usize) -> String {
    let scientific = format!("{x:.*e}", digits - 1);
    let Some((mantissa, exponent)) = scientific.split_once('e') else { return scientific.to_lowercase() };
    let exponent: i32 = exponent.parse().unwrap_or(0);
    let trimmed = |text: &str| {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }.to_owned()
    };
    match usize::try_from(digits as i32 - 1 - exponent) {
        Ok(decimals) if exponent >= -4 => trimmed(&format!("{x:.decimals$}")),
        _ => format!("{}e{exponent:+03}", trimmed(mantissa)),
    }
}
