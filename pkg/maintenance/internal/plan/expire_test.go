package plan

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
)

func TestExpire(t *testing.T) {
	const hour = time.Hour
	now := time.Date(2026, 1, 10, 0, 0, 0, 0, time.UTC)
	ago := func(age time.Duration) *time.Time { return new(now.Add(-age)) }
	// Snapshot 0 is 50 hours old, and each next one is 10 hours younger.
	usual := map[int64]time.Duration{0: 50 * hour, 1: 40 * hour, 2: 30 * hour, 3: 20 * hour, 4: 10 * hour}
	for _, c := range []struct {
		rule     string
		ages     map[int64]time.Duration
		pinned   map[int64]bool
		gapBegan map[int64]time.Time
		rules    ExpiryRules
		want     Expiry
		refusal  string
	}{
		{
			rule: "without a rule nothing expires",
		},
		{
			rule:  "the snapshot that was in force at the cutoff stays",
			rules: ExpiryRules{Cutoff: ago(25 * hour)},
			want:  Expiry{Expired: []int64{0, 1}},
		},
		{
			rule:  "one that was superseded just at the cutoff goes",
			rules: ExpiryRules{Cutoff: ago(20 * hour)},
			want:  Expiry{Expired: []int64{0, 1, 2}},
		},
		{
			rule:  "the newest never expires",
			rules: ExpiryRules{Cutoff: ago(0)},
			want:  Expiry{Expired: []int64{0, 1, 2, 3}},
		},
		{
			rule:  "keeping the last few needs no cutoff",
			rules: ExpiryRules{KeepLast: 2},
			want:  Expiry{Expired: []int64{0, 1, 2}},
		},
		{
			rule:  "what the count keeps stays, though the cutoff has passed it",
			rules: ExpiryRules{KeepLast: 4, Cutoff: ago(0)},
			want:  Expiry{Expired: []int64{0}},
		},
		{
			rule:  "what the cutoff keeps stays, though the count has passed it",
			rules: ExpiryRules{KeepLast: 1, Cutoff: ago(35 * hour)},
			want:  Expiry{Expired: []int64{0}},
		},
		{
			rule:   "a tag or a hold keeps its snapshot, and no other",
			pinned: map[int64]bool{1: true},
			rules:  ExpiryRules{KeepLast: 2},
			want:   Expiry{Expired: []int64{0, 2}, Pinned: 1},
		},
		{
			rule:  "a snapshot that a client may still be reading stays",
			rules: ExpiryRules{Cutoff: ago(0), InUseSince: *ago(15 * hour)},
			want:  Expiry{Expired: []int64{0, 1, 2}, Recent: 1},
		},
		{
			rule:  "a clock that ran behind does not make a snapshot older than the one before it",
			ages:  map[int64]time.Duration{0: 50 * hour, 1: 5 * hour, 2: 45 * hour, 3: 44 * hour},
			rules: ExpiryRules{Cutoff: ago(25 * hour)},
		},
		{
			rule:     "a snapshot before a gap was superseded when the gap began",
			ages:     map[int64]time.Duration{1: 40 * hour, 4: 10 * hour},
			gapBegan: map[int64]time.Time{1: *ago(30 * hour)},
			rules:    ExpiryRules{Cutoff: ago(25 * hour)},
			want:     Expiry{Expired: []int64{1}},
		},
		{
			rule:  "where that is unknown, it counts as in force until the next that is retained",
			ages:  map[int64]time.Duration{1: 40 * hour, 4: 10 * hour},
			rules: ExpiryRules{Cutoff: ago(25 * hour)},
		},
		{
			rule:  "requested snapshots expire whatever their age, and alone",
			rules: ExpiryRules{Requested: []int64{3, 1}},
			want:  Expiry{Expired: []int64{1, 3}},
		},
		{
			rule:  "a requested snapshot that has expired already is no error",
			ages:  map[int64]time.Duration{1: 40 * hour, 4: 10 * hour},
			rules: ExpiryRules{Requested: []int64{2}},
			want:  Expiry{Gone: []int64{2}},
		},
		{
			rule:    "the newest cannot be requested",
			rules:   ExpiryRules{Requested: []int64{4}},
			refusal: "is the newest",
		},
		{
			rule:    "nor can one that never was",
			rules:   ExpiryRules{Requested: []int64{5}},
			refusal: "there is no snapshot 5",
		},
		{
			rule:    "nor one that is pinned",
			pinned:  map[int64]bool{1: true},
			rules:   ExpiryRules{Requested: []int64{0, 1}},
			refusal: "kept by a tag or a hold",
		},
	} {
		t.Run(c.rule, func(t *testing.T) {
			if c.ages == nil {
				c.ages = usual
			}
			if c.rules.InUseSince.IsZero() {
				c.rules.InUseSince = now
			}
			snapshots := Snapshots{Pinned: c.pinned, GapBegan: c.gapBegan}
			for _, id := range slices.Sorted(maps.Keys(c.ages)) {
				snapshots.All = append(snapshots.All, catalog.SnapshotTime{ID: id, Micros: ago(c.ages[id]).UnixMicro()})
			}
			got, err := Expire(snapshots, c.rules)
			if (err != nil) != (c.refusal != "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
				t.Fatalf("error = %v, want %q", err, c.refusal)
			}
			if !reflect.DeepEqual(got, c.want) {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		})
	}
}
