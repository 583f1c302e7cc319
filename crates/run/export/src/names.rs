//! Identifiers: those that the user chooses, and those made from the model's names.

use rustc_hash::FxHashSet;
use wootz_ir::Failure;

use crate::Result;
use crate::sizes::Size;
use crate::text::COMMON;

/// What C, C++ or gcc's default dialects have taken.
const RESERVED: &str = "_Alignas _Alignof _Atomic _Bool _Complex _Generic _Noreturn _Static_assert _Thread_local \
    NULL alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t char32_t char8_t class \
    co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype \
    default delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline \
    int linux long main mutable namespace new noexcept not not_eq nullptr operator or or_eq \
    private protected public register reinterpret_cast requires restrict return short signed sizeof static \
    static_assert static_cast std struct switch template this thread_local throw true try typedef typeid typename \
    typeof union unix unsigned using virtual void volatile wchar_t while xor xor_eq";

/// The likeliest names of the C library's own, and the namespaces that a class's header opens. A library's
/// function would clash with one of these, or take its place in the whole program.
const TAKEN: &str = "abort abs acos acosh asin asinh atan atan2 atanh basename bind calloc cbrt ceil clock close conj \
    connect cos cosh div erf erfc exit exp exp2 expm1 fabs floor fma fmax fmin fmod free gamma hypot index j0 j1 jn \
    lgamma link log log10 log1p log2 malloc memcmp memcpy memmove memset nan open pause pipe poll pow printf puts \
    qsort raise rand random read realloc remainder remove rint round select signal sin sinh sleep sqrt stat strlen \
    sync system tan tanh tensorflow tgamma time trunc wait write xla y0 y1 yn";

/// How the names end that a header gives to functions and tables.
const ENDINGS: &[&str] =
    &["", "_run", "_wootz_call", "_wootz_facts", "_buffers", "_library", "_message", "_lay_out", "_in_place"];

/// The names that the user gives to a library and its class. They are valid.
#[derive(Clone, Debug)]
pub struct Names {
    pub(crate) library: String,
    /// For each entry, the name of its plain call and what the user called it.
    pub(crate) entries: Vec<(String, Option<String>)>,
    /// The namespaces and then the class, or nothing.
    pub(crate) class: Vec<String>,
    /// Whether the class also has the accessors `arg_feed_X` and `result_fetch_Y`, as `saved_model_cli` names them.
    pub(crate) has_prefixed_accessors: bool,
}

impl Names {
    pub fn new(library: &str, class: Option<&str>, has_prefixed_accessors: bool) -> Result<Self> {
        const RULE: &str =
            "use letters, digits and underscores, with no digit first and no word that C or C++ reserves";
        if !is_free(library) {
            return Err(Failure::invalid_argument(format!(
                "{library:?} cannot be the name of a library: {RULE}"
            )));
        }
        if TAKEN.split_whitespace().any(|word| word == library) {
            return Err(Failure::invalid_argument(format!(
                "`{library}` cannot be the name of a library: C and C++ programs already use it"
            )));
        }
        let parts = class.map_or(Vec::new(), |class| {
            class.strip_prefix("::").unwrap_or(class).split("::").map(str::to_owned).collect()
        });
        if let Some(class) = class.filter(|_| !parts.iter().all(|part| is_free(part))) {
            return Err(Failure::invalid_argument(format!(
                "{class:?} cannot be the name of a class: write `Name` or `space::Name`, and {RULE}"
            )));
        }
        let entries = vec![(library.into(), None)];
        let names = Self { library: library.into(), entries, class: parts, has_prefixed_accessors };
        let mut words = COMMON.iter().flat_map(|text| text.split(|c| !is_word_character(c)));
        match words.find(|word| word.to_lowercase().starts_with("wootz") && names.is_own(word)) {
            Some(word) => Err(Failure::invalid_argument(format!(
                "`{library}` cannot be the name of a library: its header already has `{word}`"
            ))),
            None => Ok(names),
        }
    }

    /// For a library whose entries each have a name after its own.
    pub fn with_entries<'s>(self, suffixes: impl Iterator<Item = &'s str>) -> Result<Self> {
        // Macros have the names in capitals.
        let (mut namer, mut entries) = (Namer::new(ENDINGS.iter().copied()), Vec::new());
        namer.try_claim("message");
        for suffix in suffixes {
            let Some(stem) = words(suffix).filter(|stem| namer.try_claim(&stem.to_lowercase())) else {
                return Err(Failure::invalid_argument(format!(
                    "{suffix:?} cannot be the name of an entry: it needs letters or digits, and must differ from \
                     `message` and from the other entries' functions by more than its case"
                )));
            };
            entries.push((
                Self::new(&format!("{}_{stem}", self.library), None, false)?.library,
                Some(suffix.into()),
            ));
        }
        Ok(Self { entries, ..self })
    }

    /// Whether the header gives this name to a function or a table.
    pub(crate) fn is_own(&self, name: &str) -> bool {
        let has = |(entry, _): &(String, _)| {
            name.strip_prefix(entry).is_some_and(|ending| ENDINGS.contains(&ending))
        };
        self.entries.iter().any(has) || name.strip_prefix(&self.library) == Some("_message")
    }
}

/// Each size must have a bound above 0, and a name that a parameter of the plain call can have.
pub fn check_sizes(sizes: &[Size]) -> Result<()> {
    let mut namer = Namer::new([""]);
    for Size { name, bound } in sizes {
        let numbered =
            |prefix| name.strip_prefix(prefix).is_some_and(|rest| !rest.starts_with(char::is_alphabetic));
        let is_taken =
            name == "scratch" || name.ends_with("_t") || ["arg", "result", "wootz"].into_iter().any(numbered);
        let fault = match bound {
            _ if !is_free(name) || is_taken => {
                "must be a name that C allows and the header does not use, such as `N`"
            }
            _ if !namer.try_claim(&name.to_uppercase()) => {
                "has two bounds, or differs from another only by its case"
            }
            0 => "must have a bound of 1 or more",
            _ => continue,
        };
        return Err(Failure::invalid_argument(format!("the size {name:?} {fault}")));
    }
    Ok(())
}

fn is_word_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(is_word_character)
}

fn is_free(name: &str) -> bool {
    is_identifier(name) && !RESERVED.split_whitespace().any(|word| word == name)
}

/// A variable's name without the ending that TensorFlow gives to every checkpoint key.
pub fn short(name: &str) -> &str {
    name.strip_suffix("/.ATTRIBUTES/VARIABLE_VALUE").unwrap_or(name)
}

/// What can follow a prefix such as `arg_` for a name from the model. One that already can is kept as it is.
pub fn stem(name: &str) -> Option<String> {
    let name = short(name);
    // JAX starts every result's path alike.
    let name = name.strip_prefix("result").filter(|path| path.starts_with(['[', '.'])).unwrap_or(name);
    words(name)
}

fn words(name: &str) -> Option<String> {
    let words: Vec<_> = name.split(|c| !is_word_character(c)).filter(|word| !word.is_empty()).collect();
    (!words.is_empty()).then(|| words.join("_"))
}

/// Hands out names that stay distinct under each of some endings.
pub struct Namer {
    endings: Vec<String>,
    taken: FxHashSet<String>,
}

impl Namer {
    pub fn new(endings: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { endings: endings.into_iter().map(Into::into).collect(), taken: FxHashSet::default() }
    }

    /// `wanted` if it is free, and otherwise the first that is of `wanted_2`, `wanted_3` and so on.
    pub fn claim(&mut self, wanted: &str) -> String {
        let mut candidates =
            [wanted.to_owned()].into_iter().chain((2..).map(|count| format!("{wanted}_{count}")));
        candidates.find(|candidate| self.try_claim(candidate)).expect("there is no end of candidates")
    }

    pub fn try_claim(&mut self, name: &str) -> bool {
        let forms = || self.endings.iter().map(|ending| format!("{name}{ending}"));
        let is_free = forms().all(|form| !self.taken.contains(&form));
        if is_free {
            self.taken.extend(forms());
        }
        is_free
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stems_are_words() {
        let stems = [
            "_x__y",
            "dense/kernel:0",
            "result['a'][0]",
            "results",
            "w/.ATTRIBUTES/VARIABLE_VALUE",
            "*/\n#é",
        ];
        let expected = [Some("_x__y"), Some("dense_kernel_0"), Some("a_0"), Some("results"), Some("w"), None];
        assert_eq!(stems.map(stem), expected.map(|stem| stem.map(String::from)));
    }

    #[test]
    fn names_stay_distinct_under_their_endings() {
        let mut namer = Namer::new(["", "_data"]);
        assert_eq!(
            ["x", "x_data", "x", "x_2"].map(|name| namer.claim(name)),
            ["x", "x_data_2", "x_2", "x_2_2"]
        );
    }

    #[test]
    fn only_names_that_compile_are_taken() {
        for name in ["", "2x", "my-model", "class", "main", "tanh", "é", "wootz", "wootz_pool", "a b"] {
            assert!(Names::new(name, None, false).is_err(), "{name}");
        }
        for class in ["", "a::", "a:b", "new::B", "A<int>"] {
            assert!(Names::new("f", Some(class), false).is_err(), "{class}");
        }
        assert_eq!(Names::new("__xla_entry", Some("::a::B"), false).unwrap().class, ["a", "B"]);
        assert!(Names::new("wootz_demo", None, false).is_ok());
    }
}
