//! A checksum on every page of the index, as a layer over SQLite's own file access.
//!
//! Each page ends in a CRC-32 of its number and its content. A page that does not match is never handed
//! to SQLite: the read fails with `SQLITE_IOERR_DATA`. So a query pays only for the pages that it uses.
//!
//! SQLite's `cksumvfs` has the same design, but is not in the bundled library. It also lets through a page
//! of zeros or one in the wrong place, and one byte of the file's header switches it off.

#![expect(unsafe_code, reason = "SQLite takes such a layer only as a table of C functions")]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;
use std::sync::LazyLock;
use std::{ptr, slice};

use rusqlite::ffi::{self, sqlite3_file, sqlite3_io_methods, sqlite3_vfs};
use rusqlite::{Connection, FileControl, OpenFlags};

pub(crate) const PAGE_BYTES: usize = 4096;
const CONTENT_BYTES: usize = PAGE_BYTES - size_of::<u32>();
const HEADER_BYTES: i64 = 100;
const NAME: &CStr = c"foil-checksums";

type Page = [u8; PAGE_BYTES];

/// Opens a database whose pages are checked.
pub fn open(path: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    static REGISTERED: LazyLock<()> = LazyLock::new(register);
    LazyLock::force(&REGISTERED);
    Connection::open_with_flags_and_vfs(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX, NAME)
}

/// Makes room for the checksums in a database that has no page yet.
pub(crate) fn reserve_checksum_bytes(db: &Connection) -> rusqlite::Result<()> {
    db.pragma_update(None, "page_size", PAGE_BYTES as i64)?;
    db.file_control(Some("main"), FileControl::ReserveBytes(&mut ((PAGE_BYTES - CONTENT_BYTES) as c_int)))
}

fn checksum(page: &Page, offset: i64) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new_with_initial((offset / PAGE_BYTES as i64 + 1) as u32);
    hasher.update(&page[..CONTENT_BYTES]);
    hasher.finalize().to_le_bytes()
}

/// The system's own layer, with another way to open a file.
#[repr(C)]
struct Layer {
    vfs: sqlite3_vfs,
    system: *mut sqlite3_vfs,
}

/// Follows the system's own state in the memory of an open file, and is that file's table of methods.
#[repr(C)]
struct Methods {
    checked: sqlite3_io_methods,
    system: *const sqlite3_io_methods,
}

fn methods_offset(system: &sqlite3_vfs) -> usize {
    (system.szOsFile as usize).next_multiple_of(align_of::<Methods>())
}

/// If this fails, opening a database reports that the layer is missing.
fn register() {
    // SAFETY: the default layer lives as long as the process, and so does ours, which is leaked.
    unsafe {
        let system = ffi::sqlite3_vfs_find(ptr::null());
        let Some(found) = system.as_ref() else { return };
        let vfs = sqlite3_vfs {
            szOsFile: (methods_offset(found) + size_of::<Methods>()) as c_int,
            pNext: ptr::null_mut(),
            zName: NAME.as_ptr(),
            xOpen: Some(open_file),
            ..*found
        };
        ffi::sqlite3_vfs_register(Box::into_raw(Box::new(Layer { vfs, system })).cast(), 0);
    }
}

unsafe extern "C" fn open_file(
    vfs: *mut sqlite3_vfs,
    name: *const c_char,
    file: *mut sqlite3_file,
    flags: c_int,
    granted: *mut c_int,
) -> c_int {
    // SAFETY: `vfs` is the start of our `Layer`, and `file` has the `szOsFile` bytes that it asked for.
    unsafe {
        let system = (*vfs.cast::<Layer>()).system;
        let status =
            (*system).xOpen.map_or(ffi::SQLITE_CANTOPEN, |open| open(system, name, file, flags, granted));
        if status == ffi::SQLITE_OK && flags & ffi::SQLITE_OPEN_MAIN_DB != 0 {
            let methods = file.byte_add(methods_offset(&*system)).cast::<Methods>();
            let system = (*file).pMethods;
            // Version 1 has no memory maps and no write-ahead log, which would both go round the checks.
            let checked =
                sqlite3_io_methods { iVersion: 1, xRead: Some(read), xWrite: Some(write), ..*system };
            methods.write(Methods { checked, system });
            (*file).pMethods = methods.cast();
        }
        status
    }
}

unsafe extern "C" fn read(file: *mut sqlite3_file, buffer: *mut c_void, length: c_int, offset: i64) -> c_int {
    // SAFETY: `open_file` made the file's methods a `Methods`, and SQLite gives a buffer of `length` bytes.
    unsafe {
        let Some(read) = (*(*(*file).pMethods.cast::<Methods>()).system).xRead else {
            return ffi::SQLITE_IOERR_READ;
        };
        // SQLite peeks at the header with no lock. Before any query it reads the whole first page.
        if offset + i64::from(length) <= HEADER_BYTES {
            return read(file, buffer, length, offset);
        }
        let (mut page, within) = ([0; PAGE_BYTES], offset as usize % PAGE_BYTES);
        let start = offset - within as i64;
        match read(file, page.as_mut_ptr().cast(), PAGE_BYTES as c_int, start) {
            ffi::SQLITE_OK if page[CONTENT_BYTES..] == checksum(&page, start) => {}
            ffi::SQLITE_OK | ffi::SQLITE_IOERR_SHORT_READ => return ffi::SQLITE_IOERR_DATA,
            failure => return failure,
        }
        let Some(wanted) = page.get(within..within + length as usize) else { return ffi::SQLITE_IOERR_DATA };
        ptr::copy_nonoverlapping(wanted.as_ptr(), buffer.cast(), wanted.len());
        ffi::SQLITE_OK
    }
}

unsafe extern "C" fn write(
    file: *mut sqlite3_file,
    buffer: *const c_void,
    length: c_int,
    offset: i64,
) -> c_int {
    // SAFETY: as in `read`.
    unsafe {
        let write = (*(*(*file).pMethods.cast::<Methods>()).system).xWrite;
        let page = Page::try_from(slice::from_raw_parts(buffer.cast::<u8>(), length as usize));
        let (Some(write), Ok(mut page), 0) = (write, page, offset % PAGE_BYTES as i64) else {
            return ffi::SQLITE_IOERR_WRITE;
        };
        let sum = checksum(&page, offset);
        page[CONTENT_BYTES..].copy_from_slice(&sum);
        write(file, page.as_ptr().cast(), length, offset)
    }
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};
    use std::os::unix::fs::FileExt;

    use super::*;

    /// A table, an index of it and a row that overflows its page, all read by one query.
    #[test]
    fn flipped_bytes_and_blank_or_misplaced_pages_are_detected() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let connect = || open(file.path(), OpenFlags::SQLITE_OPEN_READ_WRITE);
        let db = connect().unwrap();
        reserve_checksum_bytes(&db).unwrap();
        let rows = "('a', 'short'), ('b', hex(zeroblob(5000)))";
        db.execute_batch(&format!("CREATE TABLE t (k TEXT UNIQUE, v TEXT); INSERT INTO t VALUES {rows}"))
            .unwrap();
        let ask = || {
            let sql =
                "SELECT length(group_concat(v, '')) FROM t INDEXED BY sqlite_autoindex_t_1 WHERE k >= 'a'";
            connect()?.query_row(sql, [], |row| row.get::<_, i64>(0))
        };
        assert_eq!(ask(), Ok(10_005));

        let (whole, handle): (_, &File) = (fs::read(file.path()).unwrap(), file.as_file());
        let is_caught = |at: usize, bytes: &[u8]| {
            handle.write_all_at(bytes, at as u64).unwrap();
            assert_eq!(
                ask().map_err(|error| super::super::failure(error).code.into()),
                Err("index-corrupt"),
                "at {at}"
            );
            handle.write_all_at(&whole[at..][..bytes.len()], at as u64).unwrap();
        };
        (0..whole.len()).for_each(|at| is_caught(at, &[whole[at] ^ (1 << (at % 8))]));
        for at in (0..whole.len()).step_by(PAGE_BYTES) {
            is_caught(at, &[0; PAGE_BYTES]);
            is_caught(at, &whole[(at + PAGE_BYTES) % whole.len()..][..PAGE_BYTES]);
        }
        assert_eq!(ask(), Ok(10_005));
    }
}
