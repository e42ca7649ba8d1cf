package delta

import (
	"testing"

	"github.com/lakectl/lakectl/internal/foreign"
)

func FuzzLog(f *testing.F) {
	f.Add(`{"protocol":{"minReaderVersion":1}}
{"metaData":{"partitionColumns":["p"],"schemaString":"{\"fields\":[{\"name\":\"p\",\"type\":\"timestamp\"},`+
		`{\"name\":\"l\",\"type\":{\"type\":\"array\",\"elementType\":\"decimal(3,1)\"}}]}"}}
{"add":{"path":"a%20b","partitionValues":{"p":"2020-01-01 00:00:00"},"stats":"{\"numRecords\":3}"}}`,
		`{"add":{"path":"a%20b","deletionVector":{"storageType":"i","sizeInBytes":44,"cardinality":6,
"pathOrInlineDv":"^Bg9^0rr910000000000iXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L"}}}
{"remove":{"path":"a%20b"}}{"commitInfo":{"timestamp":5}}`)
	f.Fuzz(func(t *testing.T, first, second string) {
		r := &replay{root: "/t/", ids: foreign.IDs{}, live: map[string]*liveFile{}, out: &foreign.Table{}}
		for _, text := range []string{first, second} {
			c, err := parseCommit([]byte(text))
			if err != nil || r.advance(c) != nil {
				return
			}
			r.out.Versions = append(r.out.Versions, foreign.Version{Shape: r.shape})
		}
		giveColumns(r.out)
		live := map[string]bool{}
		for _, file := range r.out.Files {
			if file.Empty() || file.End == foreign.Forever && live[file.Key] {
				t.Fatalf("%+v has no life, or is live twice", file)
			}
			live[file.Key] = file.End == foreign.Forever
		}
		for _, d := range r.out.Deletes {
			if d.Path == "" && d.Unusable == nil {
				_, _ = d.Load(t.Context(), 1000)
			}
		}
	})
}
