//! Which terms of an SVD are wanted, and how they are to be found.

use super::Vectors;

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Auto,
    Lanczos,
    Randomized,
}

pub struct Request {
    /// How many. It is checked against the matrix, and `None` asks for all.
    pub k: Option<i64>,
    /// Zero asks for full accuracy. So does `None`, unless the method is randomized.
    pub tol: Option<f64>,
    pub method: Method,
    pub seed: u64,
    pub vectors: Vectors,
}

impl Request {
    /// All the singular values, and nothing else.
    pub const VALUES: Self = Self {
        k: None,
        tol: None,
        method: Method::Auto,
        seed: 0,
        vectors: Vectors::None,
    };

    /// All the terms.
    pub const THIN: Self = Self {
        vectors: Vectors::Both,
        ..Self::VALUES
    };

    pub fn top(k: i64, vectors: Vectors) -> Self {
        Self {
            k: Some(k),
            vectors,
            ..Self::VALUES
        }
    }
}
