//! A Parquet file whose every block is checked against the manifest before it is believed.

use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{Schema, SchemaRef};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection, RowSelectionPolicy,
};
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::{Compression, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::metadata::PageIndexPolicy;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use parquet::file::reader::{ChunkReader, Length};
use serde::{Deserialize, Serialize};

use crate::embedded::files::{self, At, damaged};
use crate::telemetry::Result;

const BLOCK: usize = 32 << 10;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Checksums {
    bytes: u64,
    /// The CRC-32 of each block, little-endian, in base64.
    crc32: Arc<str>,
}

impl Checksums {
    pub fn check_length(&self, path: &Path) -> Result<()> {
        match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(damaged(path, "the file is missing")),
            Ok(file) if file.len() != self.bytes => {
                Err(damaged(path, format!("it has {} bytes instead of {}", file.len(), self.bytes)))
            }
            other => other.map(drop).at(path),
        }
    }
}

/// What both kinds of file are written with. Rows are found by position, so statistics would only cost time.
pub fn properties(page_rows: usize) -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_statistics_enabled(EnabledStatistics::None)
        .set_max_row_group_row_count(None)
        .set_data_page_row_count_limit(page_rows)
        .set_write_batch_size(page_rows)
}

pub type Writer = ArrowWriter<Content>;

pub fn writer(schema: SchemaRef, properties: WriterProperties) -> parquet::errors::Result<Writer> {
    let options = ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
    ArrowWriter::try_new_with_options(Content::default(), schema, options)
}

/// A file's bytes, in blocks. As one piece they would seldom fit the memory that the allocator has free.
#[derive(Default)]
pub struct Content(Vec<Vec<u8>>);

impl io::Write for Content {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut block = self.0.pop_if(|last| last.len() < BLOCK).unwrap_or_else(|| Vec::with_capacity(BLOCK));
        let taken = bytes.len().min(BLOCK - block.len());
        block.extend_from_slice(&bytes[..taken]);
        self.0.push(block);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn zstd() -> Compression {
    Compression::ZSTD(ZstdLevel::default())
}

pub fn write(path: &Path, Content(blocks): Content) -> Result<Checksums> {
    files::write_synced(path, &blocks)?;
    let sums: Vec<u8> = blocks.iter().flat_map(|block| crc32fast::hash(block).to_le_bytes()).collect();
    let bytes = blocks.iter().map(|block| block.len() as u64).sum();
    Ok(Checksums { bytes, crc32: BASE64_STANDARD.encode(sums).into() })
}

pub struct ParquetFile {
    path: PathBuf,
    blocks: Blocks,
    metadata: ArrowReaderMetadata,
}

impl ParquetFile {
    pub fn open(path: PathBuf, checksums: &Checksums) -> Result<Self> {
        checksums.check_length(&path)?;
        let sums = BASE64_STANDARD.decode(&*checksums.crc32).unwrap_or_default();
        let sums = sums.as_chunks().0.iter().map(|sum| (u32::from_le_bytes(*sum), AtomicBool::new(false))).collect();
        let blocks = Blocks(Arc::new(Checked { file: File::open(&path).at(&path)?, length: checksums.bytes, sums }));
        let options = ArrowReaderOptions::new()
            .with_offset_index_policy(PageIndexPolicy::Optional)
            .with_skip_arrow_metadata(true);
        let metadata = ArrowReaderMetadata::load(&blocks, options).map_err(|error| damaged(&path, error))?;
        Ok(Self { path, blocks, metadata })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Reads the columns whose path passes the test: all their rows, or the given ascending ranges.
    pub fn read(&self, is_wanted: impl Fn(&[String]) -> bool, rows: Option<Vec<Range<usize>>>) -> Result<RecordBatch> {
        let schema = self.metadata.parquet_schema();
        let columns: Vec<usize> =
            (0..schema.num_columns()).filter(|at| is_wanted(schema.columns()[*at].path().parts())).collect();
        let all = self.metadata.metadata().file_metadata().num_rows() as usize;
        let count = rows.as_ref().map_or(all, |rows| rows.iter().map(Range::len).sum());
        let read = || {
            if columns.is_empty() || count == 0 {
                let options = RecordBatchOptions::new().with_row_count(Some(count));
                return Ok(RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &options)?);
            }
            let mut reader =
                ParquetRecordBatchReaderBuilder::new_with_metadata(self.blocks.clone(), self.metadata.clone())
                    .with_projection(ProjectionMask::leaves(schema, columns))
                    .with_row_selection_policy(RowSelectionPolicy::Selectors)
                    .with_batch_size(count);
            if let Some(rows) = rows {
                reader = reader.with_row_selection(RowSelection::from_consecutive_ranges(rows.into_iter(), all));
            }
            let batch = reader.build()?.next().transpose()?;
            batch.filter(|batch| batch.num_rows() == count).ok_or(ParquetError::General("rows are missing".into()))
        };
        read().map_err(|error: ParquetError| damaged(&self.path, error))
    }
}

#[derive(Clone)]
struct Blocks(Arc<Checked>);

struct Checked {
    file: File,
    length: u64,
    /// Each block's checksum, and whether it has been seen to hold.
    sums: Vec<(u32, AtomicBool)>,
}

impl Checked {
    fn read(&self, start: u64, out: &mut [u8]) -> io::Result<()> {
        for block in start as usize / BLOCK..(start as usize + out.len()).div_ceil(BLOCK) {
            let fails = || io::Error::other(format!("the block at byte {} fails its checksum", block * BLOCK));
            let (sum, is_checked) = self.sums.get(block).ok_or_else(fails)?;
            if !is_checked.load(Ordering::Relaxed) {
                let mut content = vec![0; BLOCK.min((self.length as usize).saturating_sub(block * BLOCK))];
                self.file.read_exact_at(&mut content, (block * BLOCK) as u64)?;
                if crc32fast::hash(&content) != *sum {
                    return Err(fails());
                }
                is_checked.store(true, Ordering::Relaxed);
            }
        }
        self.file.read_exact_at(out, start)
    }
}

impl Length for Blocks {
    fn len(&self) -> u64 {
        self.0.length
    }
}

impl ChunkReader for Blocks {
    type T = io::BufReader<Cursor>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(io::BufReader::new(Cursor { blocks: self.clone(), at: start }))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        let mut bytes = vec![0; length];
        self.0.read(start, &mut bytes)?;
        Ok(bytes.into())
    }
}

struct Cursor {
    blocks: Blocks,
    at: u64,
}

impl Read for Cursor {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let length = out.len().min(self.blocks.len().saturating_sub(self.at) as usize);
        self.blocks.0.read(self.at, &mut out[..length])?;
        self.at += length as u64;
        Ok(length)
    }
}
