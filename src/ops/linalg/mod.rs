//! Linear algebra. Every function works on its own column-major copy, and refuses input that is not finite.
//!
//! All of it is ours but for small SVDs, which are faer's. `geqrf` must have LAPACK's signs and `tau`, which faer's QR does
//! not give, and its `symeig`, `eig` and larger `svd` are slower than LAPACK's. In faer 0.24, divide and conquer can give a
//! wrong SVD for a matrix that lacks full rank, and the blocked iteration for `eig` can loop for ever.

mod cholesky;
mod divide;
pub mod eigen;
mod lu;
mod matrix;
pub mod product;
pub mod qr;
pub mod singular;
pub mod solve;
pub mod symmetric;
mod triangular;
mod two_sided;
