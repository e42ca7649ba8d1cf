package problem

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"
)

func TestKindCauseAndHintSurviveWrapping(t *testing.T) {
	inner := New("the catalog is locked").Kind(ErrBusy).Hint("wait").Because(fs.ErrPermission)
	err := fmt.Errorf("open: %w", New("cannot open the lake").Because(inner))

	if got, want := err.Error(), "open: cannot open the lake"; got != want {
		t.Errorf("message = %q, want %q", got, want)
	}
	if !errors.Is(err, ErrBusy) || !errors.Is(err, fs.ErrPermission) || errors.Is(err, ErrUsage) {
		t.Errorf("kinds of %#v are wrong", err)
	}
	if got := HintOf(err); got != "wait" {
		t.Errorf("hint = %q, want the inner one", got)
	}
}

func TestNearest(t *testing.T) {
	tables := []string{"orders", "order_items", "Kunden", "t"}
	for typed, want := range map[string]string{
		"ordrs": "orders", "ORDRES": "orders", "orderitems": "order_items", "künden": "Kunden",
		"invoices": "", "x": "", "": "",
	} {
		if got := Nearest(typed, tables); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", typed, got, want)
		}
	}
}
