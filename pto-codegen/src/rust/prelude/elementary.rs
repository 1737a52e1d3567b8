use estimates::{Accuracy, Elementary};

/// `core` lacks this method.
trait MulAdd {
    fn mul_add(self, y: Self, z: Self) -> Self;
}

impl MulAdd for f32 {
    #[inline(always)]
    fn mul_add(self, y: f32, z: f32) -> f32 { unsafe { mul_add_f32(self, y, z) } }
}

impl MulAdd for f64 {
    #[inline(always)]
    fn mul_add(self, y: f64, z: f64) -> f64 { unsafe { mul_add_f64(self, y, z) } }
}

helpers! {
    /// The compiler turns the loop into vector code.
    fn attempt(function: Elementary, accuracy: Accuracy, x: Singles) -> Singles {
        let mut lanes: [f32; size_of::<Singles>() / 4] = transmute(x);
        for lane in &mut lanes {
            *lane = function.attempt(accuracy, *lane);
        }
        transmute(lanes)
    }
}
