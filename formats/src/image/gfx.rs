//! AMD's target ids, and which code runs on which.

use std::fmt;

use super::target::DRIVER_DECIDES;

/// The processors that each generic target has covered since its first version.
const GENERIC: [(&str, &[&str]); 6] = [
    ("gfx9-generic", &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"]),
    ("gfx9-4-generic", &["gfx942", "gfx950"]),
    ("gfx10-1-generic", &["gfx1010", "gfx1011", "gfx1012", "gfx1013"]),
    (
        "gfx10-3-generic",
        &["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"],
    ),
    (
        "gfx11-generic",
        &["gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153"],
    ),
    ("gfx12-generic", &["gfx1200", "gfx1201"]),
];
/// Processors that none of those covers, though one shares their major version.
const NEVER_GENERIC: [&str; 6] = ["gfx908", "gfx90a", "gfx940", "gfx941", "gfx1250", "gfx1251"];

/// A target id, as in `gfx90a:sramecc+:xnack-`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gfx {
    /// The processor or the generic target.
    pub processor: String,
    /// `None` for code that runs either way, or a device without the feature.
    pub sramecc: Option<bool>,
    /// `None` for code that runs either way, or a device without the feature.
    pub xnack: Option<bool>,
}

impl Gfx {
    /// Reads a target id. Features other than the two that exist today are left to the driver.
    pub fn parse(id: &str) -> Option<Self> {
        let mut parts = id.split(':');
        let processor = parts.next().filter(|name| name.starts_with("gfx") && name.is_ascii())?;
        let mut gfx = Self { processor: processor.to_owned(), sramecc: None, xnack: None };
        for feature in parts {
            let on = Some(feature.ends_with('+'));
            match feature.strip_suffix(['+', '-'])? {
                "sramecc" => gfx.sramecc = on,
                "xnack" => gfx.xnack = on,
                _ => {}
            }
        }
        Some(gfx)
    }

    /// Whether it stands for several processors.
    pub fn is_generic(&self) -> bool {
        self.processor.ends_with("-generic")
    }

    /// The device's own processor beats a generic target; then more stated features win.
    pub(super) fn rank(&self, device: &Self) -> Option<u32> {
        let mut stated = 0;
        for (code, device) in [(self.sramecc, device.sramecc), (self.xnack, device.xnack)] {
            match code {
                None => {}
                _ if code == device => stated += 1,
                _ => return None,
            }
        }
        if self.processor == device.processor {
            return Some(200 + stated);
        }
        let family = self.processor.strip_suffix("-generic")?;
        let processor = device.processor.as_str();
        if let Some((generic, _)) = GENERIC.iter().find(|(_, all)| all.contains(&processor)) {
            return (*generic == self.processor).then_some(100 + stated);
        }
        // The lists grow, and only the driver knows which version of the target a newcomer needs.
        let major = processor.get(..processor.len().saturating_sub(2));
        let listed = GENERIC.iter().any(|(generic, _)| *generic == self.processor);
        let excluded = listed && NEVER_GENERIC.contains(&processor);
        (family.split('-').next() == major && !excluded).then_some(DRIVER_DECIDES)
    }
}

impl fmt::Display for Gfx {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.processor)?;
        for (name, setting) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            if let Some(on) = setting {
                write!(f, ":{name}{}", if on { '+' } else { '-' })?;
            }
        }
        Ok(())
    }
}
