//! Machine code as text.

use std::fmt;

use wootz_link::Image;

/// An image, and each instruction as it was meant. None is found by decoding, so a disassembler can check them.
pub struct Listing {
    pub image: Image,
    /// In order of offset.
    pub lines: Vec<Line>,
}

pub struct Line {
    pub offset: usize,
    pub text: String,
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut functions = self.image.functions.iter().peekable();
        for Line { offset, text } in &self.lines {
            if let Some(function) = functions.next_if(|function| function.offset <= *offset) {
                writeln!(f, "{}{}:", if function.offset > 0 { "\n" } else { "" }, function.name)?;
            }
            writeln!(f, "{offset:#8x}  {text}")?;
        }
        Ok(())
    }
}
