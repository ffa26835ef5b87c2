//! Calendars by CalDAV, and what Google Calendar's tools share with it.

mod create;
mod dav;
mod delete;
pub mod draft;
mod events;
mod exceptions;
pub mod ical;
pub mod listing;
mod rule;
pub mod series;
mod stamp;
mod target;
mod update;
mod zone;

use std::sync::Arc;

use pawl_core::tool::{AnyTool, erase};

pub fn tools() -> [Arc<dyn AnyTool>; 4] {
    [
        erase::<events::CalendarEvents>(),
        erase::<create::CalendarCreate>(),
        erase::<update::CalendarUpdate>(),
        erase::<delete::CalendarDelete>(),
    ]
}
