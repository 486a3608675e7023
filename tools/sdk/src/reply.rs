use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::export::tool::{self, Content, Media};
use crate::schema;

/// A result, and any remarks about it. The model receives them as two content blocks.
pub struct Reply {
    result: Content,
    remarks: Vec<String>,
    structured: Option<String>,
}

impl Reply {
    pub fn text(text: impl Into<String>) -> Self {
        Self::from_content(Content::Text(text.into()))
    }

    /// An image or audio result.
    pub fn media(mime_type: impl Into<String>, data: Vec<u8>) -> Self {
        Self::from_content(Content::Media(Media { mime_type: mime_type.into(), data }))
    }

    /// Appends lines to the remarks block. Accepts an `Option` or a collection.
    #[must_use]
    pub fn remarks(mut self, remarks: impl IntoIterator<Item = String>) -> Self {
        self.remarks.extend(remarks);
        self
    }

    fn from_content(result: Content) -> Self {
        Self { result, remarks: Vec::new(), structured: None }
    }
}

impl From<Reply> for tool::Reply {
    fn from(reply: Reply) -> Self {
        let mut content = vec![reply.result];
        if !reply.remarks.is_empty() {
            content.push(Content::Text(reply.remarks.join("\n")));
        }
        Self { content, structured: reply.structured }
    }
}

/// Structured output: a struct whose schema the tool declares and the host validates.
pub struct Json<T>(pub T);

/// A type that a tool's function can return.
pub trait IntoReply {
    fn into_reply(self) -> Result<Reply>;

    /// The JSON Schema of the structured output, if there is any.
    fn schema() -> Option<String> {
        None
    }
}

impl IntoReply for Reply {
    fn into_reply(self) -> Result<Reply> {
        Ok(self)
    }
}

impl IntoReply for String {
    fn into_reply(self) -> Result<Reply> {
        Ok(Reply::text(self))
    }
}

impl<T: Serialize + JsonSchema> IntoReply for Json<T> {
    fn into_reply(self) -> Result<Reply> {
        // Some clients show the model only the text, so it repeats the structured value.
        let json = serde_json::to_string(&self.0)?;
        Ok(Reply { structured: Some(json.clone()), ..Reply::text(json) })
    }

    fn schema() -> Option<String> {
        Some(schema::generate_output_schema::<T>())
    }
}
