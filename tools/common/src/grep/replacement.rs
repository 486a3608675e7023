//! Validates a replacement template, and expands it for each match.

use std::borrow::Cow;
use std::ops::Range;
use std::{fmt, iter};

use regex_automata::PatternID;
use regex_automata::util::interpolate;

use super::matcher::{Engine, Matcher};
use crate::text::Replacement;

/// A template that would silently insert the wrong text.
#[derive(Debug)]
pub enum TemplateError {
    /// A group reference in the syntax of sed, Python or JavaScript.
    UnsupportedSyntax { reference: String },
    /// The name or number of a group that the query does not have.
    UnknownGroup { group: String },
    /// An escape that could mean a control character, or a backslash and a letter.
    AmbiguousEscape { escape: &'static str },
}

impl fmt::Display for TemplateError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::UnsupportedSyntax { reference } => write!(
                formatter,
                "replacement uses {reference}. Write ${{1}} for group 1, and ${{0}} for the match."
            ),
            Self::UnknownGroup { group } => write!(
                formatter,
                "replacement uses ${group}, but query has no such group. \
                 Write ${{1}}x for group 1 followed by x, and $$ for a dollar sign."
            ),
            Self::AmbiguousEscape { escape } => write!(
                formatter,
                "replacement is ambiguous: {escape} could be a control character, or a backslash \
                 and a letter. Send the line break or tab itself, or double every backslash \
                 (\\{escape}) to insert literal ones."
            ),
        }
    }
}

impl std::error::Error for TemplateError {}

/// A backslash is literal. In a template with `\n`, `\r` or `\t`, each must be doubled to show that.
fn unescape_backslashes(template: &str) -> Result<Cow<'_, str>, TemplateError> {
    let find_escape =
        |text: &str| [r"\n", r"\r", r"\t"].into_iter().find(|escape| text.contains(escape));
    let Some(escape) = find_escape(template) else { return Ok(template.into()) };
    if template.split(r"\\").any(|part| part.contains('\\')) {
        return Err(TemplateError::AmbiguousEscape { escape });
    }
    Ok(template.replace(r"\\", r"\").into())
}

pub struct Replacer<'a> {
    matcher: &'a Matcher,
    template: Cow<'a, str>,
    /// If false, `template` is inserted literally.
    expands_groups: bool,
}

impl<'a> Replacer<'a> {
    /// If `expands_groups` is set, validates the group references in `template`.
    pub fn new(
        matcher: &'a Matcher,
        template: &'a str,
        expands_groups: bool,
    ) -> Result<Self, TemplateError> {
        let mut replacer = Self { matcher, template: template.into(), expands_groups };
        if expands_groups {
            replacer.check_reference_syntax()?;
            replacer.check_groups_exist()?;
            replacer.template = unescape_backslashes(template)?;
        }
        Ok(replacer)
    }

    /// Iterates over the replacement for each match in `text`, in ascending order.
    pub fn find_replacements<'t>(&'t self, text: &'t [u8]) -> impl Iterator<Item = Replacement> {
        let spans: Box<dyn Iterator<Item = Range<usize>>> = if self.matcher.is_multiline() {
            Box::new(iter::once(0..text.len()))
        } else {
            Box::new(self.matcher.find_lines(text))
        };
        spans.flat_map(move |span| {
            self.replace_in_span(&text[span.clone()]).map(move |Replacement { range, new_text }| {
                Replacement { range: span.start + range.start..span.start + range.end, new_text }
            })
        })
    }

    /// The returned ranges are relative to `span`.
    fn replace_in_span<'s>(&'s self, span: &'s [u8]) -> Box<dyn Iterator<Item = Replacement> + 's> {
        match &self.matcher.engine {
            Engine::Regex(regex) => {
                Box::new(regex.captures_iter(span).filter_map(move |captures| {
                    let range = captures.get_match()?.range();
                    let get_group =
                        |index| captures.get_group(index).map(|group| &span[group.range()]);
                    Some(Replacement { range, new_text: self.expand_template(&get_group) })
                }))
            }
            Engine::Literal(finder) => Box::new(finder.find_iter(span).map(move |start| {
                // A literal has only group 0.
                let new_text = self.expand_template(&|_| Some(finder.needle()));
                Replacement { range: start..start + finder.needle().len(), new_text }
            })),
        }
    }

    /// `get_group` returns the text of a group, or `None` if it did not participate in the match.
    fn expand_template<'t>(&self, get_group: &dyn Fn(usize) -> Option<&'t [u8]>) -> Vec<u8> {
        if !self.expands_groups {
            return self.template.as_bytes().into();
        }
        let mut new_text = Vec::new();
        interpolate::bytes(
            self.template.as_bytes(),
            |index, output| output.extend(get_group(index).unwrap_or_default()),
            |name| self.get_group_index(name),
            &mut new_text,
        );
        new_text
    }

    fn get_group_index(&self, name: &str) -> Option<usize> {
        let Engine::Regex(regex) = &self.matcher.engine else { return None };
        regex.group_info().to_index(PatternID::ZERO, name)
    }

    fn check_reference_syntax(&self) -> Result<(), TemplateError> {
        let mut unsupported = Vec::new();
        // In a template that uses `$`, `\1` is taken to be literal text.
        if !self.template.contains('$') {
            unsupported.extend((1..=self.matcher.group_count).map(|index| format!("\\{index}")));
        }
        unsupported.extend(["\\g<".into(), "$&".into()]);
        let template = self.template.replace("$$", "");
        match unsupported.into_iter().find(|reference| template.contains(reference)) {
            Some(reference) => Err(TemplateError::UnsupportedSyntax { reference }),
            None => Ok(()),
        }
    }

    /// An unknown group would expand to nothing, and so delete the matched text.
    fn check_groups_exist(&self) -> Result<(), TemplateError> {
        let mut unknown_index = None;
        let mut unknown_name = None;
        interpolate::string(
            &self.template,
            |index, _| {
                if index > self.matcher.group_count {
                    unknown_index.get_or_insert(index.to_string());
                }
            },
            |name| {
                let index = self.get_group_index(name);
                if index.is_none() {
                    unknown_name.get_or_insert(name.to_owned());
                }
                index
            },
            &mut String::new(),
        );
        match unknown_name.or(unknown_index) {
            Some(group) => Err(TemplateError::UnknownGroup { group }),
            None => Ok(()),
        }
    }
}
