//! Where in the user's program a node came from.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

/// Scopes stop growing here, so that deep calls cost no memory for each level of each node.
const LONGEST_SCOPE: usize = 512;

/// A position in a file. Lines and columns count from 1. With line 0, `file` names a node of a graph.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourcePosition {
    pub file: Arc<str>,
    pub line: u32,
    pub column: u32,
    /// The names of the scopes around an op, outermost first, and then its own: `jit(step)/encoder/dot_general`.
    pub scope: Option<Arc<str>>,
}

/// Where a node came from, if that is known.
pub type Location = Option<Arc<SourcePosition>>;

impl SourcePosition {
    pub fn new(file: impl Into<Arc<str>>, line: u32, column: u32) -> Arc<Self> {
        Arc::new(Self { file: file.into(), line, column, scope: None })
    }

    pub fn in_scope(&self, scope: Option<Arc<str>>) -> Arc<Self> {
        Arc::new(Self { file: self.file.clone(), scope, ..*self })
    }
}

impl fmt::Display for SourcePosition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => f.write_str(&self.file),
            line => write!(f, "{}:{line}:{}", self.file, self.column),
        }
    }
}

/// The location of a node whose function is run by the op at `outer`. A function that many lines may call knows
/// nothing of the scopes around it, and may have no lines either.
pub fn located_within(own: &Location, outer: &Location) -> Location {
    let Some(position) = own else { return outer.clone() };
    match (outer.as_ref().and_then(|outer| outer.scope.as_deref()), &position.scope) {
        (Some(outer), Some(inner)) if outer.len() < LONGEST_SCOPE => match joined(outer, inner) {
            Cow::Borrowed(_) => own.clone(),
            Cow::Owned(scope) => Some(position.in_scope(Some(scope.into()))),
        },
        _ => own.clone(),
    }
}

/// The scope `inner` as seen from outside `outer`, whose last names it may already start with.
fn joined<'i>(outer: &str, inner: &'i str) -> Cow<'i, str> {
    let first = |scope| str::split(scope, '/').next();
    if first(outer) == first(inner) {
        return inner.into();
    }
    let is_repeated =
        |names| inner.strip_prefix(names).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    let end = outer.match_indices('/').map(|(at, _)| at).find(|&at| is_repeated(&outer[at + 1..]));
    format!("{}/{inner}", &outer[..end.unwrap_or(outer.len())]).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_scope_is_lost_or_said_twice() {
        for (outer, inner, expected) in [
            ("jit(f)/a/jit(g)", "b/add", "jit(f)/a/jit(g)/b/add"),
            ("jit(f)/a/while", "jit(f)/a/while/body/add", "jit(f)/a/while/body/add"),
            ("jit(f)/jit(g)/b/while", "b/while/body/add", "jit(f)/jit(g)/b/while/body/add"),
            ("jit(f)/b", "bc/add", "jit(f)/b/bc/add"),
        ] {
            assert_eq!(joined(outer, inner), expected);
        }
    }
}
