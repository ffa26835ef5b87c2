//! What the handles show of themselves. Their settings hold secrets, so it is little.

use std::fmt::{Debug, Formatter, Result};

use crate::{Blocking, Builder, Events, Pawl, Prepared, Serving};

macro_rules! by_name {
    ($($handle:ident),*) => {$(
        impl Debug for $handle {
            fn fmt(&self, f: &mut Formatter<'_>) -> Result {
                f.debug_struct(stringify!($handle)).finish_non_exhaustive()
            }
        }
    )*};
}

by_name!(Blocking, Builder, Events, Pawl, Prepared, Serving);
