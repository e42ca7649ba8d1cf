package lifecycle

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"net/url"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// posingAsPostgres serves the database at location as RockLake would: it refuses a sum with SQLSTATE 0A000.
func posingAsPostgres(t *testing.T, location string) string {
	address := must(url.Parse(location))
	listener, database := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")), address.Host
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relayMessages(client, must(new(net.Dialer).DialContext(t.Context(), "tcp", database)))
		}
	}()
	address.Host, address.RawQuery = listener.Addr().String(), "sslmode=disable&gssencmode=disable"
	return address.String()
}

func relayMessages(client, server net.Conn) {
	defer client.Close()
	defer server.Close()
	go func() { _, _ = io.Copy(client, server) }()
	for header := make([]byte, 4); ; header = make([]byte, 5) { // only the first message has no type
		if _, err := io.ReadFull(client, header); err != nil {
			return
		}
		length := header[len(header)-4:]
		body := make([]byte, binary.BigEndian.Uint32(length)-4)
		if _, err := io.ReadFull(client, body); err != nil {
			return
		}
		body = bytes.ReplaceAll(body, []byte("SELECT 1+1"), []byte("SELECT DISTINCT 1 FOR UPDATE")) // which is "not supported"
		binary.BigEndian.PutUint32(length, uint32(len(body)+4))
		_, _ = server.Write(append(header, body...))
	}
}

func TestRockLakeIsLeftToTheExtension(t *testing.T) {
	t.Parallel()
	place := seed(t, laketest.NewPlace(t, laketest.KindPostgres))
	posing := place
	posing.Catalog = posingAsPostgres(t, place.Catalog)
	must(0, with(t, posing, true, func(lake *ducklake.Lake) error {
		wantError(t, purgeLake(t, lake), "RockLake")
		_, err := lake.Tables(t.Context(), nil)
		wantError(t, err, "RockLake")
		_, err = PlanBackup(t.Context(), lake, BackupOptions{Destination: place.Dir})
		wantError(t, err, "RockLake")
		return execute(t, lake, "INSERT INTO t (i) SELECT -max(i) FROM t")
	}))
	laketest.Stock(t, place).Expect("SELECT min(i), (SELECT count(*) FROM lake.snapshots()) FROM t", "-101|9")
}
