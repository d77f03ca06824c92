//! Markup in which text stays text: only a template in the source can make a tag.

use std::fmt::Display;

#[derive(Default)]
pub struct Html(pub String);

pub trait Markup {
    fn markup(&self) -> String;
}

impl Markup for Html {
    fn markup(&self) -> String {
        self.0.clone()
    }
}

impl<T: Display> Markup for T {
    fn markup(&self) -> String {
        let mut escaped = String::new();
        for c in self.to_string().chars() {
            match c {
                '&' | '<' | '>' | '"' | '\'' => escaped += &format!("&#{};", u32::from(c)),
                _ => escaped.push(c),
            }
        }
        escaped
    }
}

impl FromIterator<Html> for Html {
    fn from_iter<I: IntoIterator<Item = Html>>(parts: I) -> Self {
        Self(parts.into_iter().map(|part| part.0).collect())
    }
}

/// As `format!`, but it escapes each argument that is not [`Html`]. With `concat!`, the template
/// cannot name a variable, which would go in unescaped.
macro_rules! html {
    ($template:expr $(, $argument:expr)* $(,)?) => {
        $crate::http::html::Html(format!(
            concat!($template) $(, $crate::http::html::Markup::markup(&$argument))*
        ))
    };
}

pub(super) use html;
