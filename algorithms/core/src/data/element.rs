//! The types of value that a vector can hold.

use std::fmt::Debug;

use crate::task::Sealed;

/// What a vector can hold: `f32`, `f64`, or an integer of 8 to 64 bits. It cannot be implemented
/// for other types.
pub trait Element: Sealed + Plain + Copy + Debug + Default + PartialEq + Send + Sync + 'static {}

/// What the algorithms need of an [`Element`]. It is a separate trait so that it stays out of the public API.
pub trait Plain: bytemuck::Pod {
    /// The type's name in OpenCL C.
    #[doc(hidden)]
    const C_TYPE: &'static str;
}

macro_rules! elements {
    ($($type:ty => $name:literal),*) => {$(
        impl Element for $type {}

        impl Plain for $type {
            const C_TYPE: &'static str = $name;
        }
    )*};
}

macro_rules! integers {
    ($($type:ty => $name:literal),*) => {
        $(impl Sealed for $type {})*
        elements!($($type => $name),*);
    };
}

elements!(f32 => "float", f64 => "double");
integers!(i8 => "char", i16 => "short", i32 => "int", i64 => "long");
integers!(u8 => "uchar", u16 => "ushort", u32 => "uint", u64 => "ulong");
