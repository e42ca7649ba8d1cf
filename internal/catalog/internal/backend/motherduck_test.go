package backend

import (
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/engine"
)

func TestMotherDuckIsWiredAsDocumented(t *testing.T) {
	for _, text := range []string{"md:sales", "ducklake:md:__ducklake_metadata_sales"} {
		location, err := ParseLocation(text, "")
		if err != nil || location.String() != "md:sales" || dialectOf(location).target() != "md:__ducklake_metadata_sales" {
			t.Errorf("%s: %v, %v", text, location, err)
		}
	}
	if _, err := ParseLocation("md:sales?motherduck_token=hush", ""); err == nil || strings.Contains(err.Error(), "hush") {
		t.Errorf("a token in the location: %v", err)
	}

	e, err := engine.Open(engine.Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	location, _ := ParseLocation("md:sales", "")
	t.Setenv("motherduck_token", "")
	t.Setenv("MOTHERDUCK_TOKEN", "")
	if _, err := Open(t.Context(), e, Config{Location: location}); err == nil || !strings.Contains(err.Error(), "needs a token") {
		t.Errorf("without a token: %v", err)
	}
}
