//! The elastic net, with a strength of its own for each coordinate.

use alchemist_sdk::Buffer;

/// Σ aⱼ|θⱼ| + ½ Σ qⱼθⱼ². The strengths repeat along θ, once for each row of coefficients.
pub struct Penalty<'j> {
    pub absolute: Buffer<'j, f64>,
    pub quadratic: Buffer<'j, f64>,
    /// Whether θ may not be negative.
    pub positive: bool,
}

/// The part of the penalty on one coordinate that is not smooth.
#[derive(Clone, Copy)]
pub struct Kink {
    strength: f64,
    is_wall: bool,
}

impl Penalty<'_> {
    pub fn is_smooth(&self) -> bool {
        !self.positive && self.absolute.iter().all(|&strength| strength == 0.0)
    }

    /// One for each coordinate, without end.
    pub fn kinks(&self) -> impl Iterator<Item = Kink> + Clone {
        let is_wall = self.positive;
        (self.absolute.iter().cycle()).map(move |&strength| Kink { strength, is_wall })
    }

    /// Gives its value, and adds the gradient of its quadratic part to `gradient`.
    pub fn evaluate(&self, theta: &[f64], gradient: &mut [f64]) -> f64 {
        let strengths = self.quadratic.iter().cycle().zip(self.kinks());
        let mut value = 0.0;
        for ((&x, slope), (quadratic, kink)) in theta.iter().zip(gradient).zip(strengths) {
            *slope += quadratic * x;
            value += quadratic * x * x / 2.0 + kink.value(x);
        }
        value
    }
}

impl Kink {
    pub fn value(self, x: f64) -> f64 {
        if x == 0.0 {
            0.0
        } else {
            self.strength * x.abs()
        }
    }

    fn exists(self) -> bool {
        self.is_wall || self.strength > 0.0
    }

    /// The subgradient of least magnitude at `x`, where the smooth part has `slope`.
    pub fn steepest(self, x: f64, slope: f64) -> f64 {
        if x != 0.0 {
            slope + self.strength.copysign(x)
        } else if self.is_wall || slope < 0.0 {
            (slope + self.strength).min(0.0)
        } else {
            (slope - self.strength).max(0.0)
        }
    }

    /// Whether a coordinate at `x` sits in the kink.
    pub fn holds(self, x: f64) -> bool {
        x == 0.0 && self.exists()
    }

    /// The minimiser, if the smooth part has this `slope` at `x` and a positive `curvature`.
    pub fn minimiser(self, x: f64, slope: f64, curvature: f64) -> f64 {
        0.0 - self.steepest(0.0, slope - curvature * x) / curvature
    }

    /// `x + step`, unless the kink lies between.
    pub fn stop(self, x: f64, step: f64) -> f64 {
        if self.reach(x, step) <= 1.0 {
            0.0
        } else {
            x + step
        }
    }

    /// The multiple of `step` that takes `x` into the kink, or infinity.
    pub fn reach(self, x: f64, step: f64) -> f64 {
        match self.exists() && x * step < 0.0 {
            true => -x / step,
            false => f64::INFINITY,
        }
    }
}
