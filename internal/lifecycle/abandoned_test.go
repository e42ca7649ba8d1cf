package lifecycle

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

const victimVariable = "TEST_VICTIM_CATALOG"

// stall takes the locks that lakectl's writers and the extension's need, does damage, and calls meanwhile before it commits.
func stall(ctx context.Context, location string, meanwhile func()) error {
	lake, err := ducklake.Open(ctx, location, ducklake.Options{Writable: true})
	if err != nil {
		return err
	}
	defer lake.Close()
	return session.Of(lake).Catalog.WriteLocked(ctx, func(tx *catalog.Tx) error {
		defer meanwhile()
		files, err := tx.Files().Data(ctx, catalog.FileFilter{})
		if err != nil {
			return err
		}
		// This also changes the table's size, as each of the extension's inserts does.
		damage := catalog.Replacement{Table: catalog.Table{ID: files[0].TableID}}
		for _, file := range files {
			damage.Replaced = append(damage.Replaced, catalog.FileState{DataFile: file})
		}
		_, err = tx.Files().Replace(ctx, damage)
		return err
	})
}

// beVictim is all that the process of [killClient] does.
func beVictim(location string) {
	must(0, stall(context.Background(), location, func() {
		fmt.Println("stalled")
		_, _ = io.ReadAll(os.Stdin)
		os.Exit(1)
	}))
}

func killClient(t *testing.T, place laketest.Place) {
	victim := exec.CommandContext(t.Context(), must(os.Executable()))
	victim.Env, victim.Stderr = append(os.Environ(), victimVariable+"="+place.Catalog), os.Stderr
	in, out := must(victim.StdinPipe()), must(victim.StdoutPipe())
	defer in.Close()
	must(0, victim.Start())
	must(bufio.NewReader(out).ReadString('\n'))
	must(0, victim.Process.Kill())
	_ = victim.Wait()
}

func shortenTimeout(t *testing.T) {
	usual := *catalog.AbandonedAfter
	*catalog.AbandonedAfter = 2 * time.Second
	t.Cleanup(func() { *catalog.AbandonedAfter = usual })
}

func TestServeFreesTheLocksOfAKilledClient(t *testing.T) {
	shortenTimeout(t)
	file := seed(t, laketest.NewPlace(t, laketest.KindDuckDB))
	must(0, purge(t, file))
	server, place := serve(t, file)
	defer func() { must(0, server.Close()) }()
	stock := laketest.Stock(t, place)
	defer stock.Close()
	killClient(t, place)
	for deadline := time.Now().Add(20 * time.Second); ; {
		if err := stock.Try("INSERT INTO t (i) VALUES (-1)"); err == nil {
			break
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
	stock.Expect("SELECT min(i), sum(i) FROM t", "-1|3205")
}

func TestAWriterFreesTheLocksOfAKilledOrStalledClient(t *testing.T) {
	shortenTimeout(t)
	place := seed(t, laketest.NewPlace(t, laketest.KindQuack))
	must(0, purge(t, place))
	killClient(t, place)
	must(0, purge(t, place))
	wantError(t, stall(t.Context(), place.Catalog, func() { must(0, purge(t, place)) }), "rolled its open transaction back")
	laketest.Stock(t, place).Expect("SELECT min(i), sum(i) FROM t", "15|3206")
}
