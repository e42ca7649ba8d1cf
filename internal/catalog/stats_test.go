package catalog

import (
	"database/sql"
	"testing"
)

func TestBoundsAreOrderedAsTheirTypesAre(t *testing.T) {
	for kind, rising := range map[string][]string{
		"int64": {"-9223372036854775807", "-10", "9", "10", "9223372036854775806", "9223372036854775807"},
		"decimal(38,2)": {
			"-0.01", "0.00", "9.99", "10.00", "100000000000000000000000000000000000.01", "100000000000000000000000000000000000.02",
		},
		"float64": {"-inf", "-1e+300", "0.0", "5e-324", "inf"},
		"boolean": {"0", "true"},
		"varchar": {"", "10", "9", "Z", "a", "é"},
		"date": {
			"-infinity", "0100-01-01 (BC)", "0044-03-15 (BC)", "0001-01-01", "9999-12-31", "10000-01-01", "5881580-07-10", "infinity",
		},
		"timestamp_ns": {"2026-01-01 00:00:00", "2026-01-01 00:00:00.000000001", "2026-01-01 00:00:00.1"},
		"timestamptz":  {"2026-01-01 12:00:00+05:30", "2026-01-01 07:00:00+00", "2026-01-01 00:00:00-08"},
		"time":         {"00:00:00", "09:00:00.5", "24:00:00"},
	} {
		for i := 1; i < len(rising); i++ {
			a, b := sql.NullString{String: rising[i-1], Valid: true}, sql.NullString{String: rising[i], Valid: true}
			if order, known := CompareBounds(kind, a, b); !known || order >= 0 {
				t.Errorf("%s: %q against %q gives %d, %v", kind, a.String, b.String, order, known)
			}
		}
	}
	unreadable := map[string]string{
		"float64": "nan", "int32": "1e999999999", "timestamptz": "2026-01-01 00:00:00", "blob": "00", "date": "soon",
	}
	for kind, text := range unreadable {
		if _, known := CompareBounds(kind, NullIfEmpty(text), NullIfEmpty(text)); known {
			t.Errorf("%s: %q has a known order", kind, text)
		}
	}
}
