package engine

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/lakectl/lakectl/internal/engine/extension"
	"github.com/lakectl/lakectl/internal/laketest"
)

func TestAnExtensionWithAWrongSignatureNeverLoads(t *testing.T) {
	laketest.NeedsExtensions(t)
	sound, err := extension.Ensure(t.Context(), "sqlite_scanner", nil)
	if err != nil {
		t.Fatal(err)
	}
	content, err := os.ReadFile(sound)
	if err != nil {
		t.Fatal(err)
	}
	content[len(content)-1] ^= 1
	forged := filepath.Join(t.TempDir(), filepath.Base(sound))
	if err := os.WriteFile(forged, content, 0o600); err != nil {
		t.Fatal(err)
	}
	for name, load := range map[string]func(*Engine) error{
		"as the first statement": func(e *Engine) error { return e.loadFile(t.Context(), forged) },
		"by SQL":                 func(e *Engine) error { return e.Exec(t.Context(), "LOAD "+Literal(forged)) },
		"by SQL that asks for it": func(e *Engine) error {
			_ = e.Exec(t.Context(), "SET allow_unsigned_extensions = true")
			return e.Exec(t.Context(), "LOAD "+Literal(forged))
		},
	} {
		e, err := Open(Config{})
		if err != nil {
			t.Fatal(err)
		}
		if err := load(e); !Says(err, "signature") {
			t.Errorf("%s: %v", name, err)
		}
		_ = e.Close()
	}
}
