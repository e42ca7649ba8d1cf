package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/problem"
)

// Snapshots is what planning needs to know of a lake's history.
type Snapshots struct {
	// All has at least the newest, and is in order.
	All []catalog.SnapshotTime
	// Pinned are kept by a tag or a hold.
	Pinned map[int64]bool
	// GapBegan says when a snapshot stopped being in force, where its successor has expired.
	GapBegan map[int64]time.Time
}

// ExpiryRules decide which snapshots go.
type ExpiryRules struct {
	// Cutoff, if set, is the earliest time to which one must still be able to travel.
	Cutoff *time.Time
	// KeepLast keeps so many of the newest. With neither it nor Cutoff, only Requested expire.
	KeepLast int
	// Requested expire whatever their age.
	Requested []int64
	// InUseSince keeps every snapshot that has been in force after it, since a client may still be reading that.
	InUseSince time.Time
}

// Expiry is the snapshots to expire, and why others that are due stay.
type Expiry struct {
	Expired []int64 // in order
	// Pinned and Recent count those that stay only for a tag or a hold, or for ExpiryRules.InUseSince.
	Pinned, Recent int64
	// ForTables counts those that stay only for some table's own retention.
	ForTables int64
	// RecentOfTables means that some table keeps a snapshot only for ExpiryRules.InUseSince.
	RecentOfTables bool
	// Gone were requested, and have expired already.
	Gone []int64
}

// Expire plans an expiry. It refuses a requested snapshot that can never be expired.
func Expire(snapshots Snapshots, rules ExpiryRules) (Expiry, error) {
	requested := slices.Sorted(slices.Values(rules.Requested))
	gone, err := snapshots.checkRequested(requested)
	if err != nil {
		return Expiry{}, err
	}
	expiry := Expiry{Gone: gone}
	all := snapshots.All
	byPolicy := rules.Cutoff != nil || rules.KeepLast > 0
	var superseded int64
	for i, s := range all[:len(all)-1] {
		// A snapshot is in force until its successor's time. Clocks differ, so never earlier than one before it.
		next := all[i+1].Micros
		if began, known := snapshots.GapBegan[s.ID]; known {
			next = began.UnixMicro()
		}
		superseded = max(superseded, s.Micros, next)

		_, isRequested := slices.BinarySearch(requested, s.ID)
		beyondKeepLast := i < len(all)-rules.KeepLast
		pastRetention := rules.Cutoff == nil || superseded <= rules.Cutoff.UnixMicro()
		due := isRequested || (byPolicy && beyondKeepLast && pastRetention)
		switch {
		case !due:
		case snapshots.Pinned[s.ID]:
			expiry.Pinned++
		case superseded > rules.InUseSince.UnixMicro():
			expiry.Recent++
		default:
			expiry.Expired = append(expiry.Expired, s.ID)
		}
	}
	return expiry, nil
}

func (s Snapshots) checkRequested(requested []int64) (gone []int64, _ error) {
	newest := s.All[len(s.All)-1].ID
	for _, id := range requested {
		_, exists := s.Time(id)
		switch {
		case id < 0 || id > newest:
			return nil, problem.New("there is no snapshot %d; the newest is %d", id, newest).
				Hint("`lakectl snapshots` lists them").Kind(problem.ErrNotFound)
		case id == newest:
			return nil, problem.New("snapshot %d is the newest, which never expires", id).Hint("choose an older one")
		case !exists:
			gone = append(gone, id)
		case s.Pinned[id]:
			return nil, problem.New("snapshot %d is kept by a tag or a hold", id).Hint("remove that first; see `lakectl tag list`")
		}
	}
	return gone, nil
}

// Time says when a snapshot was committed, if it is retained.
func (s Snapshots) Time(id int64) (time.Time, bool) {
	at, found := slices.BinarySearchFunc(s.All, id, func(s catalog.SnapshotTime, id int64) int { return cmp.Compare(s.ID, id) })
	if !found {
		return time.Time{}, false
	}
	return time.UnixMicro(s.All[at].Micros), true
}

// Without returns the ids of the snapshots, less the expired, which are in order.
func (s Snapshots) Without(expired []int64) []int64 {
	ids := make([]int64, 0, len(s.All)-len(expired))
	for _, snapshot := range s.All {
		if len(expired) > 0 && expired[0] == snapshot.ID {
			expired = expired[1:]
		} else {
			ids = append(ids, snapshot.ID)
		}
	}
	return ids
}
