//! Macros that declare C types. For the tests, each also lists what it declared, as assertions in C.

/// Types that are only ever pointed to.
macro_rules! handles {
    ($($name:ident)*) => {$(
        #[repr(C)]
        pub struct $name([u8; 0]);
    )*};
}

/// C enumerations, as integers: the other side may know values that we do not.
macro_rules! enums {
    ($list:ident, $prefix:literal; $($name:ident($stem:literal) { $($variant:ident = $value:literal,)* })*) => {
        $(
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            #[repr(transparent)]
            pub struct $name(pub u32);

            impl $name {
                $(pub const $variant: Self = Self($value);)*
            }
        )*

        #[cfg(test)]
        pub(crate) fn $list() -> Vec<String> {
            vec![$($(concat!($prefix, $stem, stringify!($variant), " == ", $value).into(),)*)*]
        }
    };
}

#[cfg(test)]
macro_rules! layout {
    ($type:ident, $c_name:expr, $($field:ident: $field_type:ty,)*) => {
        crate::headers::layout($c_name, size_of::<$type>(), &[
            $((stringify!($field), std::mem::offset_of!($type, $field), size_of::<$field_type>()),)*
        ])
    };
}

macro_rules! structs {
    ($list:ident, $prefix:literal; $($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* $(,)? })*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Copy)]
            #[repr(C)]
            pub struct $name { $(pub $field: $type,)* }
        )*

        #[cfg(test)]
        pub(crate) fn $list() -> Vec<String> {
            [$(layout!($name, concat!($prefix, stringify!($name)), $($field: $type,)*),)*].concat()
        }
    };
}

/// The structs of arguments of some functions. All start with a size and a list of extensions. Those
/// after `unused` are declared no further, which is enough to refuse a call.
macro_rules! arguments {
    (
        $list:ident, $prefix:literal;
        $($name:ident { $($field:ident: $type:ty),* $(,)? })*
        $(; unused: $($unused:ident)*)?
    ) => {
        $(arguments!(@declare $prefix, $name, $($field: $type,)*);)*
        $($(arguments!(@declare $prefix, $unused,);)*)?

        #[cfg(test)]
        pub(crate) fn $list() -> Vec<String> {
            [$(layout!(
                $name, concat!($prefix, stringify!($name), "_Args"),
                struct_size: usize, extension_start: usize, $($field: $type,)*
            ),)*].concat()
        }
    };
    (@subject $name:ident,) => {};
    (@subject $name:ident, $first:ident: $type:ty, $($rest:tt)*) => {
        impl crate::Method for $name {
            type Subject = $type;

            fn subject(&self) -> $type {
                self.$first
            }
        }
    };
    (@declare $prefix:literal, $name:ident, $($field:ident: $type:ty,)*) => {
        arguments!(@subject $name, $($field: $type,)*);

        #[repr(C)]
        pub struct $name {
            pub struct_size: usize,
            pub extension_start: *mut std::ffi::c_void,
            $(pub $field: $type,)*
        }

        // SAFETY: the size is first, and every field is a number, a pointer or an optional function.
        unsafe impl crate::Arguments for $name {
            const FUNCTION: &str = concat!($prefix, stringify!($name));
        }
    };
}

/// A table of functions, after some other fields. Each function is called as its struct of arguments is,
/// unless brackets name the struct. C has `$stem` before the name of each function.
macro_rules! table {
    (
        $list:ident; $(#[$doc:meta])* $name:ident($c_name:literal, $stem:literal) {
            $($field:ident: $type:ty,)*;
            $($function:ident $(($arguments:ident))?)*
        }
    ) => {
        $(#[$doc])*
        #[repr(C)]
        pub struct $name {
            $(pub $field: $type,)*
            $(pub $function: Function<table!(@last $function $($arguments)?)>,)*
        }

        // SAFETY: a table is never written once it is shared, and nor is what it points to.
        unsafe impl Send for $name {}
        // SAFETY: as for `Send`.
        unsafe impl Sync for $name {}

        impl $name {
            /// A table whose functions are all `F`'s.
            pub fn new<F: crate::Fallback<Error>>($($field: $type),*) -> Self {
                Self { $($field,)* $($function: F::function(),)* }
            }
        }

        #[cfg(test)]
        pub(crate) fn $list() -> Vec<String> {
            crate::headers::layout($c_name, size_of::<$name>(), &[
                $((
                    &crate::headers::member($stem, stringify!($field)),
                    std::mem::offset_of!($name, $field),
                    size_of::<$type>(),
                ),)*
                $((concat!($stem, stringify!($function)), std::mem::offset_of!($name, $function), 8),)*
            ])
        }
    };
    (@last $only:ident) => { $only };
    (@last $first:ident $second:ident) => { $second };
}

/// Converts between one of the two enumerations of element types, which name them alike, and the IR's.
macro_rules! element_types {
    ($name:ident, $($more:tt)*) => {
        element_types! { @pairs $name,
            PRED Bool, S2 I2, S4 I4, S8 I8, S16 I16, S32 I32, S64 I64, U2 U2, U4 U4, U8 U8, U16 U16, U32 U32,
            U64 U64, F4E2M1FN F4E2M1Fn, F8E3M4 F8E3M4, F8E4M3 F8E4M3, F8E4M3FN F8E4M3Fn, F8E4M3FNUZ F8E4M3Fnuz,
            F8E4M3B11FNUZ F8E4M3B11Fnuz, F8E5M2 F8E5M2, F8E5M2FNUZ F8E5M2Fnuz, F8E8M0FNU F8E8M0Fnu, BF16 Bf16,
            F16 F16, F32 F32, F64 F64, C64 C64, C128 C128, TOKEN Token, $($more)*
        }
    };
    (@pairs $name:ident, $($theirs:ident $ours:ident,)*) => {
        impl $name {
            /// `INVALID` if there is no such type.
            pub fn of(element: ElementType) -> Self {
                match element {
                    $(ElementType::$ours => Self::$theirs,)*
                    _ => Self::INVALID,
                }
            }

            pub fn element(self) -> Option<ElementType> {
                match self {
                    $(Self::$theirs => Some(ElementType::$ours),)*
                    _ => None,
                }
            }
        }
    };
}
