//! The flags that say how to read an input, and opening one.

use std::fs::{File, Metadata};
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::path::Path;

use encoding_rs::Encoding;

use crate::cli::remote::{Exit, Failure};
use crate::files::{Columns, Format, Quoting, ReadError, ReadOptions, Reader, parse_encoding};

/// The path that stands for standard input.
pub const STANDARD_INPUT: &str = "-";

#[derive(clap::Args)]
#[group(skip)]
pub struct InputArgs {
    /// The format of the input [default: from the file's name and content]
    #[arg(long, help_heading = HEADING)]
    format: Option<Format>,

    /// The column or field with the text [default: text, memory or content]
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    text_column: Option<String>,

    /// The column or field with a hex digest, to use in place of the text [default: hash or
    /// content_hash, where there is no text]
    #[arg(long, value_name = "NAME", conflicts_with = "text_column", help_heading = HEADING)]
    hash_column: Option<String>,

    /// The names of the columns of a table that has no header, as in user,text,created_at
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = HEADING)]
    header: Option<Vec<String>>,

    /// The character that separates a table's cells, or "tab" [default: detected from the header]
    #[arg(long, value_name = "CHAR", value_parser = parse_delimiter, help_heading = HEADING)]
    delimiter: Option<u8>,

    /// How a table's cells escape a delimiter or a line break [default: double]
    #[arg(long, help_heading = HEADING)]
    quoting: Option<Quoting>,

    /// The input's character encoding, such as windows-1252 or gbk [default: UTF-8 or UTF-16]
    #[arg(long, value_name = "NAME", value_parser = parse_encoding, help_heading = HEADING)]
    encoding: Option<&'static Encoding>,
}

pub const HEADING: &str = "Input";

/// A file or a pipe that is open, and of which nothing has been read.
pub struct Input {
    pub name: String,
    pub metadata: Metadata,
    file: File,
    options: ReadOptions,
}

impl InputArgs {
    /// The text or the hash, to which a command adds the other columns that it needs.
    pub fn item_columns(&self) -> Columns {
        Columns::for_item(self.text_column.clone(), self.hash_column.clone())
    }

    pub fn open(&self, path: &Path, columns: Columns) -> Result<Input, Failure> {
        let (name, file) = if path == STANDARD_INPUT {
            ("standard input".into(), io::stdin().as_fd().try_clone_to_owned().map(File::from))
        } else {
            (path.display().to_string(), File::open(path))
        };
        let opened = file.and_then(|file| Ok((file.metadata()?, file)));
        let (metadata, file) = opened.map_err(|error| unreadable(&name, &error.into()))?;
        if file.is_terminal() {
            super::report::print("reading from the terminal; end with Ctrl-D");
        }
        let options = ReadOptions {
            format: self.format.or_else(|| Format::of_path(path)),
            encoding: self.encoding,
            delimiter: self.delimiter,
            quoting: self.quoting,
            header: self.header.clone(),
            columns,
            is_stream: !metadata.is_file(),
        };
        Ok(Input { name, metadata, file, options })
    }
}

impl Input {
    /// Waits for as much of the input as it takes to know its format.
    pub fn into_reader(self) -> Result<Reader, Failure> {
        Reader::open(self.file, self.options).map_err(|error| unreadable(&self.name, &error))
    }
}

pub fn unreadable(name: &str, error: &ReadError) -> Failure {
    Failure::new(Exit::BadInput, format!("{name}: {error}"))
}

fn parse_delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !b"\"\\\r\n".contains(&byte) => Ok(byte),
        _ => Err(
            "expected tab, or one ASCII character other than a quote, a backslash or a line break",
        ),
    }
}
