//! Makes a query match both Unicode normalization forms, since macOS often stores `é` as `e` and a
//! combining accent. `replace-text` does not do this: `ê` would also match the start of `ế`.

use std::convert::Infallible;

use file_manager_common::grep::Query;
use regex_syntax::ast::{self, Ast, LiteralKind};
use unicode_normalization::UnicodeNormalization;

/// Returns a query that also matches the canonical equivalents of the text in `query`.
pub fn match_equivalent_forms(query: Query) -> Query {
    if query.query.is_ascii() {
        return query;
    }
    let pattern = if query.regex {
        expand_regex(&query.query)
    } else {
        let forms = [query.query.clone(), query.query.nfc().collect(), query.query.nfd().collect()];
        let mut alternatives = Vec::from(forms.map(|form| regex_syntax::escape(&form)));
        alternatives.dedup();
        alternatives.join("|")
    };
    Query { query: pattern, regex: true, ..query }
}

/// Adds the decomposed form as an alternative to each literal outside a character class.
fn expand_regex(pattern: &str) -> String {
    // The matcher reports a syntax error.
    let Ok(syntax_tree) = ast::parse::Parser::new().parse(pattern) else { return pattern.into() };
    let expander = LiteralExpander { pattern, output: String::new(), copied_until: 0 };
    let Ok(expanded) = ast::visit(&syntax_tree, expander);
    expanded
}

struct LiteralExpander<'a> {
    pattern: &'a str,
    output: String,
    /// The length of the prefix of `pattern` that `output` represents.
    copied_until: usize,
}

impl ast::Visitor for LiteralExpander<'_> {
    type Output = String;
    type Err = Infallible;

    fn visit_pre(&mut self, node: &Ast) -> Result<(), Infallible> {
        let Ast::Literal(literal) = node else { return Ok(()) };
        let composed = literal.c.to_string();
        let decomposed: String = composed.nfd().collect();
        // An escape such as `\xE9` asks for that exact code point.
        if literal.kind == LiteralKind::Verbatim && decomposed != composed {
            self.output += &self.pattern[self.copied_until..literal.span.start.offset];
            self.output += &format!("(?:{composed}|{})", regex_syntax::escape(&decomposed));
            self.copied_until = literal.span.end.offset;
        }
        Ok(())
    }

    fn finish(self) -> Result<String, Infallible> {
        Ok(self.output + &self.pattern[self.copied_until..])
    }
}
