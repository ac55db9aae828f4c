//! Element types, coded as DLPack codes them.
#![forbid(unsafe_code)]

/// A family of element types. The number is DLPack's `DLDataTypeCode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeCode(pub u8);

/// The type of a tensor's elements: `lanes` values of `bits` bits each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DataType {
    code: TypeCode,
    bits: u8,
    lanes: u16,
}

impl DataType {
    /// A 32-bit float.
    pub const F32: Self = Self {
        code: TypeCode(2),
        bits: 32,
        lanes: 1,
    };

    /// The family.
    pub const fn code(self) -> TypeCode {
        self.code
    }

    /// The bits of one lane.
    pub const fn bits(self) -> u8 {
        self.bits
    }

    /// The values in one element.
    pub const fn lanes(self) -> u16 {
        self.lanes
    }
}
