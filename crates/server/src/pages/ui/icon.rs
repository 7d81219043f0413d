//! Icons: strokes on a grid of 16, in the colour of the text.

use maud::{Markup, Render, html};
use runfacts_wording::Tone;

macro_rules! icons {
    ($($name:ident $path:literal)+) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Icon { $($name),+ }

        impl Icon {
            fn path(self) -> &'static str {
                match self { $(Self::$name => $path),+ }
            }
        }
    };
}

icons! {
    Agent "M3 5.5h10v7.5H3zM8 5.5V2.5M6 9v.5M10 9v.5"
    Alarm "M5.4 1.7h5.2l3.7 3.7v5.2l-3.7 3.7H5.4l-3.7-3.7V5.4zM8 5v3.5M8 11v.1"
    Bell "M2.5 11.5h11L12 9V6.5a4 4 0 0 0-8 0V9zM6.5 14h3"
    Chart "M2.5 2.5v11h11M6 10.5V8M9 10.5V4.5M12 10.5v-4"
    Check "M3 8.5l3.5 3.5L13 4.5"
    Circle "M8 4.5a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7z"
    Clock "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM8 5v3l2 1.5"
    Compare "M2.5 5h10M10 2.5L12.5 5 10 7.5M13.5 11h-10M6 8.5L3.5 11 6 13.5"
    Copy "M5.5 5.5h8v8h-8zM10.5 3V2.5h-8v8H3"
    Cross "M4 4l8 8M12 4l-8 8"
    Dash "M4.5 8h7"
    Database "M3 4c0-2.5 10-2.5 10 0S3 6.5 3 4v8c0 2.5 10 2.5 10 0V4M3 8c0 2.5 10 2.5 10 0"
    Document "M3.5 2h6l3 3v9h-9zM6 8h4M6 11h4"
    Download "M8 2.5v8M4.5 7L8 10.5 11.5 7M3 13.5h10"
    Effect "M9 1.5L3.5 9H8l-1 5.5L12.5 7H8z"
    Keyboard "M1.5 4h13v8h-13zM5 9.5h6M4.5 6.5h.1M8 6.5h.1M11.5 6.5h.1"
    Key "M5.5 7.5a3 3 0 1 0 0 6 3 3 0 0 0 0-6zM7.7 8.3L13.5 2.5M11 5l2 2"
    Lock "M3.5 7h9v6.5h-9zM5.5 7V5a2.5 2.5 0 0 1 5 0v2"
    Map "M1.5 6h4v4h-4zM10.5 2h4v4h-4zM10.5 10h4v4h-4zM5.5 8H8V4h2.5M8 8v4h2.5"
    Model "M8 2l1.5 4.5L14 8l-4.5 1.5L8 14 6.5 9.5 2 8l4.5-1.5z"
    Out "M7 3.5H3V13h9.5V9M9.5 2.5h4v4M13.5 2.5l-6 6"
    Overview "M2.5 2.5h4v6h-4zM9.5 2.5h4v3h-4zM9.5 8.5h4v5h-4zM2.5 11.5h4v2h-4z"
    Pause "M5.5 3.5v9M10.5 3.5v9"
    Play "M5 3l8 5-8 5z"
    Pulse "M1.5 8h3l2-5 3 10 2-5h3"
    Right "M6.5 4l4 4-4 4"
    Runs "M2.5 4h7M5 8h8.5M7.5 12H12"
    Seal "M8 1.5a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM5.5 9L5 14.5 8 13l3 1.5L10.5 9"
    Search "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.5 10.5l3 3"
    Shield "M8 1.8l5 1.7V8c0 3-2.3 5-5 6.2C5.3 13 3 11 3 8V3.5z"
    Sliders "M2 5h6M12 5h2M2 11h2M8 11h6M10 3a2 2 0 1 0 0 4 2 2 0 0 0 0-4zM6 9a2 2 0 1 0 0 4 2 2 0 0 0 0-4z"
    Tag "M2.5 2.5H8l5.5 5.5L8 13.5 2.5 8zM5.5 5.5h.1"
    Target "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM8 5.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5z"
    Theme "M13.5 9.5A6 6 0 1 1 6.5 2.5a5.2 5.2 0 0 0 7 7z"
    Tool "M5.5 4L2 8l3.5 4M10.5 4L14 8l-3.5 4"
    Trash "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.7 9h6.6l.7-9"
    Warning "M8 2.2l6.3 11.3H1.7zM8 6.5v3M8 11.5v.1"
}

impl Icon {
    /// Each tone has a shape of its own, so that colour is never the only signal.
    pub fn of(tone: Tone) -> Self {
        match tone {
            Tone::Plain => Self::Circle,
            Tone::Good => Self::Check,
            Tone::Guarded => Self::Shield,
            Tone::Warning => Self::Warning,
            Tone::Bad => Self::Alarm,
            Tone::Faint => Self::Dash,
        }
    }
}

impl Render for Icon {
    fn render(&self) -> Markup {
        html! { svg.icon viewBox="0 0 16 16" aria-hidden="true" { path d=(self.path()) {} } }
    }
}
