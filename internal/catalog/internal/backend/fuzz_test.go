package backend

import (
	"strings"
	"testing"
)

// Whatever surrounds a password, the location does not show it and can be read back.
func FuzzLocation(f *testing.F) {
	f.Add("postgres://etl:", "@db:5432/lake?sslmode=require")
	f.Add("ducklake:postgres:dbname='a b' password=", " host=db")
	f.Add("mysql://etl:", "@db/lake")
	const secret = "hush0hush0"
	f.Fuzz(func(t *testing.T, before, after string) {
		location, err := ParseLocation(before+secret+after, "")
		if err != nil || !location.HasPassword() || strings.Contains(before+after, secret) {
			return
		}
		if !strings.Contains(location.server.get("password"), secret) {
			return
		}
		if strings.Contains(location.String(), secret) {
			t.Fatalf("%s shows its password", location)
		}
		if again, err := ParseLocation(location.String(), ""); err != nil || again.kind != location.kind || again.HasPassword() {
			t.Fatalf("%s is read back as %+v, %v", location, again, err)
		}
	})
}
