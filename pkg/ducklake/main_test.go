package ducklake_test

import (
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
)

func TestMain(m *testing.M) { laketest.MainOnOneThread(m) }
