package units

import (
	"errors"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/problem"
)

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"36h": 36 * time.Hour, "7d": 7 * Day, "7 days": 7 * Day, "1 Week": 7 * Day, "1h30m": 90 * time.Minute,
		"1 month": 30 * Day, "0 seconds": 0, "0": 0, "01:30:00": 90 * time.Minute, "1.5h": 90 * time.Minute,
		"1 year 2 days 00:00:01.5": 367*Day + 1500*time.Millisecond, "5ms": 5 * time.Millisecond, "100:00:00": 100 * time.Hour,
	} {
		got, err := ParseDuration(text)
		if err != nil || got != want {
			t.Errorf("ParseDuration(%q) = %v, %v; want %v", text, got, err, want)
		}
		if again, err := ParseDuration(FormatDuration(want)); err != nil || again != want {
			t.Errorf("%v does not survive as %q", want, FormatDuration(want))
		}
	}
	for _, text := range []string{"", "7", "-1d", "7 dys", "1 day ago", "d", "1d 5", "300 years", "1:75"} {
		if got, err := ParseDuration(text); !errors.Is(err, problem.ErrUsage) {
			t.Errorf("ParseDuration(%q) = %v, %v; want a usage error", text, got, err)
		}
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{"512MB": 512e6, "1 GiB": 1 << 30, "4096": 4096, "1.5kb": 1500, "10 bytes": 10, "0": 0} {
		if got, err := ParseSize(text); err != nil || got != want {
			t.Errorf("ParseSize(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "MB", "-1MB", "1,5GB", "12 parsecs", "10EB"} {
		if got, err := ParseSize(text); !errors.Is(err, problem.ErrUsage) {
			t.Errorf("ParseSize(%q) = %v, %v; want a usage error", text, got, err)
		}
	}
}

func TestParseTime(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.FixedZone("", 2*3600))
	for text, want := range map[string]string{
		"2026-03-01": "2026-02-28T22:00:00Z", "2026-03-01 14:30": "2026-03-01T12:30:00Z",
		"2026-03-01T14:30:00.25Z": "2026-03-01T14:30:00.25Z", "2026-03-01 14:30:00+01": "2026-03-01T13:30:00Z",
		"2026-03-01T14:30:00 -0500": "2026-03-01T19:30:00Z", "2026-03-01 14:30 UTC": "2026-03-01T14:30:00Z",
		"90m": "2026-03-10T08:30:00Z", "1 week ago": "2026-03-03T10:00:00Z", "now": "2026-03-10T10:00:00Z",
	} {
		if got, err := ParseTime(text, now); err != nil || got.UTC().Format(time.RFC3339Nano) != want {
			t.Errorf("ParseTime(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "14:30", "2026-02-30", "soon", "12", "0", "03/01/2026"} {
		if got, err := ParseTime(text, now); !errors.Is(err, problem.ErrUsage) {
			t.Errorf("ParseTime(%q) = %v, %v; want a usage error", text, got, err)
		}
	}
}

func TestAPeriodTakesNoBareM(t *testing.T) {
	if _, err := ParsePeriod("6m"); !errors.Is(err, ErrAmbiguous) {
		t.Errorf("6m gives %v", err)
	}
	for text, want := range map[string]time.Duration{"6min": 6 * time.Minute, "6mo": 180 * Day} {
		if got, err := ParsePeriod(text); err != nil || got != want {
			t.Errorf("%q is %v, %v", text, got, err)
		}
	}
}

func TestACapitalMIsNeitherMonthsNorMinutes(t *testing.T) {
	now := time.Now()
	for _, text := range []string{"6M", "6 M", "1Y6M", "6M2d", "6Ms"} {
		_, notDuration := ParseDuration(text)
		_, notTime := ParseTime(text+" ago", now)
		if !errors.Is(notDuration, ErrAmbiguous) || !errors.Is(notTime, ErrAmbiguous) {
			t.Errorf("%q: %v, and %v", text, notDuration, notTime)
		}
	}
	for text, want := range map[string]time.Duration{
		"6m": 6 * time.Minute, "6 MIN": 6 * time.Minute, "6MO": 180 * Day, "6 Months AGO": 180 * Day,
	} {
		if got, err := ParseTime(text, now); err != nil || now.Sub(got) != want {
			t.Errorf("%q is %v ago, %v", text, now.Sub(got), err)
		}
	}
}
