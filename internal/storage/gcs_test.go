package storage

import (
	"bytes"
	"errors"
	"io/fs"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
)

func TestGCS(t *testing.T) { testStore(t, New(), laketest.GCS(t)) }

func TestGCSKeepsTheConditionOfALargeFile(t *testing.T) {
	c, path := New(), laketest.GCS(t)+"large"
	_, err := c.Put(t.Context(), path, bytes.NewReader(make([]byte, multipartThreshold+1)), Condition{IfAbsent: true})
	must(t, err)
	if object, err := c.Stat(t.Context(), path); err != nil || object.Size != multipartThreshold+1 {
		t.Errorf("wrote %+v, %v", object, err)
	}
}

func TestGCSSignsConditionalWrites(t *testing.T) {
	path := laketest.GCS(t) + "f"
	t.Setenv(GCSSecretVariable, "wrong")
	if _, err := New().Put(t.Context(), path, strings.NewReader("x"), Condition{IfAbsent: true}); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("with a wrong key: %v", err)
	}
}
