package storage

import (
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
)

func TestAzure(t *testing.T) { testStore(t, New(), laketest.Azure(t)) }
