//! The element-wise operations on two operands.

#[derive(Clone, Copy, PartialEq)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Fmod,
    Remainder,
    /// Python's `%`.
    Modulo,
    Power,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    Xor,
    Max,
    Min,
    Atan2,
}

impl Binary {
    /// Whether masks give a mask.
    #[inline]
    pub fn is_logical(self) -> bool {
        matches!(self, Self::And | Self::Or | Self::Xor)
    }
}
