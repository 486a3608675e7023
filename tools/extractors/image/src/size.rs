use std::fmt;

use image::metadata::Orientation;

/// Dimensions in pixels.
#[derive(Clone, Copy, PartialEq)]
pub struct Size {
    pub width: u32,
    pub height: u32,
}

impl Size {
    pub fn get_long_side(self) -> u32 {
        self.width.max(self.height)
    }

    /// Returns the size after `orientation` is applied.
    pub fn orient(self, orientation: Orientation) -> Self {
        use Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
        match orientation {
            Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH => {
                Self { width: self.height, height: self.width }
            }
            _ => self,
        }
    }

    /// Keeps the aspect ratio.
    pub fn scale_to(self, long_side: u32) -> Self {
        let ratio = f64::from(long_side) / f64::from(self.get_long_side());
        let scale = |side: u32| (f64::from(side) * ratio).round().max(1.0) as u32;
        Self { width: scale(self.width), height: scale(self.height) }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}x{}", self.width, self.height)
    }
}
