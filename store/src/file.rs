//! Records in a redb file. A commit is on the disk when it returns.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use redb::{Database, Error, ReadableDatabase, TableDefinition};
use restitch_core::{ErrorCode, Record};

use crate::lock::try_hold;

const RECORDS: TableDefinition<&str, &[u8]> = TableDefinition::new("restitch");
/// Records are read once, at the start, so redb's default of 1 GiB would be wasted on a phone.
const CACHE_BYTES: usize = 4 << 20;

/// A device and an inode, which every path to one file shares.
#[cfg(unix)]
pub(crate) type FileId = (u64, u64);
#[cfg(not(unix))]
pub(crate) type FileId = PathBuf;

pub(crate) struct File {
    path: PathBuf,
    /// redb refuses all work after an I/O error until it is opened again, so a failure clears this.
    database: Option<Database>,
    /// Carries the lock. redb gets a copy, since a descriptor of its own would be locked out.
    handle: fs::File,
}

impl File {
    /// Creates the file if need be, and leaves its content alone.
    pub fn find(path: &Path) -> Result<Self, restitch_core::Error> {
        let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
        let open = |()| fs::File::options().read(true).write(true).create(true).truncate(false).open(path);
        let handle = folder.and_then(open).map_err(|cause| typed(path, &cause.into()))?;
        Ok(Self { path: path.to_owned(), database: None, handle })
    }

    #[cfg(not(unix))]
    pub fn id(&self) -> Result<FileId, restitch_core::Error> {
        self.path.canonicalize().map_err(|cause| typed(&self.path, &cause.into()))
    }

    #[cfg(unix)]
    pub fn id(&self) -> Result<FileId, restitch_core::Error> {
        use std::os::unix::fs::MetadataExt;

        let metadata = self.handle.metadata().map_err(|cause| typed(&self.path, &cause.into()))?;
        Ok((metadata.dev(), metadata.ino()))
    }

    /// Locks the file and opens the database in it.
    pub fn claim(&mut self) -> Result<(), restitch_core::Error> {
        match try_hold(&self.handle) {
            // The empty commit makes the table, and shows at once whether the file can be written.
            Ok(true) => self.commit(&[], &[]),
            Ok(false) => Err(typed(&self.path, &Error::DatabaseAlreadyOpen)),
            Err(cause) => Err(typed(&self.path, &cause.into())),
        }
    }

    pub fn load(&mut self, prefix: &str) -> Result<Vec<Record>, restitch_core::Error> {
        self.with_database(|database| {
            let mut records = Vec::new();
            for row in database.begin_read()?.open_table(RECORDS)?.range(prefix..)? {
                let (key, value) = row?;
                if !key.value().starts_with(prefix) {
                    break;
                }
                records.push((key.value().to_owned(), value.value().to_vec()));
            }
            Ok(records)
        })
    }

    pub fn commit(&mut self, puts: &[Record], deletes: &[String]) -> Result<(), restitch_core::Error> {
        self.with_database(|database| {
            let transaction = database.begin_write()?;
            let mut table = transaction.open_table(RECORDS)?;
            for (key, value) in puts {
                table.insert(key.as_str(), value.as_slice())?;
            }
            for key in deletes {
                table.remove(key.as_str())?;
            }
            drop(table);
            Ok(transaction.commit()?)
        })
    }

    fn with_database<T>(
        &mut self,
        work: impl FnOnce(&Database) -> Result<T, Error>,
    ) -> Result<T, restitch_core::Error> {
        let attempt = std::panic::AssertUnwindSafe(|| {
            let database = match self.database.take() {
                Some(database) => database,
                None => {
                    Database::builder().set_cache_size(CACHE_BYTES).create_file(self.handle.try_clone()?)?
                }
            };
            let result = work(&database)?;
            self.database = Some(database);
            Ok(result)
        });
        // redb panics on some kinds of damage, such as a file cut short.
        let damaged = |_| Err(Error::Corrupted(String::from("its pages cannot be read")));
        std::panic::catch_unwind(attempt).unwrap_or_else(damaged).map_err(|error| typed(&self.path, &error))
    }
}

fn typed(path: &Path, error: &Error) -> restitch_core::Error {
    let code = match error {
        Error::DatabaseAlreadyOpen => ErrorCode::StoreLocked,
        Error::UpgradeRequired(_) => ErrorCode::StoreVersion,
        Error::Corrupted(_) => ErrorCode::StoreCorrupt,
        Error::Io(cause) if matches!(cause.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof) => {
            ErrorCode::StoreCorrupt
        }
        _ => ErrorCode::StoreFailed,
    };
    restitch_core::Error::new(code, &format!("{}: {error}", path.display()))
}
