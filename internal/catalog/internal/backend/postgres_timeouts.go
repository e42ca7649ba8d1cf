package backend

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// PostgreSQL waits for a lock without end, and keeps those of a silent client for as long.
const (
	// lockTimeout is short, and the transaction is tried again.
	// Nothing can interrupt a call in libpq, so a signal takes effect in between.
	lockTimeout = 2 * time.Second
	// extensionLockTimeout is for the extension's connections, whose transactions may be dear to repeat.
	extensionLockTimeout = 30 * time.Second
)

// IdleWriterTimeout is how long PostgreSQL lets a write transaction of lakectl's be silent. Only tests change it.
var IdleWriterTimeout = time.Minute

// These settings hold for one transaction, so they do not reach other clients through a connection pooler.
func (p postgres) begin(writing bool, _ []Column) string {
	settings := []string{fmt.Sprint("SET LOCAL lock_timeout = ", lockTimeout.Milliseconds())}
	if writing {
		settings = append(settings,
			fmt.Sprint("SET LOCAL idle_in_transaction_session_timeout = ", IdleWriterTimeout.Milliseconds()),
			// This ends a client that stops in the middle of a result, and so is not idle.
			fmt.Sprint("SET LOCAL tcp_user_timeout = ", IdleWriterTimeout.Milliseconds()),
		)
	}
	return p.nativeStatement(strings.Join(settings, "; "))
}

// keepalives notice a vanished host within about a minute.
var keepalives = serverAddress{
	{"keepalives_idle", "30"},
	{"keepalives_interval", "10"},
	{"keepalives_count", "3"},
	{"tcp_user_timeout", "60000"},
}

// withTimeouts adds those that libpq lacks by default, where the user has set none.
func (a serverAddress) withTimeouts(startupOptions bool) serverAddress {
	a = slices.Clone(a)
	if a.get("connect_timeout") == "" && os.Getenv("PGCONNECT_TIMEOUT") == "" {
		a = append(a, [2]string{"connect_timeout", "10"})
	}
	if a.get("service") != "" || os.Getenv("PGSERVICE") != "" {
		return a // its file may set any of the others, and would be overruled
	}
	for _, setting := range keepalives {
		if a.get(setting[0]) == "" {
			a = append(a, setting)
		}
	}
	if !startupOptions {
		return a
	}
	// The user's own come last, and so win.
	own := cmp.Or(a.get("options"), os.Getenv("PGOPTIONS"))
	options := fmt.Sprintf("-c lock_timeout=%d %s", extensionLockTimeout.Milliseconds(), own)
	return append(a.without("options"), [2]string{"options", strings.TrimSpace(options)})
}
