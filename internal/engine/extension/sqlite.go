package extension

/*
#cgo linux LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdlib.h>

static void disable_lookaside(const char *path) {
	enum { SQLITE_CONFIG_LOOKASIDE = 13 };
	void *library = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
	if (library == NULL) return;
	int (*configure)(int, ...) = dlsym(library, "sqlite3_config");
	if (configure != NULL) configure(SQLITE_CONFIG_LOOKASIDE, 0, 0);
	dlclose(library);
}

// vacuum returns SQLite's result code, or -1 if the library lacks a function.
static int vacuum(const char *path, const char *file, int wait_ms) {
	enum { SQLITE_OPEN_READWRITE = 2, SQLITE_CHECKPOINT_TRUNCATE = 3 };
	void *library = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
	if (library == NULL) return -1;
	int (*open)(const char *, void **, int, const char *) = dlsym(library, "sqlite3_open_v2");
	int (*wait)(void *, int) = dlsym(library, "sqlite3_busy_timeout");
	int (*exec)(void *, const char *, void *, void *, char **) = dlsym(library, "sqlite3_exec");
	int (*checkpoint)(void *, const char *, int, int *, int *) = dlsym(library, "sqlite3_wal_checkpoint_v2");
	int (*close)(void *) = dlsym(library, "sqlite3_close");
	int result = -1;
	if (open != NULL && wait != NULL && exec != NULL && checkpoint != NULL && close != NULL) {
		void *db = NULL;
		result = open(file, &db, SQLITE_OPEN_READWRITE, NULL);
		if (result == 0) result = wait(db, wait_ms);
		if (result == 0) result = exec(db, "VACUUM", NULL, NULL, NULL);
		if (result == 0) result = checkpoint(db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
		close(db);
	}
	dlclose(library);
	return result;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"
	"unsafe"
)

// sqliteLibrary is the path of the scanner, once it has been loaded.
var sqliteLibrary atomic.Value

// ErrSQLiteBusy means that another client kept a transaction open.
var ErrSQLiteBusy = errors.New("another client keeps a transaction open")

// VacuumSQLite writes a database anew and empties its log, so that neither has a deleted row.
// The scanner runs everything in a transaction, where SQLite refuses that. So this calls the scanner's own copy of SQLite,
// whose locks a second copy in the process would break.
func VacuumSQLite(file string, wait time.Duration) error {
	path, _ := sqliteLibrary.Load().(string)
	library, database := C.CString(path), C.CString(file)
	defer C.free(unsafe.Pointer(library))
	defer C.free(unsafe.Pointer(database))
	const lacking, ok, busy = -1, 0, 5
	switch result := C.vacuum(library, database, C.int(wait.Milliseconds())); result {
	case ok:
		return nil
	case busy:
		return ErrSQLiteBusy
	case lacking:
		return errors.New("DuckDB's SQLite extension does not offer SQLite's own functions")
	default:
		return fmt.Errorf("SQLite's VACUUM ended with the result code %d", result)
	}
}

// Loaded must follow DuckDB's LOAD of an extension, before its first use.
//
// The SQLite scanner's threads share a connection, and turn its values into text without taking
// its lock. That corrupts the connection's own allocator, so SQLite is told to use the system's.
func Loaded(name, path string) {
	if name != "sqlite_scanner" {
		return
	}
	sqliteLibrary.Store(path)
	library := C.CString(path)
	defer C.free(unsafe.Pointer(library))
	C.disable_lookaside(library)
}
