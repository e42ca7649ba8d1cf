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
*/
import "C"

import "unsafe"

// Loaded must follow DuckDB's LOAD of an extension, before its first use.
//
// The SQLite scanner's threads share a connection, and turn its values into text without taking
// its lock. That corrupts the connection's own allocator, so SQLite is told to use the system's.
func Loaded(name, path string) {
	if name != "sqlite_scanner" {
		return
	}
	library := C.CString(path)
	defer C.free(unsafe.Pointer(library))
	C.disable_lookaside(library)
}
