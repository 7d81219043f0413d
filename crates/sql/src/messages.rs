//! What passes through the pipes: frames of a length and bytes, each either JSON or an Arrow stream.

use std::io::{self, Read, Write};

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Hint, Query};

/// The host's first frame. An empty batch of each table follows, for its schema.
#[derive(Serialize, Deserialize)]
pub struct Start {
    pub query: Query,
    /// Each name, with a guess at its rows.
    pub tables: Vec<(String, usize)>,
}

/// The engine speaks, and the host only replies.
#[derive(Serialize, Deserialize)]
pub enum Request {
    Open {
        scan: usize,
        table: usize,
        columns: Vec<usize>,
        hints: Vec<Hint>,
    },
    /// The reply is a batch or, at the end, an empty frame.
    Next {
        scan: usize,
    },
    Close {
        scan: usize,
    },
    /// On success, a frame with the answer follows.
    Finished(Result<(), Error>),
}

pub struct Pipes<R, W>(pub R, pub W);

impl<R: Read, W: Write> Pipes<R, W> {
    pub fn send_bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.1.write_all(&(bytes.len() as u64).to_le_bytes())?;
        self.1.write_all(bytes)?;
        self.1.flush()
    }

    pub fn receive_bytes(&mut self) -> io::Result<Vec<u8>> {
        let mut length = [0; 8];
        self.0.read_exact(&mut length)?;
        let mut bytes = vec![0; u64::from_le_bytes(length) as usize];
        self.0.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.send_bytes(&serde_json::to_vec(message)?)
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        Ok(serde_json::from_slice(&self.receive_bytes()?)?)
    }

    pub fn send_batch(&mut self, batch: Option<&RecordBatch>) -> io::Result<()> {
        let encode = |batch: &RecordBatch| {
            let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
            writer.write(batch)?;
            writer.into_inner()
        };
        self.send_bytes(&batch.map(encode).transpose().map_err(io::Error::other)?.unwrap_or_default())
    }

    pub fn receive_batch(&mut self) -> io::Result<Option<RecordBatch>> {
        let bytes = self.receive_bytes()?;
        if bytes.is_empty() {
            return Ok(None);
        }
        let batch = StreamReader::try_new(&bytes[..], None).and_then(|mut reader| reader.next().transpose());
        batch.map_err(io::Error::other)
    }
}
