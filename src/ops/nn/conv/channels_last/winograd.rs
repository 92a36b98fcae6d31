//! Winograd's minimal filtering, F(m×m, r×r): a tile of outputs is `Aᵀ [(G g Gᵀ) ⊙ (Bᵀ d B)] A` for a kernel `g` and inputs
//! `d`. The matrices come from Cook and Toom's construction. Each transform works on one register of channels.

use pulp::Simd;

/// A square of `outputs` from a square `kernel`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tile {
    pub outputs: usize,
    pub kernel: usize,
}

macro_rules! tiles {
    ($_:tt $(($outputs:literal, $kernel:literal)),*) => {
        impl Tile {
            pub const ALL: [Self; 6] = [$(Self { outputs: $outputs, kernel: $kernel }),*];
        }

        /// Runs `$body` with `$t` as the [`Transforms`] of `$tile`, and `$simd` as the level.
        macro_rules! with_transforms {
            ($_ tile:expr, $_ t:ident, |$_ simd:ident| $_ body:expr) => {
                match ($_ tile.outputs, $_ tile.kernel) {
                    $(($outputs, $kernel) => {
                        type $_ t = super::winograd::Transforms<$outputs, $kernel, { $outputs + $kernel - 1 }>;
                        with_simd!(|$_ simd| $_ body)
                    })*
                    _ => unreachable!("a tile of the list"),
                }
            };
        }
        pub(super) use with_transforms;
    };
}

// A side of more than 6 would lose too many digits in a deep network.
tiles!($ (1, 1), (2, 2), (4, 2), (2, 3), (4, 3), (2, 5));

impl Tile {
    /// One product for each entry, which is the definition.
    pub const DIRECT: Self = Self { outputs: 1, kernel: 1 };

    /// The products that a tile takes.
    pub fn points(self) -> usize {
        (self.outputs + self.kernel - 1).pow(2)
    }
}

/// Where the polynomials are evaluated, besides infinity. For a side of 6, these keep the matrices' entries nearer to 1 than
/// the usual 1 and 2 do, and so lose fewer digits.
const fn point(side: usize, nth: usize) -> f64 {
    if side == 6 { [0.0, 0.625, -0.625, 1.5, -1.5][nth] } else { [0.0, 1.0, -1.0, 0.5][nth] }
}

/// Each point's powers, divided by the product of its distances from the others if `normalised`.
const fn powers<const SIDE: usize, const N: usize>(normalised: bool) -> [[f32; N]; SIDE] {
    let (mut matrix, mut row) = ([[0.0; N]; SIDE], 0);
    while row + 1 < SIDE {
        let (mut power, mut nth) = (1.0, 0);
        while normalised && nth + 1 < SIDE {
            power /= if nth == row { 1.0 } else { point(SIDE, row) - point(SIDE, nth) };
            nth += 1;
        }
        nth = 0;
        while nth < N {
            matrix[row][nth] = power as f32;
            (power, nth) = (power * point(SIDE, row), nth + 1);
        }
        row += 1;
    }
    matrix[SIDE - 1][N - 1] = 1.0;
    matrix
}

/// For each point, the coefficients of the polynomial whose roots are all the others.
const fn vanishing<const SIDE: usize>() -> [[f32; SIDE]; SIDE] {
    let (mut matrix, mut row) = ([[0.0; SIDE]; SIDE], 0);
    while row < SIDE {
        let mut root = 0;
        matrix[row][0] = 1.0;
        while root + 1 < SIDE {
            let mut degree = if root == row { 0 } else { SIDE };
            while degree > 0 {
                degree -= 1;
                let lower = if degree == 0 { 0.0 } else { matrix[row][degree - 1] };
                matrix[row][degree] = lower - point(SIDE, root) as f32 * matrix[row][degree];
            }
            root += 1;
        }
        row += 1;
    }
    matrix
}

const fn transposed<const ROWS: usize, const COLUMNS: usize>(matrix: [[f32; COLUMNS]; ROWS]) -> [[f32; ROWS]; COLUMNS] {
    let (mut other, mut nth) = ([[0.0; ROWS]; COLUMNS], 0);
    while nth < ROWS * COLUMNS {
        other[nth % COLUMNS][nth / COLUMNS] = matrix[nth / COLUMNS][nth % COLUMNS];
        nth += 1;
    }
    other
}

/// Repeats `$body` for each `$nth` under `$len`. Only without a loop are a matrix's zeros and ones sure to be folded away.
macro_rules! unrolled {
    ($nth:ident < $len:expr => $body:expr) => { unrolled!($nth, $len, $body, 0 1 2 3 4 5) };
    ($nth:ident, $len:expr, $body:expr, $($each:literal)*) => {{
        $(if $each < $len {
            let $nth: usize = $each;
            $body;
        })*
    }};
}

#[inline(always)]
fn dot<S: Simd, const N: usize>(simd: S, row: &[f32; N], values: &[S::f32s; N]) -> S::f32s {
    let mut sum = None;
    // From the end, where a row of Bᵀ has a one.
    unrolled!(nth < N => {
        let (factor, value) = (row[N - 1 - nth], values[N - 1 - nth]);
        sum = match sum {
            _ if factor == 0.0 => sum,
            None if factor == 1.0 => Some(value),
            None => Some(simd.mul_f32s(simd.splat_f32s(factor), value)),
            Some(sum) => Some(simd.mul_add_e_f32s(simd.splat_f32s(factor), value, sum)),
        }
    });
    sum.expect("no row is zero")
}

/// Stores `matrix · X · matrixᵀ`, where `load` gives the elements of `X`.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "indexed loops of constant length are unrolled into registers")]
fn congruence<S: Simd, const FROM: usize, const TO: usize>(
    simd: S,
    matrix: &[[f32; FROM]; TO],
    load: impl Fn(usize, usize) -> S::f32s,
    mut store: impl FnMut(usize, usize, S::f32s),
) {
    let mut half = [[simd.splat_f32s(0.0); FROM]; TO];
    for row in 0..FROM {
        let mut values = [simd.splat_f32s(0.0); FROM];
        for column in 0..FROM {
            values[column] = load(row, column);
        }
        unrolled!(column < TO => half[column][row] = dot(simd, &matrix[column], &values));
    }
    for column in 0..TO {
        let mut values = [simd.splat_f32s(0.0); TO];
        unrolled!(row < TO => values[row] = dot(simd, &matrix[row], &half[column]));
        for row in 0..TO {
            store(row, column, values[row]);
        }
    }
}

pub struct Transforms<const OUTPUTS: usize, const KERNEL: usize, const SIDE: usize>;

macro_rules! transforms {
    ($($(#[$doc:meta])* $name:ident = $matrix:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name<S: Simd>(simd: S, load: impl Fn(usize, usize) -> S::f32s, store: impl FnMut(usize, usize, S::f32s)) {
            congruence(simd, &const { $matrix }, load, store);
        }
    )*};
}

impl<const OUTPUTS: usize, const KERNEL: usize, const SIDE: usize> Transforms<OUTPUTS, KERNEL, SIDE> {
    pub const SIDE: usize = SIDE;
    pub const KERNEL: usize = KERNEL;

    transforms! {
        /// `Bᵀ d B`.
        input = vanishing::<SIDE>();
        /// `G g Gᵀ`.
        kernel = powers::<SIDE, KERNEL>(true);
        /// `Aᵀ m A`.
        output = transposed(powers::<SIDE, OUTPUTS>(false));
        /// The transpose of [`Self::output`].
        output_gradient = powers::<SIDE, OUTPUTS>(false);
        /// The transpose of [`Self::kernel`].
        kernel_gradient = transposed(powers::<SIDE, KERNEL>(true));
    }
}

/// Whole registers of Floats.
#[inline(always)]
pub fn registers<S: Simd>(_: S, floats: &[f32]) -> &[S::f32s] {
    S::as_simd_f32s(floats).0
}

#[inline(always)]
pub fn registers_mut<S: Simd>(_: S, floats: &mut [f32]) -> &mut [S::f32s] {
    S::as_mut_simd_f32s(floats).0
}
