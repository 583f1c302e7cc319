//! Sizes that a call chooses, and the axes that follow from them.

use wootz_ir::Failure;

use crate::Result;

/// A call may choose any value from 0 to the bound.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Size {
    pub name: String,
    pub bound: usize,
}

/// The length of an axis: `(scale * size + offset) / divisor`, rounded down. It never falls as the size grows.
#[derive(Clone, Copy, PartialEq, Eq, prost::Message)]
pub struct Formula {
    /// The position of the size among its entry's.
    #[prost(uint32, tag = "1")]
    pub size: u32,
    #[prost(int64, tag = "2")]
    pub scale: i64,
    #[prost(sint64, tag = "3")]
    pub offset: i64,
    #[prost(int64, tag = "4")]
    pub divisor: i64,
}

/// One axis of a shape that a user gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Axis {
    Fixed(usize),
    Chosen(Formula),
}

impl Formula {
    /// `None` if it would be negative, or absurd.
    pub fn at(self, sizes: &[usize]) -> Option<usize> {
        let size = i64::try_from(*sizes.get(self.size as usize)?).ok()?;
        let dividend = usize::try_from(size.checked_mul(self.scale)?.checked_add(self.offset)?).ok()?;
        dividend.checked_div(usize::try_from(self.divisor).ok()?)
    }

    /// As C and Rust write it, given how they write its size.
    pub fn text(self, size: &str) -> String {
        let scaled = if self.scale == 1 { size.into() } else { format!("{} * {size}", self.scale) };
        let sum = match self.offset {
            0 => scaled,
            offset => format!("({scaled} {} {})", if offset < 0 { '-' } else { '+' }, offset.abs()),
        };
        if self.divisor == 1 { sum } else { format!("({sum} / {})", self.divisor) }
    }

    /// One that gives each of these lengths from its sizes.
    pub(crate) fn fit(points: &[(&[usize], usize)]) -> Option<Self> {
        const MOST_STRIDE: i64 = 1 << 12;
        (0..points.first()?.0.len()).find_map(|size| {
            let pairs = || points.iter().map(|&(sizes, length)| (sizes[size] as i64, length as i64));
            let (low, high) = (pairs().min()?, pairs().max()?);
            let (run, rise) = (high.0 - low.0, high.1 - low.1);
            let strides = (2..=MOST_STRIDE).filter(|stride| (run / stride - rise).abs() <= 1);
            let slopes = [(rise.checked_div(run)?, 1)].into_iter().chain(strides.map(|stride| (1, stride)));
            slopes.filter(|&(scale, _)| scale > 0).find_map(|(scale, divisor)| {
                let offset = pairs().map(|(value, length)| length * divisor - value * scale).max()?;
                let formula = Self { size: size as u32, scale, offset, divisor };
                points.iter().all(|&(sizes, length)| formula.at(sizes) == Some(length)).then_some(formula)
            })
        })
    }
}

/// Reads a shape such as `Nx3` or `2*N+1x3`.
pub(crate) fn parse_shape(text: &str, sizes: &[Size]) -> Result<Vec<Axis>> {
    fn number(rest: &mut &str) -> Option<i64> {
        let (digits, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
        digits.parse().ok().inspect(|_| *rest = after)
    }
    fn eat(rest: &mut &str, text: &str) -> bool {
        rest.strip_prefix(text).map(|after| *rest = after).is_some()
    }
    let axis = |rest: &mut &str| {
        let factor = number(rest);
        if let Some(fixed) = factor.filter(|_| !eat(rest, "*")) {
            return Some(Axis::Fixed(fixed as usize));
        }
        // A name may have an `x` in it, so the longest counts.
        let named = sizes.iter().zip(0..).filter(|(size, _)| rest.starts_with(&size.name));
        let (Size { name, .. }, size) = named.max_by_key(|(size, _)| size.name.len())?;
        eat(rest, name);
        let sign = [("+", 1), ("-", -1)].into_iter().find(|(sign, _)| eat(rest, sign));
        let offset = sign.map_or(Some(0), |(_, sign)| Some(sign * number(rest)?))?;
        let scale = Some(factor.unwrap_or(1)).filter(|&scale| scale > 0)?;
        Some(Axis::Chosen(Formula { size, scale, offset, divisor: 1 }))
    };
    let compact = text.replace(' ', "");
    let (mut rest, mut axes) = (compact.as_str(), Vec::new());
    while !rest.is_empty() {
        let is_next = axes.is_empty() || eat(&mut rest, "x");
        axes.push(is_next.then(|| axis(&mut rest)).flatten().ok_or_else(|| {
            Failure::invalid_argument(format!(
                "each axis of the shape `{text}` must be a number, or a size that has a bound, as in `N` or `2*N+1`: \
                 give one with `--bound N=64`, or `bounds` in Python"
            ))
        })?);
    }
    Ok(axes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shapes_have_numbers_and_sizes() {
        let sizes = ["x", "max_n"].map(|name| Size { name: name.into(), bound: 4 });
        let chosen = |size, scale, offset| Axis::Chosen(Formula { size, scale, offset, divisor: 1 });
        let expected = [chosen(0, 1, 0), Axis::Fixed(30), chosen(1, 2, -1)];
        assert_eq!(parse_shape("xx30x2*max_n - 1", &sizes).unwrap(), expected);
        for wrong in ["N", "3x", "x3", "2x", "0*x", "x+", "x*max_n", "max_nn", "99999999999999999999"] {
            assert!(parse_shape(wrong, &sizes).is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_formula_is_found_only_if_it_gives_every_length() {
        let text = |length: fn(usize, usize) -> usize| {
            let sizes = Vec::from_iter((3..40).flat_map(|n| (1..4).map(move |m| [m, n])));
            let points = Vec::from_iter(sizes.iter().map(|sizes| (&sizes[..], length(sizes[0], sizes[1]))));
            Formula::fit(&points).map(|formula| formula.text(["M", "N"][formula.size as usize]))
        };
        assert_eq!(text(|m, _| m).unwrap(), "M");
        assert_eq!(text(|_, n| 3 * n - 2).unwrap(), "(3 * N - 2)");
        assert_eq!(text(|_, n| (n - 3) / 2 + 1).unwrap(), "((N - 1) / 2)");
        assert_eq!([text(|m, n| m * n), text(|_, n| n.min(38)), text(|_, n| 50 - n)], [None, None, None]);
    }
}
